package op

import "github.com/tenon/tenon/core/dtype"

// A Plan is a list of steps over numbered buffers, for fixed shapes and strides.
// An operator's call is a short plan, and a compiled function a long one.
// It crosses to the backend once, and then runs any number of times on new buffers.
type Plan struct {
	// Name says what the plan computes, for errors and traces.
	Name    string
	Buffers []Buffer
	Steps   []Step
	// Faults[code-1] is the failure that a step reports by storing code in the [Fault] buffer.
	Faults []Error
	// Replay says that the plan will run often, so that recording it pays.
	Replay bool
}

// A Buffer is memory that a plan's steps use.
type Buffer struct {
	Role Role
	// Bytes is the size to allocate. An [Argument] has none.
	Bytes int
}

// A Role says where a [Buffer] comes from.
type Role uint8

// The roles. A run names one place for each Argument and Result, in the order of the plan's buffers.
const (
	Argument  Role = iota + 1 // exists before the run; its origin may lie anywhere in an allocation
	Result                    // is allocated by the run, and outlives it
	Temporary                 // lives only during the run
	Fault                     // is one i32, which is zero before the run
)

// DTypes returns every dtype that a device needs to run the plan.
func (p *Plan) DTypes() dtype.Set {
	var set dtype.Set
	Walk(p.Steps, func(step Step) {
		if m, ok := step.(*Map); ok {
			set |= m.DTypes()
		}
		for _, v := range Views(step) {
			set |= dtype.SetOf(v.DType)
		}
	})
	return set & dtype.All
}

// Walk calls visit on each step, and then on the steps of its body if it is a [Call].
func Walk(steps []Step, visit func(Step)) {
	for _, step := range steps {
		visit(step)
		if call, ok := step.(*Call); ok {
			Walk(call.Body, visit)
		}
	}
}

// Views returns all of a step's operands: those that it reads, then those that it writes.
func Views(step Step) []*View {
	reads, writes := step.Operands()
	return append(reads, writes...)
}

// Overwrites reports whether a step sets every element of its ith written operand, whatever that held.
func Overwrites(step Step, i int) bool {
	switch step := step.(type) {
	case *Map:
		return !step.Stores[i].Indexed
	case *ScatterAdd:
		return false
	case *Call:
		return i < len(step.Outputs)
	default:
		return true
	}
}
