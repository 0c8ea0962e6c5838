package core

import (
	"fmt"
	"slices"

	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
)

// take returns a tensor of the given shape, of the elements of table whose last index is in indices.
func take(b *op.Builder, shape []int, table, indices op.View) op.View {
	if op.Elements(shape) == 0 {
		checkIndices(b, indices, table.Length(-1))
	}
	l := b.Loop(shape)
	return l.Result(l.Gather(table, loadIndex(l, indices, table.Length(-1))), table.DType)
}

// Gather returns the slices of x at some places along an axis, which the shape of indices replaces.
// It is NumPy's take, and on axis 0 an embedding lookup.
func Gather(x, indices *Tensor, axis int) *Tensor {
	return gatherOperator.with(axisAttrs{axis}).call(x, indices)
}

var gatherOperator = define(definition[axisAttrs]{
	name: "gather", inputs: "x indices", types: dtype.All,
	lower: func(b *op.Builder, in []op.View, a axisAttrs) []op.View {
		return one(gather(b, in[0], in[1], b.Axis(a.Axis, in[0].Rank())))
	},
	samples: func(s sampler) []op.Sample {
		if s.rows*s.length == 0 {
			return nil
		}
		return []op.Sample{
			sample("", s.matrix(), s.indices(I64, s.rows, s.rows)),
			sample(`"axis": 1`, s.matrix(), s.indices(I32, s.length, 2, s.length/2)),
		}
	},
})

func gather(b *op.Builder, x, indices op.View, axis int) op.View {
	shape := slices.Concat(x.Shape[:axis], indices.Shape, x.Shape[axis+1:])
	table := x.MoveAxis(axis, -1)
	for range indices.Rank() {
		table = table.InsertAxis(axis, 1, 0)
	}
	return take(b, shape, table, withAxesAfter(indices, x.Rank()-1-axis))
}

// TakeAlongAxis returns, for each element of indices, the element of x at that place along an axis.
// They have one rank, and their other axes broadcast.
func TakeAlongAxis(x, indices *Tensor, axis int) *Tensor {
	return takeAlongOperator.with(axisAttrs{axis}).call(x, indices)
}

var takeAlongOperator = define(definition[axisAttrs]{
	name: "take_along_axis", inputs: "x indices", types: dtype.All, defaults: axisAttrs{-1},
	lower: func(b *op.Builder, in []op.View, a axisAttrs) []op.View {
		return one(takeAlong(b, in[0], in[1], b.Axis(a.Axis, in[0].Rank())))
	},
	samples: func(s sampler) []op.Sample {
		return []op.Sample{sample(`"axis": 1`, s.matrix(), s.indices(I64, s.length, s.rows, s.length))}
	},
})

func takeAlong(b *op.Builder, x, indices op.View, axis int) op.View {
	b.Require(x.Rank() == indices.Rank(), ErrShape, "the ranks %d and %d differ", x.Rank(), indices.Rank())
	shape := b.BroadcastShapes(withLength(x.Shape, axis, 1), indices.Shape)
	return take(b, shape, x.MoveAxis(axis, -1).InsertAxis(axis, 1, 0), indices)
}

// ScatterAdd returns x with slice j of updates added to its slice indices[j], along an axis.
// Repeated indices accumulate, in an order that never changes.
func ScatterAdd(x, indices, updates *Tensor, axis int) *Tensor {
	return scatterAddOperator.with(axisAttrs{axis}).call(x, indices, updates)
}

