package gpu

import (
	"slices"

	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
)

// The first two axes of a frame.
const (
	along  = 0 // within a row
	across = 1 // from one row to the next
)

// A frame is the geometry of a Map or a Scan as kernels see it, with the innermost axis first.
type frame struct {
	lengths []int
	// operands are the inputs, the outputs, then the counters.
	operands []operand
}

type operand struct {
	dtype   dtype.DType // zero for a counter
	strides []int
	written bool
	start   int // of a counter
	// extent and stride describe the extra axis of an operand that is picked from.
	extent, stride int
	// packed says that a row of the frame is decoded from the extra axis.
	packed bool
}

// unit returns the bytes of one step of a stride, or 1 for a counter.
func (o operand) unit() int { return max(o.dtype.Size(), 1) }

func newFrame(shape []int, inputs, outputs []op.View, counters []op.Counter) frame {
	f := frame{lengths: reversed(shape)}
	rank := len(shape)
	for i, view := range slices.Concat(inputs, outputs) {
		o := operand{dtype: view.DType, strides: reversed(view.Strides[:rank]), written: i >= len(inputs)}
		if view.Rank() > rank {
			o.extent, o.stride = view.Shape[rank], view.Strides[rank]
		}
		f.operands = append(f.operands, o)
	}
	for _, counter := range counters {
		f.operands = append(f.operands, operand{start: counter.Start, strides: reversed(counter.Strides)})
	}
	return f
}

func reversed(values []int) []int {
	values = slices.Clone(values)
	slices.Reverse(values)
	return values
}

func (f frame) rows() int { return op.Elements(f.lengths[across:]) }

// swapped returns the frame with two axes exchanged.
func (f frame) swapped(a, b int) frame {
	swap := func(values []int) []int {
		values = slices.Clone(values)
		values[a], values[b] = values[b], values[a]
		return values
	}
	f.lengths, f.operands = swap(f.lengths), slices.Clone(f.operands)
	for i := range f.operands {
		f.operands[i].strides = swap(f.operands[i].strides)
	}
	return f
}

// bytes returns how much memory an operand moves, if what it repeats stays in the cache.
func (f frame) bytes(o operand) int {
	bytes := o.dtype.Size()
	if o.packed {
		bytes *= o.extent
	}
	for axis, stride := range o.strides {
		if stride != 0 {
			bytes *= min(f.lengths[axis], op.MaxElements/max(bytes, 1)+1)
		}
	}
	return bytes
}

// main returns the operand that moves the most memory, and of equals the last.
func (f frame) main() operand {
	main := f.operands[0]
	for _, o := range f.operands {
		if f.bytes(o) >= f.bytes(main) {
			main = o
		}
	}
	return main
}

// streams counts the inputs that rows run through, and that are about as large as any.
func (f frame) streams() (count int) {
	most := f.bytes(f.main())
	for _, o := range f.operands {
		if !o.written && (o.packed || o.strides[along] != 0) && f.bytes(o) > most/8 {
			count++
		}
	}
	return count
}

// dense reports whether an operand has the frame's order, with no gaps.
func (f frame) dense(o operand) bool {
	return o.extent == 0 && op.View{Shape: reversed(f.lengths), Strides: reversed(o.strides)}.Dense()
}

// closest returns the axis along which an operand's elements lie closest together.
func (f frame) closest(o operand) int {
	closest, least := along, 0
	for axis, stride := range o.strides {
		if stride = max(stride, -stride); stride != 0 && f.lengths[axis] > 1 && (least == 0 || stride < least) {
			closest, least = axis, stride
		}
	}
	return closest
}

// alignment returns the bytes to which a vector of n elements is aligned.
func (o operand) alignment(n int) int { return min(n*o.dtype.Size(), vectorBytes) }

// hasVectors reports whether an operand is made of aligned vectors of n elements on an axis, given an aligned origin.
func (f frame) hasVectors(o operand, axis, n int) bool {
	if o.dtype == 0 || o.strides[axis] != 1 {
		return false
	}
	breaks := func(length, stride int) bool { return length > 1 && stride*o.dtype.Size()%o.alignment(n) != 0 }
	for other, stride := range o.strides {
		if other != axis && breaks(f.lengths[other], stride) {
			return false
		}
	}
	return !breaks(o.extent, o.stride)
}

// narrowIndexLimit leaves room in an i32 for a thread to look past the end of its work.
const narrowIndexLimit = 3 << 29

// needsWideIndices reports whether a place, a pick or a stride in bytes may not fit in 32 bits.
func (f frame) needsWideIndices() bool {
	return op.Elements(f.lengths) > narrowIndexLimit || slices.ContainsFunc(f.operands, func(o operand) bool {
		widest := max(o.stride, -o.stride, slices.Max(o.strides), -slices.Min(o.strides))
		return max(o.extent, widest*o.unit()) > narrowIndexLimit
	})
}
