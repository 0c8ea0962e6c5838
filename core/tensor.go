package core

import (
	"context"
	"runtime"
	"slices"

	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/internal/wire"
)

// A Tensor is a strided view of memory on a device. It is safe for many goroutines.
//
// A tensor that the host refused to make has no dtype and no shape, and its Err says why.
type Tensor struct {
	// view never changes, so all results of one program share it. Its Buffer matters only in a trace.
	view   *op.View
	device *Device

	// A tensor has one of these three.
	claim *claim
	trace *trace
	err   error

	cleanup runtime.Cleanup
}

// newTensor returns a view of an allocation that the caller has retained.
func (h home) newTensor(a *allocation, view *op.View) *Tensor {
	t := &Tensor{view: view, device: h.device, claim: a.newClaim()}
	t.cleanup = runtime.AddCleanup(t, (*claim).release, t.claim)
	h.scope.add(t.claim)
	return t
}

// Fail returns a tensor that carries err, for a function of tensors that refuses its arguments.
func Fail(err error) *Tensor { return &Tensor{err: err} }

// failed returns count tensors that carry err.
func failed(device *Device, err error, count int) []*Tensor {
	return slices.Repeat([]*Tensor{{device: device, err: err}}, max(count, 1))
}

func (t *Tensor) layout() op.View {
	if t == nil || t.view == nil {
		return op.View{}
	}
	return *t.view
}

// DType returns the type of the elements.
func (t *Tensor) DType() DType { return t.layout().DType }

// Shape returns the length of each axis.
func (t *Tensor) Shape() []int { return append([]int{}, t.layout().Shape...) }

// Strides returns the elements between neighbours along each axis.
func (t *Tensor) Strides() []int { return append([]int{}, t.layout().Strides...) }

// Rank returns the number of axes.
func (t *Tensor) Rank() int { return t.layout().Rank() }

// Dim returns the length of an axis, or 0 if there is no such axis. A negative axis counts from the end.
func (t *Tensor) Dim(axis int) int {
	if axis < -t.Rank() || axis >= t.Rank() {
		return 0
	}
	return t.view.Length(axis)
}

// Device returns the device that holds the tensor.
func (t *Tensor) Device() *Device {
	if t == nil {
		return nil
	}
	return t.device
}

// Err waits until the tensor is computed, and returns the failure that it carries, if any.
func (t *Tensor) Err(ctx context.Context) error { return t.read(ctx, nil) }

// Free gives up the tensor. Its memory is released once its views are freed too,
// and work already queued is not affected. A second Free is harmless, and any other use is an error.
//
// A tensor that is dropped without Free is released some time after it becomes unreachable.
func (t *Tensor) Free() {
	if t != nil && t.claim != nil {
		t.cleanup.Stop()
		t.claim.release()
		runtime.KeepAlive(t)
	}
}

// check returns the reason that t cannot be an operand.
func (t *Tensor) check() error {
	switch {
	case t == nil || t.device == nil && t.err == nil:
		return op.Errorf(ErrArgument, "a tensor is nil")
	case t.claim != nil && t.claim.released.Load():
		return errFreed
	default:
		return t.err
	}
}

var errFreed = op.Errorf(ErrArgument, "a tensor was used after Free, or after its scope closed")

// retain keeps t's memory from a concurrent Free until the matching release.
func (t *Tensor) retain() error {
	if t.claim != nil && !t.claim.refs.retain() {
		return errFreed
	}
	return nil
}

func (t *Tensor) release() {
	if t != nil && t.claim != nil {
		t.claim.allocation.release()
	}
}

func (t *Tensor) place() wire.Place {
	return wire.Place{Handle: t.claim.handle, Offset: t.view.Offset * t.view.DType.Size()}
}

// read fills dst with the bytes that start at t's first element.
func (t *Tensor) read(ctx context.Context, dst []byte) error {
	if err := t.checkRead(ctx); err != nil {
		return err
	}
	if err := t.retain(); err != nil {
		return err
	}
	defer t.release()
	return t.device.conn.queue.Read(ctx, dst, t.place())
}

func (t *Tensor) checkRead(ctx context.Context) error {
	if err := t.check(); err != nil {
		return err
	}
	if t.trace != nil {
		return op.Errorf(ErrArgument, "a traced tensor has no value; return it from the compiled function to read it")
	}
	return t.device.checkWait(ctx)
}
