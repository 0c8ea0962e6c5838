package core

import (
	"context"

	"github.com/tenon/tenon/core/op"
)

// An Owner says where a new tensor goes: on a [*Device], in a [*Scope], or
// beside a [*Tensor], as if it were computed from that one.
type Owner interface {
	home() (home, error)
}

// A home is what a result inherits from its operands.
type home struct {
	device *Device
	scope  *Scope
	trace  *trace
	// ctx is set for work that a read needs, whose wait for room in the queue can then be cancelled.
	ctx context.Context
}

func homeOf(owner Owner) (home, error) {
	if owner == nil {
		return home{}, errNoDevice
	}
	return owner.home()
}

func (d *Device) home() (home, error) {
	if !d.opened() {
		return home{}, errNoDevice
	}
	return home{device: d}, nil
}

func (s *Scope) home() (home, error) {
	if s == nil {
		return home{}, errNoDevice
	}
	h, err := s.device.home()
	h.scope = s
	return h, err
}

func (t *Tensor) home() (home, error) {
	if err := t.check(); err != nil {
		return home{device: t.Device()}, err
	}
	h := home{device: t.device, trace: t.trace}
	if t.claim != nil {
		h.scope = t.claim.scope.Load()
	}
	return h, nil
}

// join adds what another operand brings.
func (h *home) join(other home) *Error {
	switch {
	case h.device != nil && h.device != other.device:
		return op.Errorf(ErrArgument, "the tensors are on two devices, %s and %s; use CopyTo", h.device.Name(), other.device.Name())
	case h.trace != nil && other.trace != nil && h.trace != other.trace:
		return op.Errorf(ErrArgument, "the tensors belong to two traces")
	}
	h.device = other.device
	if other.trace != nil {
		h.trace = other.trace
	}
	if other.scope != nil && (h.scope == nil || other.scope.serial > h.scope.serial) {
		h.scope = other.scope
	}
	return nil
}

// admit joins the operands' homes to h, and retains them.
func (h *home) admit(operands []*Tensor) error {
	for _, t := range operands {
		if t == nil {
			continue
		}
		other, err := t.home()
		if err != nil {
			h.device = other.device
			return err
		}
		if err := h.join(other); err != nil {
			return err
		}
	}
	if h.device == nil {
		return op.Errorf(ErrArgument, "a tensor is nil")
	}
	for i, t := range operands {
		if t == nil {
			continue
		}
		if err := t.retain(); err != nil {
			releaseAll(operands[:i])
			return err
		}
	}
	return nil
}

func releaseAll(operands []*Tensor) {
	for _, t := range operands {
		t.release()
	}
}
