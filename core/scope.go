package core

import (
	"context"
	"slices"
	"sync"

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

// A Scope frees its tensors when it closes. It is safe for many goroutines.
//
// A tensor is in a scope if it was made with the scope as its [Owner], came from
// [Scope.Use], or was computed from a tensor in the scope. A result of tensors
// from several scopes, related or not, goes to the one that was opened last.
type Scope struct {
	device *Device
	parent *Scope
	serial uint64

	mu     sync.Mutex
	claims []*claim
	closed bool
}

// NewScope opens a scope.
func (d *Device) NewScope() *Scope {
	if d == nil {
		return &Scope{}
	}
	return &Scope{device: d, serial: d.serial.Add(1)}
}

// NewScope opens a scope whose kept tensors go to s.
func (s *Scope) NewScope() *Scope {
	h, _ := s.home() // a scope with no device reports that when it is used
	inner := h.device.NewScope()
	inner.parent = s
	return inner
}

// NewScope opens a scope on t's device, whose kept tensors go to the scope that t is in.
// With [Scope.Use], a function frees what it computes on the way, and leaves its result beside its argument.
func (t *Tensor) NewScope() *Scope {
	h, _ := t.home() // a failed tensor reports that when it is used
	inner := h.device.NewScope()
	inner.parent = h.scope
	return inner
}

// Use returns a view of x that is in the scope, so that what is computed from it is too. X stays as it is.
func (s *Scope) Use(x *Tensor) *Tensor {
	if err := x.check(); err != nil {
		return failed(x.Device(), err, 1)[0]
	}
	view := aliasOperator.with(none{}).on(s, x)
	if view.claim != nil && view.claim.scope.Load() != s {
		s.add(view.claim) // it went to x's scope, which is newer
	}
	return view
}

// Keep takes x out of the scope, so that it outlives it, and returns x.
// It goes to the scope that s was opened from, if there is one.
func (s *Scope) Keep(x *Tensor) *Tensor {
	if s != nil && x != nil && x.claim != nil && x.claim.scope.CompareAndSwap(s, nil) {
		s.parent.add(x.claim)
	}
	return x
}

// Close frees the scope's tensors.
func (s *Scope) Close() {
	if s == nil {
		return
	}
	s.mu.Lock()
	claims := s.claims
	s.claims, s.closed = nil, true
	s.mu.Unlock()
	// The backend reuses the last block freed first, so this order gives a loop the same addresses each time.
	for _, c := range slices.Backward(claims) {
		if c.scope.Load() == s {
			c.release()
		}
	}
}

func (s *Scope) add(c *claim) {
	if s == nil {
		return
	}
	c.scope.Store(s)
	s.mu.Lock()
	closed := s.closed
	if len(s.claims) == cap(s.claims) {
		s.claims = slices.DeleteFunc(s.claims, func(c *claim) bool { return c.released.Load() || c.scope.Load() != s })
		s.claims = slices.Grow(s.claims, len(s.claims)+8)
	}
	if !closed {
		s.claims = append(s.claims, c)
	}
	s.mu.Unlock()
	if closed {
		c.release()
	}
}
