package core

import (
	"math"
	"slices"

	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
)

// This file has the checks and steps that several families of operators share.

// axisAttrs is the attributes of an operator that works along one axis.
type axisAttrs struct {
	Axis int `json:"axis"`
}

// one returns the result of an operator that has one.
func one(v op.View) []op.View { return []op.View{v} }

func two[A any](A) int { return 2 }

func pair(results []*Tensor) (first, second *Tensor) { return results[0], results[1] }

func requireRank(b *op.Builder, role string, v op.View, least int) {
	b.Require(v.Rank() >= least, ErrShape, "%s has rank %d, but needs at least %d", role, v.Rank(), least)
}

func checkNewDType(b *op.Builder, t DType, types dtype.Set) {
	b.Require(t.In(types), ErrDType, "the result's dtype is %v, but must be one of: %v", t, types)
}

func checkWritable(b *op.Builder, dst op.View) {
	b.Require(dst.Present(), ErrArgument, "the destination is nil")
	b.Require(dst.Distinct(), ErrArgument, "the destination %v repeats elements, with strides %v", dst, dst.Strides)
}

func broadcastShape(b *op.Builder, views ...op.View) []int {
	shapes := make([][]int, len(views))
	for i, v := range views {
		shapes[i] = v.Shape
	}
	return b.BroadcastShapes(shapes...)
}

// withLength returns shape with another length for one axis, which counts from the front.
func withLength(shape []int, axis, length int) []int {
	shape = slices.Clone(shape)
	shape[axis] = length
	return shape
}

// withAxesAfter returns v with some more axes of length 1 at its end.
func withAxesAfter(v op.View, count int) op.View {
	for range count {
		v = v.InsertAxis(v.Rank(), 1, 0)
	}
	return v
}

// flattenFrom joins the axes of x from the given one on, with a copy if need be.
func flattenFrom(b *op.Builder, x op.View, axis int) op.View {
	return b.Reshape(x, append(slices.Clone(x.Shape[:axis]), op.Elements(x.Shape[axis:]))...)
}

// asParts returns a complex tensor as reals, with the parts side by side along the last axis.
func asParts(b *op.Builder, z op.View) op.View {
	if z.Stride(-1) != 1 {
		z = b.Clone(z)
	}
	last := z.Rank() - 1
	parts := z.Part(0)
	parts.Shape, parts.Strides[last] = withLength(z.Shape, last, 2*z.Shape[last]), 1
	return parts
}

// inDType returns v, converted if it has another dtype.
func inDType(b *op.Builder, v op.View, t DType) op.View {
	if v.DType == t {
		return v
	}
	return b.Convert(v, t)
}

// asDense returns v, copied if it is not dense.
func asDense(b *op.Builder, v op.View) op.View {
	if v.Dense() {
		return v
	}
	return b.Clone(v)
}

// materialize copies x's elements to a new tensor of another shape.
func materialize(b *op.Builder, x op.View, shape []int) op.View {
	out := b.New(x.DType, shape...)
	if out.Elements() > 0 {
		target, _ := out.Reshape(x.Shape)
		b.Copy(target, x)
	}
	return out
}

// apart returns v, or a copy of it if it overlaps a tensor that is about to be written.
func apart(b *op.Builder, v, dst op.View) op.View {
	if v.MayOverlap(dst) {
		return b.Clone(v)
	}
	return v
}

func multiplyInto(b *op.Builder, dst, x, y op.View) {
	l := b.Loop(dst.Shape)
	l.Store(dst, l.Load(x).Mul(l.Load(y)))
	l.End()
}

// loadIndex returns an element of indices, and fails the results, on the device, unless it is from 0 up to length.
func loadIndex(l *op.Loop, indices op.View, length int) op.Expr {
	l.Builder().CheckDType("an index", indices, dtype.Indices)
	index := l.Raw(indices)
	if length > math.MaxInt32 {
		index = index.Cast(I64)
	}
	l.Assert(index.Negative().Not().And(index.Lt(index.Param(float64(length)))), ErrIndex, "an index is out of range for a length of %d", length)
	return index
}

// checkIndices adds a step that only checks indices.
func checkIndices(b *op.Builder, indices op.View, length int) {
	l := b.Loop(indices.Shape)
	loadIndex(l, indices, length)
	l.End()
}

func scaled(x op.Expr, scale float64) op.Expr {
	if scale == 1 {
		return x
	}
	return x.Mul(x.Param(scale))
}

// diagonalOf returns column - row - offset, in a loop of the given rank.
func diagonalOf(l *op.Loop, rank, offset int) op.Expr {
	return l.Count(-offset, append(make([]int, rank-2), -1, 1))
}

func dividedBy(total op.Expr, count int) op.Expr { return total.Div(total.Param(float64(count))) }

func rowMean(x op.Expr) op.Expr { return dividedBy(x.ReduceSum(), x.Loop().Length()) }
