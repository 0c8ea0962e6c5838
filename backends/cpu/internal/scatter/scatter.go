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

// An adder adds the first n elements of a row of updates to a row of the destination.
type adder func(into, updates micro.Matrix, n int, scratch micro.Ptr)

// pieceLength is the most elements that an adder takes.
const pieceLength = 2048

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
	var indices micro.Ptr
	indexType, indexStride := step.Indices.DType, step.Indices.Stride(0)*step.Indices.DType.Size()
	run := machine.Spread(launch.Threads, outer*ranges, arena.Bytes, func(piece int, scratch micro.Ptr) {
		dst, src := into.Nth(piece/ranges), updates.Nth(piece/ranges)
		start, end := piece%ranges*slots/ranges, (piece%ranges+1)*slots/ranges
		for j := range count {
			if slot := micro.Index(indices.Add(j*indexStride), indexType); start <= slot && slot < end {
				for i := 0; i < inner; i += pieceLength {
					add(dst.From(slot, i), src.From(j, i), min(pieceLength, inner-i), scratch)
				}
			}
		}
	})
	return sdk.Kernel{Name: "scatter_add", Launch: launch, Scratch: launch.Threads * arena.Bytes, Run: func(operands []sdk.Ptr, scratch sdk.Ptr) error {
		indices, updates.At, into.At = operands[0], operands[1], operands[2]
		run(scratch)
		return nil
	}}
}

func adderFor(machine micro.Machine, step *op.ScatterAdd, arena *micro.Arena) adder {
	t := step.Updates.DType
	vectors := step.Into.Stride(2) == 1 && step.Into.Length(2) >= micro.Strip
	if !t.In(dtype.Floats) || !vectors && t == t.Wide() {
		return scalarAdders[t]
	}
	kernels := micro.For(machine.Level, t)
	row := arena.Matrix(kernels.Wide, 1, pieceLength)
	return func(into, updates micro.Matrix, n int, scratch micro.Ptr) {
		updates = kernels.Widened(row.In(scratch), updates, 1, n)
		if vectors {
			kernels.Wide.Combine(into, updates, 1, n, 1, 1)
		} else {
			addScalars[float32, float32](into, updates, n, scratch)
		}
	}
}

var scalarAdders = map[dtype.DType]adder{
	dtype.I8: addScalars[int32, int8], dtype.I16: addScalars[int32, int16],
	dtype.U8: addScalars[int32, uint8], dtype.U16: addScalars[int32, uint16],
	dtype.I32: addScalars[int32, int32], dtype.U32: addScalars[int32, int32],
	dtype.I64: addScalars[int64, int64], dtype.U64: addScalars[int64, int64],
	dtype.F32: addScalars[float32, float32], dtype.F64: addScalars[float64, float64],
	dtype.C64: addComplexes[complex64], dtype.C128: addComplexes[complex128],
}

type number interface {
	int8 | int16 | int32 | int64 | uint8 | uint16 | float32 | float64
}

func addScalars[Sum, Update number](into, updates micro.Matrix, n int, _ micro.Ptr) {
	for i := range n {
		*micro.Element[Sum](into.From(0, i).At) += Sum(*micro.Element[Update](updates.From(0, i).At))
	}
}

func addComplexes[T complex64 | complex128](into, updates micro.Matrix, n int, _ micro.Ptr) {
	for i := range n {
		*micro.Element[T](into.From(0, i).At) += *micro.Element[T](updates.From(0, i).At)
	}
}
