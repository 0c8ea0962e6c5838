package core

import (
	"slices"
	"sync"
)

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
