// Package scatter adds slices into a tensor at indices, on the CPU.
//
// Each task owns a part of the destination and takes its updates in their order, so
// no two threads write one element, and the bits do not depend on the threads.
package scatter

import (
	"github.com/tenon/tenon/backends/cpu/internal/micro"
	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/sdk"
)

// A part is a task: the updates of one matrix that go to its rows from start to end.
type part struct {
	into, updates micro.Matrix
	count, inner  int // of the updates
	start, end    int

	indices   micro.Matrix
	indexType dtype.DType
}

// slot returns the row that an update goes to, if that is the part's.
func (p *part) slot(j int) (slot int, ok bool) {
	slot = micro.Index(p.indices.From(0, j).At, p.indexType)
	return slot, p.start <= slot && slot < p.end
}

type adder func(p part, scratch micro.Ptr)

// Add returns the kernel for a step.
func Add(machine micro.Machine, step *op.ScatterAdd) sdk.Kernel {
	into, updates := micro.StackOf(step.Into), micro.StackOf(step.Updates)
	outer, slots, inner, count := step.Into.Length(0), step.Into.Length(1), step.Into.Length(2), step.Indices.Length(0)
	launch := machine.Policy.Launch(core.Problem{Kind: core.KernelScatter, DType: step.Into.DType, Rows: outer * count, Length: inner})

	var arena micro.Arena
	add := adderFor(machine, step, &arena)
	// Threads share a matrix by ranges of its rows. Each then reads every index, which pays only if rows are long.
	ranges := 1
	if inner >= micro.Strip {
		ranges = min(micro.Count(launch.Threads, outer), slots)
	}
	indices := micro.LinesOf(step.Indices).Matrix
	run := machine.Spread(launch.Threads, outer*ranges, arena.Bytes, func(piece int, scratch micro.Ptr) {
		add(part{
			into: into.Nth(piece / ranges), updates: updates.Nth(piece / ranges), count: count, inner: inner,
			start: piece % ranges * slots / ranges, end: (piece%ranges + 1) * slots / ranges,
			indices: indices, indexType: step.Indices.DType,
		}, scratch)
	})
	return sdk.Kernel{Name: "scatter_add", Launch: launch, Scratch: launch.Threads * arena.Bytes, Run: func(operands []sdk.Ptr, scratch sdk.Ptr) error {
		indices.At, updates.At, into.At = operands[0], operands[1], operands[2]
		run(scratch)
		return nil
	}}
}

func adderFor(machine micro.Machine, step *op.ScatterAdd, arena *micro.Arena) adder {
	const pieceLength = 2048
	t := step.Updates.DType
	if !t.In(dtype.Floats) || step.Into.Stride(2) != 1 || step.Into.Length(2) < micro.Strip {
		return scalarAdders[t]
	}
	kernels := micro.For(machine.Level, t)
	piece := arena.Matrix(kernels.Wide, 1, pieceLength)
	return func(p part, scratch micro.Ptr) {
		for j := range p.count {
			slot, ok := p.slot(j)
			for i := 0; ok && i < p.inner; i += pieceLength {
				n := min(pieceLength, p.inner-i)
				kernels.Wide.Combine(p.into.From(slot, i), kernels.Widened(piece.In(scratch), p.updates.From(j, i), 1, n), 1, n, 1, 1)
			}
		}
	}
}

var scalarAdders = map[dtype.DType]adder{
	dtype.I8: addNumbers[int32, int8], dtype.I16: addNumbers[int32, int16],
	dtype.U8: addNumbers[int32, uint8], dtype.U16: addNumbers[int32, uint16],
	dtype.I32: addNumbers[int32, int32], dtype.U32: addNumbers[int32, int32],
	dtype.I64: addNumbers[int64, int64], dtype.U64: addNumbers[int64, int64],
	dtype.F32: addNumbers[float32, float32], dtype.F64: addNumbers[float64, float64],
	dtype.C64: addComplexes[complex64], dtype.C128: addComplexes[complex128],
	dtype.F8E4M3: addNarrow[dtype.Float8E4M3], dtype.F8E5M2: addNarrow[dtype.Float8E5M2],
	dtype.F16: addNarrow[dtype.Float16], dtype.BF16: addNarrow[dtype.BFloat16],
}

// each passes the address of each update to add, after that of its destination.
func (p *part) each(add func(into, update micro.Ptr)) {
	for j := range p.count {
		slot, ok := p.slot(j)
		for i := 0; ok && i < p.inner; i++ {
			add(p.into.From(slot, i).At, p.updates.From(j, i).At)
		}
	}
}

type number interface {
	int8 | int16 | int32 | int64 | uint8 | uint16 | float32 | float64
}

// addNumbers is the common case, so it spares the call that each makes.
func addNumbers[Sum, Update number](p part, _ micro.Ptr) {
	for j := range p.count {
		slot, ok := p.slot(j)
		for i := 0; ok && i < p.inner; i++ {
			*micro.Element[Sum](p.into.From(slot, i).At) += Sum(*micro.Element[Update](p.updates.From(j, i).At))
		}
	}
}

func addComplexes[T complex64 | complex128](p part, _ micro.Ptr) {
	p.each(func(into, update micro.Ptr) { *micro.Element[T](into) += *micro.Element[T](update) })
}

func addNarrow[T interface{ Float32() float32 }](p part, _ micro.Ptr) {
	p.each(func(into, update micro.Ptr) { *micro.Element[float32](into) += (*micro.Element[T](update)).Float32() })
}
