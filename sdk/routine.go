package sdk

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/core/op"
)

// A routine is a plan's steps, prepared for one device.
type routine struct {
	steps []preparedStep
	// The plan's temporaries and the kernels' scratch share one block, the arena.
	arenaBytes int
	addresses  []Ptr // reused by each step of each run
}

type preparedStep struct {
	Kernel
	source   op.Step
	operands []operand
	scratch  int // offset in the arena
}

// An operand lies some bytes from the origin of a buffer, or of the arena.
type operand struct {
	buffer op.BufferID
	offset int
}

const (
	absent  op.BufferID = -1
	inArena op.BufferID = -2
)

func newRoutine(device Device, plan *op.Plan) (*routine, error) {
	r := &routine{}
	if err := r.prepare(device, plan.Steps); err != nil {
		r.release()
		return nil, err
	}
	r.layOutArena(plan.Buffers)
	return r, nil
}

func (r *routine) prepare(device Device, steps []op.Step) error {
	for _, step := range steps {
		kernel, err := prepareStep(device, step)
		if call, ok := step.(*op.Call); ok && errors.Is(err, core.ErrUnsupported) {
			err = r.prepare(device, call.Body)
		} else if err == nil {
			r.add(kernel, step)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func prepareStep(device Device, step op.Step) (Kernel, error) {
	switch step := step.(type) {
	case *op.Map:
		return device.Map(step)
	case *op.Scan:
		return device.Scan(step)
	case *op.MatMul:
		return device.MatMul(step)
	case *op.Sort:
		return device.Sort(step)
	case *op.ScatterAdd:
		return device.ScatterAdd(step)
	case *op.Call:
		return specialize(device, step)
	default:
		return Kernel{}, fmt.Errorf("unknown step %T", step)
	}
}

// specialize offers a call to each specialization that covers it, until one accepts.
func specialize(device Device, call *op.Call) (Kernel, error) {
	if specializer, ok := device.(Specializer); ok && len(call.Inputs) > 0 {
		for _, s := range specializer.Specializations() {
			if s.Operator != call.Operator || !call.Inputs[0].DType.In(s.DTypes) {
				continue
			}
			if kernel, err := s.Prepare(call); !errors.Is(err, core.ErrUnsupported) {
				return kernel, err
			}
		}
	}
	return Kernel{}, core.ErrUnsupported
}

func (r *routine) add(kernel Kernel, step op.Step) {
	views := op.Views(step)
	operands := make([]operand, len(views))
	for i, v := range views {
		operands[i] = operand{v.Buffer, v.Offset * v.DType.Size()}
		if !v.Present() {
			operands[i].buffer = absent
		}
	}
	r.steps = append(r.steps, preparedStep{Kernel: kernel, source: step, operands: operands})
	r.addresses = slices.Grow(r.addresses, len(views))
}

// run queues the steps. Origins has the address of each buffer that is not a temporary.
func (r *routine) run(origins []Ptr, arena Ptr) error {
	for i := range r.steps {
		step := &r.steps[i]
		addresses := r.addresses[:len(step.operands)]
		for j, o := range step.operands {
			switch o.buffer {
			case absent:
				addresses[j] = 0
			case inArena:
				addresses[j] = arena.Add(o.offset)
			default:
				addresses[j] = origins[o.buffer].Add(o.offset)
			}
		}
		if err := step.Run(addresses, arena.Add(step.scratch)); err != nil {
			return err
		}
	}
	return nil
}

func (r *routine) release() {
	for _, step := range r.steps {
		if step.Release != nil {
			step.Release()
		}
	}
}

// Compose prepares a step as the steps that build adds, such as a copy to
// scratch and then a product. Build gets the step's operands, in the order of [op.Views].
func Compose(device Device, step op.Step, build func(b *op.Builder, operands []op.View)) (Kernel, error) {
	var b op.Builder
	var operands []op.View
	var present []int
	for i, v := range op.Views(step) {
		if operands = append(operands, b.Argument(*v)); v.Present() {
			present = append(present, i)
		}
	}
	if err := b.Try("", func() { build(&b, operands) }); err != nil {
		return Kernel{}, err
	}
	r, err := newRoutine(device, &b.Plan)
	if err != nil {
		return Kernel{}, err
	}
	origins := make([]Ptr, len(present))
	kernel := Kernel{Scratch: r.arenaBytes, Release: r.release}
	var names []string
	for _, step := range r.steps {
		names, kernel.Launch = append(names, step.Name), step.Launch
	}
	kernel.Name = strings.Join(names, " + ")
	kernel.Run = func(addresses []Ptr, scratch Ptr) error {
		for buffer, i := range present {
			origins[buffer] = addresses[i]
		}
		return r.run(origins, scratch)
	}
	return kernel, nil
}

// DotProducts prepares a product as a [op.Map] with a dot product in each row.
// That is the right form when one side is a vector.
func DotProducts(device Device, m *op.MatMul) (Kernel, error) {
	return Compose(device, m, func(b *op.Builder, operands []op.View) {
		product := *m
		product.A, product.B, product.C, product.Out = operands[0], operands[1], operands[2], operands[3]
		b.Map(product.AsMap())
	})
}
