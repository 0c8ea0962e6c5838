package core

import (
	"cmp"
	"context"
	"runtime"
	"sync"

	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/internal/planner"
	"github.com/tenon/tenon/internal/wire"
)

// A program is a plan that the backend has been sent, and what the host needs to run it.
type program struct {
	id       wire.PlanID // 0 if the outputs are only views, and nothing runs
	bindings []binding   // of the plan's arguments and results, in its order
	outputs  []output
	// bytes estimates the memory that a run takes.
	bytes    int
	compiled bool // from a trace, and not from one call
}

// A binding says what memory a plan's argument or result is in a run.
type binding struct {
	operand int // or fresh
	// before is how far an argument's origin lies before the operand's first element, in bytes.
	before  int
	written bool
	bytes   int // of a fresh one
}

const fresh = -1

// An output is a view of a binding.
type output struct {
	binding int
	view    op.View
}

// newProgram optimizes b's plan and sends it. There is a binding for each of the plan's arguments.
func (d *Device) newProgram(b *op.Builder, arguments []binding, outputs []op.View) (*program, error) {
	plan := &b.Plan
	for _, v := range outputs {
		b.Keep(v)
	}
	// A CPU loses little between kernels, and has better ones for products than a Map is.
	planner.Optimize(plan, planner.Options{FuseProducts: !b.OnCPU})
	p := bindPlan(plan, arguments, outputs)
	if len(plan.Steps) == 0 && len(p.bindings) == len(arguments) {
		return p, nil
	}

	types := plan.DTypes()
	for _, v := range outputs {
		types |= 1 << v.DType
	}
	if err := d.checkHeld(types); err != nil {
		return nil, err.In(plan.Name)
	}
	if err := plan.Validate(); err != nil {
		return nil, op.Errorf(ErrUnsupported, "no backend can run this: %v", err).In(plan.Name)
	}
	queue, id := d.conn.queue, wire.PlanID(d.serial.Add(1))
	if err := queue.Define(id, plan); err != nil {
		return nil, err
	}
	p.id = id
	// A cache may drop a program that another goroutine is about to run, so only the collector can tell when to forget it.
	runtime.AddCleanup(p, func(id wire.PlanID) {
		_ = queue.Forget(id) // fails only if the backend is gone
	}, id)
	return p, nil
}

func bindPlan(plan *op.Plan, arguments []binding, outputs []op.View) *program {
	p := &program{compiled: plan.Replay}
	written := writtenBuffers(plan.Steps)
	places := make([]int, len(plan.Buffers))
	largestTemporary := 0
	for id, buffer := range plan.Buffers {
		places[id] = len(p.bindings)
		switch buffer.Role {
		case op.Argument:
			argument := arguments[0]
			argument.written = written[op.BufferID(id)]
			p.bindings, arguments = append(p.bindings, argument), arguments[1:]
		case op.Result:
			p.bindings = append(p.bindings, binding{operand: fresh, bytes: buffer.Bytes})
			p.bytes += buffer.Bytes
		case op.Temporary:
			if written[op.BufferID(id)] {
				largestTemporary = max(largestTemporary, buffer.Bytes)
			}
		}
	}
	p.bytes += largestTemporary
	for _, v := range outputs {
		binding := places[v.Buffer]
		v.Buffer = 0
		p.outputs = append(p.outputs, output{binding, v})
	}
	return p
}

func writtenBuffers(steps []op.Step) map[op.BufferID]bool {
	written := map[op.BufferID]bool{}
	for _, step := range steps {
		_, writes := step.Operands()
		for _, v := range writes {
			written[v.Buffer] = written[v.Buffer] || v.Present()
		}
	}
	return written
}

// A frame is the working memory of one run.
type frame struct {
	places      []wire.Place
	allocations []*allocation
}

var frames = sync.Pool{New: func() any { return new(frame) }}

// run queues the program on retained operands, and appends its outputs to results.
func (p *program) run(h home, operands, results []*Tensor) ([]*Tensor, error) {
	d := h.device
	f := frames.Get().(*frame)
	defer f.free()
	for _, b := range p.bindings {
		if b.operand == fresh {
			f.places, f.allocations = append(f.places, wire.Place{Handle: d.newHandle()}), append(f.allocations, nil)
			continue
		}
		t := operands[b.operand]
		place := t.place()
		place.Offset -= b.before
		f.places, f.allocations = append(f.places, place), append(f.allocations, t.claim.allocation)
	}
	if p.id != 0 {
		fits := d.heap.makeRoom(p.bytes)
		err := d.conn.queue.Run(cmp.Or(h.ctx, context.Background()), p.id, f.places)
		runtime.KeepAlive(p)
		if err != nil {
			return nil, err
		}
		p.account(d, f, fits)
	}
	for i := range p.outputs {
		binding, view := p.outputs[i].binding, &p.outputs[i].view
		if offset := f.places[binding].Offset; offset != 0 {
			view = new(*view)
			view.Offset += offset / view.DType.Size()
		}
		results = append(results, h.newTensor(f.allocations[binding], view))
	}
	for i, b := range p.bindings {
		if b.operand == fresh {
			f.allocations[i].release()
		}
	}
	return results, nil
}

// account records what a run allocated, with one reference each, and what it wrote.
func (p *program) account(d *Device, f *frame, fits bool) {
	for i, b := range p.bindings {
		if b.operand == fresh {
			f.allocations[i] = d.heap.allocated(f.places[i].Handle, b.bytes, fits)
		} else if b.written {
			f.allocations[i].writes.Add(1)
		}
	}
	d.traces.observe(p, f.allocations)
}

func (f *frame) free() {
	clear(f.allocations)
	f.places, f.allocations = f.places[:0], f.allocations[:0]
	frames.Put(f)
}