var scatterAddOperator = define(definition[axisAttrs]{
	name: "scatter_add", inputs: "x indices updates", types: numbers,
	lower: func(b *op.Builder, in []op.View, a axisAttrs) []op.View {
		x, indices, updates := in[0], in[1], in[2]
		axis := b.Axis(a.Axis, x.Rank())
		b.SameDType(x, updates)
		checkIndices(b, indices, x.Shape[axis])
		updates = b.Broadcast(updates, slices.Concat(x.Shape[:axis], indices.Shape, x.Shape[axis+1:]))

		sums := b.Convert(x, x.DType.Wide())
		outer, inner := op.Elements(x.Shape[:axis]), op.Elements(x.Shape[axis+1:])
		s := op.ScatterAdd{
			Indices: b.Reshape(indices, indices.Elements()),
			Updates: b.Reshape(updates, outer, indices.Elements(), inner),
			Into:    b.Reshape(sums, outer, x.Shape[axis], inner),
		}
		if x.DType.In(dtype.Complexes) {
			s.Updates, s.Into = asParts(b, s.Updates), asParts(b, s.Into)
		}
		b.ScatterAdd(s)
		return one(inDType(b, sums, x.DType))
	},
	samples: func(s sampler) []op.Sample {
		return []op.Sample{
			sample("", s.matrix(), s.indices(I64, s.rows, s.rows), s.matrix()),
			sample(`"axis": 1`, s.tensor(s.rows, (s.length+3)/4), s.indices(I32, (s.length+3)/4, s.length), s.matrix()),
		}
	},
})

// OneHot returns vectors of the given depth, along a new last axis, that hold 1 at each index and 0 elsewhere.
func OneHot(indices *Tensor, depth int, t DType) *Tensor {
	return oneHotOperator.with(oneHotAttrs{depth, t}).call(indices)
}

type oneHotAttrs struct {
	Depth int   `json:"depth"`
	DType DType `json:"dtype"`
}

var oneHotOperator = define(definition[oneHotAttrs]{
	name: "one_hot", inputs: "indices", types: dtype.Indices, defaults: oneHotAttrs{DType: F32},
	lower: func(b *op.Builder, in []op.View, a oneHotAttrs) []op.View {
		b.Require(a.Depth >= 0, ErrArgument, "the depth %d is negative", a.Depth)
		checkNewDType(b, a.DType, dtype.All)
		if a.Depth == 0 {
			checkIndices(b, in[0], 0)
		}
		l := b.Loop(append(slices.Clone(in[0].Shape), a.Depth))
		place := l.Index(-1)
		index := loadIndex(l, withAxesAfter(in[0], 1), a.Depth)
		return one(l.Result(index.Cast(place.DType()).Eq(place), a.DType))
	},
	samples: func(s sampler) []op.Sample {
		if s.length == 0 {
			return nil
		}
		return []op.Sample{sample(fmt.Sprintf(`"depth": %d`, s.length), s.indices(s.dtype, s.length, s.rows))}
	},
})

// WriteAt writes src into dst from a place along an axis, and returns dst. They agree in the other axes.
// Start is an i32 or i64 tensor, so a compiled function can append to a cache at a position that changes.
// It is a scalar, or broadcasts over the other axes and has a length of 1 on that one.
func WriteAt(dst, src, start *Tensor, axis int) *Tensor {
	return writeAtOperator.with(axisAttrs{axis}).call(dst, src, start)
}

var writeAtOperator = define(definition[axisAttrs]{
	name: "write_at", inputs: "dst src start", types: dtype.All, inPlace: true,
	lower: func(b *op.Builder, in []op.View, a axisAttrs) []op.View {
		dst, src, start := in[0], apart(b, in[1], in[0]), apart(b, in[2], in[0])
		axis := b.Axis(a.Axis, dst.Rank())
		checkWritable(b, dst)
		b.SameDType(dst, src)
		b.Require(src.Rank() == dst.Rank() && src.Shape[axis] <= dst.Shape[axis], ErrShape, "src does not fit in dst")
		start = b.Broadcast(start, withLength(dst.Shape, axis, 1))
		l := b.Loop(withLength(dst.Shape, axis, src.Shape[axis]))
		place := loadIndex(l, start, dst.Shape[axis]-src.Shape[axis]+1).Cast(I64).Add(l.Index(axis).Cast(I64))
		l.StoreAt(dst.MoveAxis(axis, -1).InsertAxis(axis, 1, 0), place, l.Raw(src))
		l.End()
		return nil
	},
})
