package op

import (
	"fmt"
	"slices"

	"github.com/tenon/tenon/core/dtype"
)

// Limits on a tensor.
const (
	MaxRank = 16
	// MaxElements bounds a tensor's elements, and each of its lengths, strides and offsets.
	MaxElements = 1 << 48
	// MaxBytes bounds a buffer.
	MaxBytes = MaxElements << 4
)

// A BufferID is an index into a [Plan]'s buffers.
type BufferID int

// A View is a strided tensor within a buffer. The element at index i is
// Offset + Σ i[axis]*Strides[axis] elements from the buffer's origin.
//
// Its methods return new views and never change the slices, which views share.
// The zero View stands for an absent optional operand.
type View struct {
	Buffer  BufferID
	DType   dtype.DType
	Shape   []int
	Strides []int
	Offset  int
}

// Elements returns the number of elements in a shape.
func Elements(shape []int) int {
	n := 1
	for _, length := range shape {
		n *= length
	}
	return n
}

// DenseStrides returns the strides of a row-major tensor.
func DenseStrides(shape []int) []int {
	strides := make([]int, len(shape))
	step := 1
	for axis, length := range slices.Backward(shape) {
		strides[axis] = step
		step *= max(length, 1)
	}
	return strides
}

// CheckShape reports a shape that has a negative length or passes the limits.
func CheckShape(shape []int) error {
	if len(shape) > MaxRank {
		return Errorf(ErrShape, "rank %d is over the limit of %d", len(shape), MaxRank)
	}
	room := MaxElements
	for _, length := range shape {
		if length < 0 {
			return Errorf(ErrShape, "shape %v has a negative length", shape)
		}
		if room /= max(length, 1); room == 0 {
			return Errorf(ErrShape, "shape %v is over the limit of 2^48 elements", shape)
		}
	}
	return nil
}

func (v View) String() string {
	if !v.Present() {
		return "nil"
	}
	return fmt.Sprintf("%v%v", v.DType, v.Shape)
}

// Present reports whether v is an operand, and not the absence of one.
func (v View) Present() bool { return v.DType != 0 }

// Rank returns the number of axes.
func (v View) Rank() int { return len(v.Shape) }

// Elements returns the number of elements.
func (v View) Elements() int { return Elements(v.Shape) }

// Length returns the length of an axis. A negative axis counts from the end.
func (v View) Length(axis int) int { return v.Shape[v.wrap(axis)] }

// Stride returns the stride of an axis. A negative axis counts from the end.
func (v View) Stride(axis int) int { return v.Strides[v.wrap(axis)] }

func (v View) wrap(axis int) int {
	if axis < 0 {
		return axis + v.Rank()
	}
	return axis
}

// Dense reports whether the elements lie in row-major order with no gaps.
func (v View) Dense() bool {
	step := 1
	for axis, length := range slices.Backward(v.Shape) {
		if length > 1 && v.Strides[axis] != step {
			return v.Elements() == 0
		}
		step *= length
	}
	return true
}

// Reach returns the range of bytes, from the buffer's origin, that holds the view's elements.
func (v View) Reach() (start, end int) {
	if v.Elements() == 0 {
		return 0, 0
	}
	start, end = v.Offset, v.Offset+1
	for axis, length := range v.Shape {
		span := (length - 1) * v.Strides[axis]
		start, end = start+min(span, 0), end+max(span, 0)
	}
	return start * v.DType.Size(), end * v.DType.Size()
}

// Same reports whether v and w put the same element at every index.
func (v View) Same(w View) bool {
	if v.Buffer != w.Buffer || v.DType != w.DType || v.Offset != w.Offset || !slices.Equal(v.Shape, w.Shape) {
		return false
	}
	for axis, length := range v.Shape {
		if length > 1 && v.Strides[axis] != w.Strides[axis] {
			return false
		}
	}
	return true
}

// MayOverlap reports whether v and w reach into the same range of one buffer.
func (v View) MayOverlap(w View) bool {
	if !v.Present() || !w.Present() || v.Buffer != w.Buffer {
		return false
	}
	vStart, vEnd := v.Reach()
	wStart, wEnd := w.Reach()
	return max(vStart, wStart) < min(vEnd, wEnd)
}

// Distinct reports whether no two indices can name the same element: each
// stride must step over all that the smaller ones span.
func (v View) Distinct() bool {
	span := 0
	for _, axis := range slices.Backward(axesByStride(v.Shape, v.Strides)) {
		stride := abs(v.Strides[axis])
		if stride <= span {
			return v.Elements() == 0
		}
		span += (v.Shape[axis] - 1) * stride
	}
	return true
}

// axesByStride returns the axes longer than 1, from the largest stride to the smallest.
func axesByStride(shape, strides []int) []int {
	var axes []int
	for axis, length := range shape {
		if length > 1 {
			axes = append(axes, axis)
		}
	}
	slices.SortStableFunc(axes, func(a, b int) int { return abs(strides[b]) - abs(strides[a]) })
	return axes
}

func abs(n int) int { return max(n, -n) }
