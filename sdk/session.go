package sdk

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/hashicorp/go-hclog"

	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/internal/wire"
)

// A session obeys one host's commands on one device. It checks every handle
// and length, and an error from it means that the backend cannot go on.
type session struct {
	device      Device
	log         hclog.Logger
	pool        pool
	faults      faultTable
	allocations map[wire.Handle]*allocation
	programs    map[wire.PlanID]*program
	// spare is the last allocation freed. Reusing it keeps the collector out of a steady loop.
	spare  *allocation
	tracer *tracer
}

var _ wire.Handler = (*session)(nil)

// An allocation is the memory behind a handle. A failed one may have no block.
type allocation struct {
	block
	size    int
	failure *op.Error
	slots   slotSet
}

func newSession(device Device, memoryLimit int, log hclog.Logger) *session {
	return &session{
		device:      device,
		log:         log,
		pool:        pool{device: device, limit: memoryLimit, free: map[int][]block{}},
		faults:      faultTable{device: device, suspects: map[*allocation]struct{}{}},
		allocations: map[wire.Handle]*allocation{},
		programs:    map[wire.PlanID]*program{},
	}
}

// triage tells a device's error that fails only some tensors from one that ends the backend.
func triage(err error) (failure *op.Error, fatal error) {
	if errors.Is(err, core.ErrOutOfMemory) || errors.Is(err, core.ErrUnsupported) {
		return op.AsError(err, op.ErrUnsupported), nil
	}
	return nil, err
}

func (s *session) Define(id wire.PlanID, plan *op.Plan) error {
	if s.programs[id] != nil {
		return fmt.Errorf("plan %d is defined twice", id)
	}
	if err := plan.Validate(); err != nil {
		return err
	}
	s.programs[id] = newProgram(plan)
	return nil
}

func (s *session) Forget(id wire.PlanID) error {
	p := s.programs[id]
	if p == nil {
		return fmt.Errorf("unknown plan %d", id)
	}
	delete(s.programs, id)
	p.release()
	return nil
}

func (s *session) create(handle wire.Handle, size int) (*allocation, error) {
	if s.allocations[handle] != nil || size < 0 || size > op.MaxBytes {
		return nil, fmt.Errorf("bad allocation of %d bytes for handle %d", size, handle)
	}
	a := s.spare
	if a == nil {
		a = new(allocation)
	}
	*a, s.spare = allocation{size: size}, nil
	s.allocations[handle] = a
	return a, nil
}

// find returns the allocation that holds the bytes from start to end, counted from a place.
func (s *session) find(place wire.Place, start, end int) (*allocation, error) {
	a := s.allocations[place.Handle]
	switch {
	case a == nil:
		return nil, fmt.Errorf("unknown handle %d", place.Handle)
	case start < end && (place.Offset < -start || place.Offset > a.size-end):
		return nil, fmt.Errorf("bytes %d to %d from %+v are outside an allocation of %d", start, end, place, a.size)
	}
	return a, nil
}

// provide gives an allocation its block, unless it has one.
func (s *session) provide(a *allocation) (err error) {
	if a.slab == nil {
		a.block, err = s.pool.get(a.size)
	}
	return err
}

func (s *session) Alloc(handle wire.Handle, bytes int) error {
	a, err := s.create(handle, bytes)
	if err == nil {
		a.failure, err = triage(s.provide(a))
	}
	return err
}

func (s *session) Free(handle wire.Handle) error {
	a, err := s.find(wire.Place{Handle: handle}, 0, 0)
	if err != nil {
		return err
	}
	delete(s.allocations, handle)
	s.faults.suspect(a, slotSet{})
	s.pool.put(a.block)
	s.spare = a
	return nil
}

func (s *session) Write(dst wire.Place, src []byte) error {
	a, err := s.find(dst, 0, len(src))
	if err != nil || a.failure != nil || len(src) == 0 {
		return err
	}
	return s.tracer.transfer("write", len(src), func() error { return s.device.Write(a.start.Add(dst.Offset), src) })
}

func (s *session) Read(dst []byte, src wire.Place) (*op.Error, error) {
	a, err := s.find(src, 0, len(dst))
	if err != nil {
		return nil, err
	}
	if err := s.faults.settle(); err != nil || a.failure != nil {
		return a.failure, err
	}
	if len(dst) == 0 {
		return nil, s.Sync()
	}
	err = s.tracer.transfer("read", len(dst), func() error { return s.device.Read(dst, a.start.Add(src.Offset)) })
	return nil, cmp.Or(err, s.tracer.flush())
}

func (s *session) Sync() error { return cmp.Or(s.device.Sync(), s.tracer.flush()) }

func (s *session) Stats() wire.MemoryStats { return s.pool.stats() }

func (s *session) Idle() error {
	s.log.Debug("idle, so returning pooled memory", "bytes", s.pool.stats().Pooled)
	return cmp.Or(s.tracer.flush(), s.pool.trim())
}

// Close closes the device, which takes its memory with it.
func (s *session) Close() error { return errors.Join(s.tracer.flush(), s.device.Close()) }
