package op

import "slices"

// The methods in this file trust their arguments; a [Builder] checks those that come from users.

// Permute returns the view whose axis i is v's axis order[i].
func (v View) Permute(order ...int) View {
	v.Shape, v.Strides = pick(v.Shape, order), pick(v.Strides, order)
	return v
}

// MoveAxis returns the view with one axis moved, and the others in their order.
func (v View) MoveAxis(from, to int) View {
	return v.Permute(movedOrder(v.Rank(), v.wrap(from), v.wrap(to))...)
}

// T returns the view with its last two axes swapped.
func (v View) T() View { return v.MoveAxis(-1, -2) }

// Slice returns the view of length elements of an axis: start, start+step and so on.
func (v View) Slice(axis, start, length, step int) View {
	axis = v.wrap(axis)
	v.Offset += start * v.Strides[axis]
	v.Shape, v.Strides = with(v.Shape, axis, length), with(v.Strides, axis, v.Strides[axis]*step)
	return v
}

// At returns the view at one index of an axis, without that axis.
func (v View) At(axis, index int) View {
	axis = v.wrap(axis)
	v.Offset += index * v.Strides[axis]
	v.Shape, v.Strides = without(v.Shape, axis), without(v.Strides, axis)
	return v
}

// InsertAxis returns the view with a new axis at the given place, which counts from the front.
func (v View) InsertAxis(axis, length, stride int) View {
	v.Shape = slices.Insert(slices.Clone(v.Shape), axis, length)
	v.Strides = slices.Insert(slices.Clone(v.Strides), axis, stride)
	return v
}

// SplitAxis returns the view with an axis split in two, of the given lengths.
func (v View) SplitAxis(axis, outer, inner int) View {
	axis = v.wrap(axis)
	return v.Slice(axis, 0, outer, inner).InsertAxis(axis+1, inner, v.Strides[axis])
}

// Part returns the real (0) or imaginary (1) parts of a complex view.
func (v View) Part(part int) View {
	strides := make([]int, v.Rank())
	for axis, stride := range v.Strides {
		strides[axis] = 2 * stride
	}
	return View{Buffer: v.Buffer, DType: v.DType.Real(), Shape: v.Shape, Strides: strides, Offset: 2*v.Offset + part}
}

// Broadcast returns the view repeated to fill shape, if NumPy's rules allow it.
func (v View) Broadcast(shape []int) (_ View, ok bool) {
	added := len(shape) - v.Rank()
	if added < 0 {
		return View{}, false
	}
	strides := make([]int, len(shape))
	for axis, length := range v.Shape {
		switch length {
		case 1:
		case shape[added+axis]:
			strides[added+axis] = v.Strides[axis]
		default:
			return View{}, false
		}
	}
	v.Shape, v.Strides = shape, strides
	return v, true
}

// Reshape returns the same elements, in row-major order, under a shape of the
// same size, if strides can describe that.
func (v View) Reshape(shape []int) (_ View, ok bool) {
	strides := DenseStrides(shape)
	if v.Elements() > 1 {
		runs, runStrides := v.Shape, [][]int{v.Strides}
		runs, runStrides = MergeAxes(runs, runStrides)
		run, taken := len(runs)-1, 1
		for axis, length := range slices.Backward(shape) {
			if taken == runs[run] && length > 1 {
				run, taken = run-1, 1
			}
			strides[axis] = runStrides[0][run] * taken
			if taken *= length; runs[run]%taken != 0 {
				return View{}, false
			}
		}
	}
	v.Shape, v.Strides = shape, strides
	return v, true
}

// MergeAxes drops the axes of length 1, and joins each pair of neighbours that
// every one of the stride lists steps through evenly. At least one axis remains.
func MergeAxes(shape []int, strides [][]int) (mergedShape []int, mergedStrides [][]int) {
	var kept []int
	for axis, length := range shape {
		if length == 1 {
			continue
		}
		last := len(kept) - 1
		if last < 0 || slices.ContainsFunc(strides, func(s []int) bool { return s[kept[last]] != s[axis]*length }) {
			kept, mergedShape = append(kept, axis), append(mergedShape, length)
			continue
		}
		kept[last] = axis
		mergedShape[last] *= length
	}
	mergedStrides = make([][]int, len(strides))
	for i, s := range strides {
		if mergedStrides[i] = pick(s, kept); len(kept) == 0 {
			mergedStrides[i] = []int{0}
		}
	}
	if len(kept) == 0 {
		mergedShape = []int{1}
	}
	return mergedShape, mergedStrides
}

func movedOrder(rank, from, to int) []int {
	order := make([]int, 0, rank)
	for axis := range rank {
		if axis != from {
			order = append(order, axis)
		}
	}
	return slices.Insert(order, to, from)
}

func pick(values, places []int) []int {
	picked := make([]int, len(places))
	for i, place := range places {
		picked[i] = values[place]
	}
	return picked
}

func with(values []int, place, value int) []int {
	values = slices.Clone(values)
	values[place] = value
	return values
}

func without(values []int, place int) []int {
	return slices.Concat(values[:place], values[place+1:])
}
