package core

import (
	"context"
	"io"
	"strings"
	"unsafe"

	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
)

// ToSlice waits for x, and returns its elements in row-major order. T must be the Go type of its dtype.
func ToSlice[T Element](ctx context.Context, x *Tensor) ([]T, error) {
	var data []T
	err := download(ctx, x, dtype.For[T](), func(elements int) []byte {
		data = uncleared[T](elements)
		return dtype.Bytes(data)
	})
	if err != nil {
		return nil, err
	}
	return data, nil
}

// ReadInto is [ToSlice] into a slice that has exactly x's number of elements.
func ReadInto[T Element](ctx context.Context, dst []T, x *Tensor) error {
	if x.check() == nil && x.view.Elements() != len(dst) {
		return op.Errorf(ErrShape, "the slice has %d elements", len(dst)).In(describe("read", one(*x.view)))
	}
	return download(ctx, x, dtype.For[T](), func(int) []byte { return dtype.Bytes(dst) })
}

// ToBytes waits for x, and returns its little-endian elements in row-major order.
func ToBytes(ctx context.Context, x *Tensor) ([]byte, error) {
	var data []byte
	err := download(ctx, x, x.DType(), func(elements int) []byte {
		data = uncleared[byte](elements * x.DType().Size())
		return data
	})
	if err != nil {
		return nil, err
	}
	return data, nil
}

// uncleared returns a slice for a read to overwrite. Make would first clear it on one core,
// which takes three times as long as the read. A string builder is Go's one way to memory that is not cleared.
func uncleared[T Element](elements int) []T {
	size := elements * dtype.For[T]().Size()
	if size <= transferChunk {
		return make([]T, elements)
	}
	var memory strings.Builder
	memory.Grow(size)
	memory.WriteByte(0) // an empty string has no address
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.StringData(memory.String()))), elements)
}

// download reads x, which must have the dtype t, into the memory that allocate returns.
func download(ctx context.Context, x *Tensor, t DType, allocate func(elements int) []byte) error {
	if err := x.checkRead(ctx); err != nil {
		return err
	}
	if x.DType() != t {
		return op.Errorf(ErrDType, "the slice holds %v; cast the tensor first", t).In(describe("read", one(*x.view)))
	}
	elements := x.view.Elements()
	if !x.view.Dense() {
		x = denseCopy(ctx, x)
		defer x.Free()
	}
	if elements*t.Size() > transferChunk {
		// A tensor that the device had no room for may be too large for the host as well.
		if err := x.Err(ctx); err != nil {
			return err
		}
	}
	return x.read(ctx, allocate(elements))
}

// denseCopy is [Copy], but gives up with ctx if the queue is full.
func denseCopy(ctx context.Context, x *Tensor) *Tensor {
	return copyOperator.with(none{}).apply(home{ctx: ctx}, nil, []*Tensor{x}, nil)[0]
}

// WriteTo writes what [ToBytes] returns to w. It holds only a few megabytes at a time.
func WriteTo(ctx context.Context, w io.Writer, x *Tensor) error {
	if w == nil {
		return op.Errorf(ErrArgument, "the writer is nil")
	}
	if err := x.Err(ctx); err != nil {
		return err
	}
	if !x.view.Dense() {
		x = denseCopy(ctx, x)
		defer x.Free()
	}
	flat := Reshape(x, -1)
	defer flat.Free()
	elements, step := x.view.Elements(), transferChunk/x.DType().Size()
	buffer := make([]byte, min(elements, step)*x.DType().Size())
	for start := 0; start < elements; start += step {
		part := Slice(flat, 0, start, min(start+step, elements))
		var chunk []byte
		err := download(ctx, part, x.DType(), func(elements int) []byte {
			chunk = buffer[:elements*x.DType().Size()]
			return chunk
		})
		part.Free()
		if err == nil {
			_, err = w.Write(chunk)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
