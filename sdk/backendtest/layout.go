package backendtest

import (
	"slices"

	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/internal/casefile"
)

// A layout is a way to place a tensor's elements in memory.
type layout string

const (
	dense      layout = "dense"
	misaligned layout = "misaligned" // dense, from one element past an aligned address
	padded     layout = "padded"     // with a gap after each row
	stepped    layout = "stepped"    // with a gap after each element
	transposed layout = "transposed" // column-major
	reversed   layout = "reversed"   // with every stride negative
	sameRows   layout = "same-rows"  // broadcast along the first axis
	flatRows   layout = "flat-rows"  // broadcast along the last axis
)

var (
	outputLayouts = []layout{dense, misaligned, padded, stepped, transposed, reversed}
	inputLayouts  = slices.Concat(outputLayouts, []layout{sameRows, flatRows})
)

func viewOf(data []byte, view op.View) *casefile.Array {
	a := &casefile.Array{DType: view.DType, Shape: view.Shape, Data: data}
	if view.Elements() > 0 && (view.Offset != 0 || !view.Dense()) {
		a.Strides, a.Offset = view.Strides, view.Offset
	}
	return a
}

// poisoned returns a new array in which every element, the gaps too, spoils a result that reads it.
func poisoned(view op.View) *casefile.Array {
	_, end := view.Reach()
	a := viewOf(make([]byte, end), view)
	// The largest positive bits are a NaN in every float dtype.
	parts := a.Parts()
	poison := uint64(1)<<(8*parts.DType.Size()-1) - 1
	if view.DType == dtype.Bool {
		poison = 1
	}
	for place := range parts.Len() {
		parts.SetBits(place, poison)
	}
	return a
}

func (l layout) view(t dtype.DType, shape []int) op.View {
	view := op.View{DType: t, Shape: shape, Strides: op.DenseStrides(shape)}
	last := len(shape) - 1
	if last < 0 {
		return view
	}
	switch l {
	case misaligned:
		view.Offset = 1
	case padded:
		wider := slices.Clone(shape)
		wider[last] += 3
		view.Strides = op.DenseStrides(wider)
	case stepped:
		view.Strides = op.DenseStrides(append(slices.Clone(shape), 2))[:len(shape)]
	case transposed:
		backward := slices.Clone(shape)
		slices.Reverse(backward)
		view.Strides = op.DenseStrides(backward)
		slices.Reverse(view.Strides)
	case reversed:
		for axis, length := range shape {
			view = view.Slice(axis, length-1, length, -1)
		}
	case sameRows:
		view.Strides[0] = 0
	case flatRows:
		view.Strides = append(op.DenseStrides(shape[:last]), 0)
	}
	return view
}

// arrange returns the elements of a row-major array under another view.
func arrange(source *casefile.Array, view op.View) *casefile.Array {
	a := poisoned(view)
	for ordinal, place := range a.Places() {
		copy(a.Element(place), source.Element(ordinal))
	}
	return a
}
