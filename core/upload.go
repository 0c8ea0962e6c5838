package core

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/internal/wire"
)

// transferChunk is the most host memory that a streamed transfer holds.
const transferChunk = 4 << 20

// FromSlice copies row-major data to a new tensor. With no shape, the tensor is a scalar.
func FromSlice[T Element](owner Owner, data []T, shape ...int) *Tensor {
	return FromBytes(owner, dtype.For[T](), dtype.Bytes(data), shape...)
}

// FromBytes copies row-major, little-endian elements to a new tensor. Any byte but 0 is a true bool.
func FromBytes(owner Owner, t DType, data []byte, shape ...int) *Tensor {
	if op.CheckShape(shape) == nil && t.In(dtype.All) && op.Elements(shape)*t.Size() != len(data) {
		h, _ := homeOf(owner)
		elements := float64(len(data)) / float64(t.Size())
		err := op.Errorf(ErrShape, "the shape has %d elements, and the data %.15g", op.Elements(shape), elements)
		if len(shape) == 0 {
			err = op.Errorf(ErrShape, "no shape means a scalar, but the data has %.15g elements; give the shape after it", elements)
		}
		return failed(h.device, err.In(describeUpload(t, shape)), 1)[0]
	}
	if t == Bool {
		return FromReader(owner, t, bytes.NewReader(data), shape...)
	}
	return upload(owner, t, shape, func(w *placeWriter, _ int) error {
		_, err := w.Write(data)
		return err
	})
}

// FromReader is [FromBytes] on the next bytes of r. It holds only a few megabytes of them at a time.
func FromReader(owner Owner, t DType, r io.Reader, shape ...int) *Tensor {
	return upload(owner, t, shape, func(w *placeWriter, size int) error {
		if r == nil {
			return op.Errorf(ErrArgument, "the reader is nil")
		}
		buffer := make([]byte, min(size, transferChunk))
		for w.next.Offset < size {
			chunk := buffer[:min(len(buffer), size-w.next.Offset)]
			if _, err := io.ReadFull(r, chunk); err != nil {
				return fmt.Errorf("%w: %w", op.Errorf(ErrArgument, "reading %d bytes", size).In(describeUpload(t, shape)), err)
			}
			if t == Bool {
				for i, b := range chunk {
					chunk[i] = min(b, 1)
				}
			}
			if _, err := w.Write(chunk); err != nil {
				return err
			}
		}
		return nil
	})
}

func describeUpload(t DType, shape []int) string { return fmt.Sprintf("upload(%v%v)", t, shape) }

// upload makes a tensor, and has fill write all its bytes.
func upload(owner Owner, t DType, shape []int, fill func(w *placeWriter, size int) error) *Tensor {
	h, err := homeOf(owner)
	if err != nil {
		return failed(h.device, err, 1)[0]
	}
	d := h.device
	if err := d.checkLayout(t, shape); err != nil {
		return failed(d, err.In(describeUpload(t, shape)), 1)[0]
	}
	size := op.Elements(shape) * t.Size()
	if int64(size) > d.heap.limit {
		return failed(d, op.Errorf(ErrOutOfMemory, "%d bytes are over the limit of %d", size, d.heap.limit).In(describeUpload(t, shape)), 1)[0]
	}
	a := d.heap.allocated(d.newHandle(), size, d.heap.makeRoom(size))
	defer a.release()
	if err = d.conn.queue.Alloc(a.handle, size); err == nil {
		err = fill(&placeWriter{context.Background(), d.conn.queue, wire.Place{Handle: a.handle}}, size)
	}
	if err != nil {
		return failed(d, err, 1)[0]
	}
	return h.newTensor(a, &op.View{DType: t, Shape: slices.Clone(shape), Strides: op.DenseStrides(shape)})
}

func (d *Device) checkLayout(t DType, shape []int) *Error {
	if err := op.CheckShape(shape); err != nil {
		return op.AsError(err, ErrShape)
	}
	if !t.In(dtype.All) {
		return op.Errorf(ErrDType, "%v is not a dtype", t)
	}
	return d.checkHeld(dtype.SetOf(t))
}

// CopyTo waits for x, and returns a dense copy of it on the owner's device.
func CopyTo(ctx context.Context, owner Owner, x *Tensor) *Tensor {
	if err := x.Err(ctx); err != nil {
		h, _ := homeOf(owner)
		return failed(h.device, err, 1)[0]
	}
	return upload(owner, x.DType(), x.view.Shape, func(w *placeWriter, _ int) error {
		w.ctx = ctx
		return WriteTo(ctx, w, x)
	})
}

// A placeWriter fills an allocation from its start.
type placeWriter struct {
	ctx   context.Context
	queue wire.Queue
	next  wire.Place
}

func (w *placeWriter) Write(p []byte) (int, error) {
	if err := w.queue.Write(w.ctx, w.next, p); err != nil {
		return 0, err
	}
	w.next.Offset += len(p)
	return len(p), nil
}

// generate returns a tensor whose elements the host computes from their row-major places.
func generate[T Element](owner Owner, shape []int, element func(place int) T) *Tensor {
	t := dtype.For[T]()
	return upload(owner, t, shape, func(w *placeWriter, size int) error {
		elements := size / t.Size()
		chunk := make([]T, 0, min(size, transferChunk)/t.Size())
		for place := range elements {
			if chunk = append(chunk, element(place)); len(chunk) == cap(chunk) || place == elements-1 {
				if _, err := w.Write(dtype.Bytes(chunk)); err != nil {
					return err
				}
				chunk = chunk[:0]
			}
		}
		return nil
	})
}
