package op

import (
	"slices"

	"github.com/tenon/tenon/core/dtype"
)

// CheckShape fails on a shape that [CheckShape] refuses.
func (b *Builder) CheckShape(shape []int) {
	if err := CheckShape(shape); err != nil {
		panic(abort{AsError(err, ErrShape)})
	}
}

// Axis checks an axis of a tensor of the given rank, and counts it from the front.
func (b *Builder) Axis(axis, rank int) int {
	b.Require(-rank <= axis && axis < rank, ErrShape, "axis %d is out of range for rank %d", axis, rank)
	return (axis + rank) % rank
}

// Axes checks a list of distinct axes, and counts each from the front.
func (b *Builder) Axes(axes []int, rank int) []int {
	checked := make([]int, 0, len(axes))
	for _, axis := range axes {
		axis = b.Axis(axis, rank)
		b.Require(!slices.Contains(checked, axis), ErrShape, "axes %v name axis %d twice", axes, axis)
		checked = append(checked, axis)
	}
	return checked
}

// CheckDType fails unless v, if present, has one of the dtypes. Role names the operand for the user.
func (b *Builder) CheckDType(role string, v View, types dtype.Set) {
	b.Require(!v.Present() || v.DType.In(types), ErrDType, "%s is %v, but must be one of: %v", role, v.DType, types)
}

// SameDType fails unless the views that are present share the first's dtype.
func (b *Builder) SameDType(views ...View) {
	for _, v := range views {
		b.Require(!v.Present() || v.DType == views[0].DType, ErrDType,
			"%v and %v differ; cast one of them", views[0].DType, v.DType)
	}
}

// BroadcastShapes returns the shape that all the given ones broadcast to.
func (b *Builder) BroadcastShapes(shapes ...[]int) []int {
	var joint []int
	for _, shape := range shapes {
		if added := len(shape) - len(joint); added > 0 {
			joint = slices.Concat(shape[:added], joint)
		}
		tail := joint[len(joint)-len(shape):]
		for axis, length := range shape {
			if tail[axis] == 1 {
				tail[axis] = length
			}
			b.Require(length == 1 || length == tail[axis], ErrShape, "shapes %v do not broadcast", shapes)
		}
	}
	return joint
}

// Broadcast returns v repeated to fill shape.
func (b *Builder) Broadcast(v View, shape []int) View {
	broadcast, ok := v.Broadcast(shape)
	b.Require(ok, ErrShape, "shape %v does not broadcast to %v", v.Shape, shape)
	return broadcast
}

// Reshape returns v's elements under another shape: a view if the strides allow, and otherwise a copy.
func (b *Builder) Reshape(v View, shape ...int) View {
	b.CheckShape(shape)
	b.Require(Elements(shape) == v.Elements(), ErrShape, "%d elements do not fill shape %v", v.Elements(), shape)
	shape = slices.Clone(shape)
	reshaped, ok := v.Reshape(shape)
	if !ok {
		reshaped, _ = b.Clone(v).Reshape(shape)
	}
	return reshaped
}

// Clone returns a dense copy of v.
func (b *Builder) Clone(v View) View { return b.Convert(v, v.DType) }

// Convert returns a dense copy of v in another dtype.
func (b *Builder) Convert(v View, t dtype.DType) View {
	loop := b.Loop(v.Shape)
	return loop.Result(loop.Load(v), t)
}

// Copy writes src, broadcast and converted, into dst, as if all of src were read first.
func (b *Builder) Copy(dst, src View) {
	if src.MayOverlap(dst) {
		src = b.Clone(src)
	}
	loop := b.Loop(dst.Shape)
	loop.Store(dst, loop.Load(src))
	loop.End()
}

// Fill sets every element of dst to value.
func (b *Builder) Fill(dst View, value Scalar) {
	loop := b.Loop(dst.Shape)
	loop.Store(dst, loop.Element(value, dst.DType))
	loop.End()
}
