package sdk

import (
	"fmt"

	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/internal/wire"
)

// A program is a plan that the host has defined.
type program struct {
	plan       *op.Plan
	parameters []parameter
	faultWord  op.BufferID // or absent
	routine    *routine    // prepared by the first run
	replays    replayCache

	origins []Ptr // of each buffer, during a run
}

// A parameter is a buffer that the host names in each run.
type parameter struct {
	buffer     op.BufferID
	isResult   bool
	start, end int  // the bytes that steps reach
	align      int  // of the widest element
	read       bool // some step needs what was there before the run
	written    bool
	covered    int // bytes that one step is sure to write

	allocation *allocation // during a run
}

func newProgram(plan *op.Plan) *program {
	uses := make([]parameter, len(plan.Buffers))
	noteUses(uses, plan.Steps)
	p := &program{plan: plan, faultWord: absent, origins: make([]Ptr, len(plan.Buffers))}
	for id, buffer := range plan.Buffers {
		use := uses[id]
		use.buffer, use.isResult = op.BufferID(id), buffer.Role == op.Result
		use.align, use.written = max(use.align, 1), use.written || use.isResult
		switch buffer.Role {
		case op.Argument, op.Result:
			p.parameters = append(p.parameters, use)
		case op.Fault:
			p.faultWord = use.buffer
		}
	}
	return p
}

func noteUses(uses []parameter, steps []op.Step) {
	op.Walk(steps, func(step op.Step) {
		reads, _ := step.Operands()
		for i, v := range op.Views(step) {
			if !v.Present() {
				continue
			}
			use := &uses[v.Buffer]
			use.reach(*v)
			if i < len(reads) {
				use.read = true
				continue
			}
			use.written = true
			if op.Overwrites(step, i-len(reads)) && v.Distinct() {
				use.covered = max(use.covered, v.Elements()*v.DType.Size())
			}
		}
	})
}

func (p *parameter) reach(v op.View) {
	start, end := v.Reach()
	switch {
	case start == end:
	case p.start == p.end:
		p.start, p.end = start, end
	default:
		p.start, p.end = min(p.start, start), max(p.end, end)
	}
	p.align = max(p.align, v.DType.Size())
}

// replaced reports whether the run leaves nothing of what the allocation held, its failure included.
func (p *parameter) replaced() bool {
	return p.isResult || p.written && !p.read && p.covered == p.allocation.size
}

func (p *program) release() {
	p.replays.release()
	if p.routine != nil {
		p.routine.release()
	}
}

func (s *session) Run(id wire.PlanID, places []wire.Place) error {
	p := s.programs[id]
	if p == nil || len(places) != len(p.parameters) {
		return fmt.Errorf("unknown plan %d with %d places", id, len(places))
	}
	if p.faultWord != absent && s.faults.full() {
		if err := s.faults.settle(); err != nil {
			return err
		}
	}
	failure, slots, err := s.bind(p, places)
	if err != nil {
		return err
	}
	if failure == nil {
		if failure, err = triage(s.execute(p, places, &slots)); err != nil {
			return fmt.Errorf("%s: %w", p.plan.Name, err)
		} else if failure != nil {
			failure = failure.In(p.plan.Name)
		}
	}
	for i := range p.parameters {
		if parameter := &p.parameters[i]; parameter.written {
			parameter.allocation.failure = failure
			s.faults.suspect(parameter.allocation, slots)
		}
	}
	return nil
}

// bind finds or creates each parameter's allocation, and returns what the run inherits from them.
func (s *session) bind(p *program, places []wire.Place) (failure *op.Error, slots slotSet, err error) {
	for i, place := range places {
		parameter := &p.parameters[i]
		switch {
		case place.Offset%parameter.align != 0 || parameter.isResult && place.Offset != 0:
			err = fmt.Errorf("misplaced operand %+v", place)
		case parameter.isResult:
			parameter.allocation, err = s.create(place.Handle, p.plan.Buffers[parameter.buffer].Bytes)
		default:
			parameter.allocation, err = s.find(place, parameter.start, parameter.end)
		}
		if err != nil {
			return nil, slots, err
		}
		if !parameter.replaced() {
			slots.addAll(&parameter.allocation.slots)
			if failure == nil {
				failure = parameter.allocation.failure
			}
		}
	}
	return failure, slots, nil
}

// execute queues a bound program, and adds its fault slot to slots.
func (s *session) execute(p *program, places []wire.Place, slots *slotSet) (err error) {
	for i := range p.parameters {
		parameter := &p.parameters[i]
		if err := s.provide(parameter.allocation); err != nil {
			return err
		}
		p.origins[parameter.buffer] = parameter.allocation.start.Add(places[i].Offset)
	}
	if p.routine == nil {
		if p.routine, err = newRoutine(s.device, p.plan); err != nil {
			return err
		}
		s.tracer.instrument(p.routine, p.plan)
	}
	if p.faultWord != absent {
		var slot int
		if slot, p.origins[p.faultWord], err = s.faults.take(p.plan.Faults); err != nil {
			return err
		}
		slots.add(slot)
	}
	arena, err := s.pool.get(p.routine.arenaBytes)
	if err != nil {
		return err
	}
	defer s.pool.put(arena)
	if recorder, ok := s.device.(Recorder); ok && p.plan.Replay {
		replay := func() error { return p.replays.run(recorder, p.routine, p.origins, arena.start) }
		if p.faultWord != absent {
			return s.faults.atFixedWord(&p.origins[p.faultWord], replay)
		}
		return replay()
	}
	return p.routine.run(p.origins, arena.start)
}
