package order

import (
	"github.com/tenon/tenon/backends/cpu/internal/micro"
	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/sdk"
)

// A sorting is a Sort step.
type sorting struct {
	*selector
	in, values, indices micro.Stack
	rows, length, kept  int
}

// Sort returns the kernel for a sort whose rows are at most [MaxLength] long.
func Sort(machine micro.Machine, step *op.Sort) sdk.Kernel {
	s := &sorting{
		in: micro.LinesOf(step.In), values: micro.LinesOf(step.Values), indices: micro.LinesOf(step.Indices),
		rows: step.In.Elements() / step.In.Length(-1), length: step.In.Length(-1), kept: step.Values.Length(-1),
	}
	s.selector = newSelector(machine.Level, step.In.DType, step.Descending, s.kept, s.length)
	launch := machine.Policy.Launch(core.Problem{Kind: core.KernelSort, DType: step.In.DType, Rows: s.rows, Length: s.length})
	const leastPart = 1 << 15
	launch.Splits = max(min(launch.Splits, s.length/max(leastPart, 256*s.kept)), 1)
	launch.Threads = min(launch.Threads, s.rows*launch.Splits)

	bytes := launch.Threads * s.Bytes
	run := machine.Spread(launch.Threads, s.rows, s.Bytes, func(row int, scratch micro.Ptr) {
		s.store(row, s.first(s.kept, s.in.Nth(row), 0, s.length, scratch))
	})
	if launch.Splits > 1 {
		bytes, run = s.inParts(machine, launch.Threads, launch.Splits)
	}
	return sdk.Kernel{Name: "sort", Launch: launch, Scratch: bytes, Run: func(operands []sdk.Ptr, scratch sdk.Ptr) error {
		s.in.At, s.values.At, s.indices.At = operands[0], operands[1], operands[2]
		run(scratch)
		return nil
	}}
}

// inParts selects from each part of a row, and then from what they found.
func (s *sorting) inParts(machine micro.Machine, threads, parts int) (scratchBytes int, run func(scratch micro.Ptr)) {
	var shared micro.Ptr
	finalists := parts * s.kept
	rowBytes := 8 * (2*finalists + micro.Strip)
	listOf := func(row int) []word { return micro.Slice[word](shared.Add(row*rowBytes), 2*finalists) }
	find := machine.Spread(threads, s.rows*parts, s.Bytes, func(n int, scratch micro.Ptr) {
		row, part := n/parts, n%parts
		copy(listOf(row)[part*s.kept:], s.first(s.kept, s.in.Nth(row), part*s.length/parts, (part+1)*s.length/parts, scratch))
	})
	merge := machine.Spread(threads, s.rows, 0, func(row int, _ micro.Ptr) {
		words := listOf(row)
		s.sort(s.in.Nth(row), words[:finalists], words[finalists:])
		s.store(row, words[:s.kept])
	})
	return threads*s.Bytes + s.rows*rowBytes, func(scratch micro.Ptr) {
		shared = scratch.Add(threads * s.Bytes)
		find(scratch)
		merge(scratch)
	}
}

func (s *sorting) store(row int, words []word) {
	in, values, indices := s.in.Nth(row), s.values.Nth(row), s.indices.Nth(row)
	switch s.size {
	case 1:
		store[uint8](values, indices, in, words)
	case 2:
		store[uint16](values, indices, in, words)
	case 4:
		store[uint32](values, indices, in, words)
	default:
		store[uint64](values, indices, in, words)
	}
}

func store[T any](values, indices, in micro.Matrix, words []word) {
	for i, w := range words {
		*micro.Element[T](values.From(0, i).At) = *micro.Element[T](in.From(0, w.place()).At)
		*micro.Element[int64](indices.From(0, i).At) = int64(w.place())
	}
}

// Interleaved reports whether a sort's rows are long, and lie side by side so that each element has a cache line to itself.
func Interleaved(step *op.Sort) bool {
	in := step.In
	return in.Length(-1) >= 256 && in.Elements() > in.Length(-1) && max(in.Stride(-1), -in.Stride(-1))*in.DType.Size() >= micro.CacheLine
}

// OfCopy prepares a sort of interleaved rows as one of dense rows, between copies, which transpose by tiles.
func OfCopy(device sdk.Device, step *op.Sort) (sdk.Kernel, error) {
	return sdk.Compose(device, step, func(b *op.Builder, operands []op.View) {
		in, values, indices := operands[0], operands[1], operands[2]
		dense := op.Sort{In: b.Clone(in), Values: b.New(in.DType, values.Shape...), Indices: b.New(indices.DType, values.Shape...), Descending: step.Descending}
		b.Sort(dense)
		b.Copy(values, dense.Values)
		b.Copy(indices, dense.Indices)
	})
}
