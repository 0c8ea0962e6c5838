package core

import (
	"fmt"

	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
)

// ArgMax returns the i64 place of the first largest element along an axis, and drops that axis. NaN wins.
func ArgMax(x *Tensor, axis int) *Tensor { return argMaxOperator.with(argAttrs{Axis: axis}).call(x) }

// ArgMin returns the i64 place of the first smallest element along an axis, and drops that axis. NaN wins.
func ArgMin(x *Tensor, axis int) *Tensor { return argMinOperator.with(argAttrs{Axis: axis}).call(x) }

type argAttrs struct {
	Axis     int  `json:"axis"`
	KeepDims bool `json:"keepdims"`
}

var (
	argMaxOperator = argReduction("argmax", op.Expr.ArgMax)
	argMinOperator = argReduction("argmin", op.Expr.ArgMin)
)

func argReduction(name string, find func(op.Expr) op.Expr) *typedOperator[argAttrs] {
	return define(definition[argAttrs]{
		name: name, inputs: "x", types: dtype.Reals, defaults: argAttrs{Axis: -1}, samples: onEitherAxis,
		lower: func(b *op.Builder, in []op.View, a argAttrs) []op.View {
			x := in[0]
			l := b.Rows(x.Shape, a.Axis)
			b.Require(l.Length() > 0, ErrShape, "there is no element to choose from")
			places := l.RowResult(find(loadAs(l, x, numberType(x.DType))), I64)
			if !a.KeepDims {
				places = places.At(a.Axis, 0)
			}
			return one(places)
		},
	})
}

// Sort orders x along an axis from the smallest, and returns the i64 places that the values came from.
// Equal elements keep their order, and NaN is the largest.
func Sort(x *Tensor, axis int) (values, indices *Tensor) {
	return pair(sortOperator.with(sortAttrs{Axis: axis}).Apply(x))
}

// SortDescending is [Sort] from the largest.
func SortDescending(x *Tensor, axis int) (values, indices *Tensor) {
	return pair(sortOperator.with(sortAttrs{Axis: axis, Descending: true}).Apply(x))
}

// TopK returns the first k of what [SortDescending] does, without sorting the rest.
func TopK(x *Tensor, k, axis int) (values, indices *Tensor) {
	return pair(topKOperator.with(topKAttrs{K: k, Axis: axis, Largest: true}).Apply(x))
}

// BottomK returns the first k of what [Sort] does, without sorting the rest.
func BottomK(x *Tensor, k, axis int) (values, indices *Tensor) {
	return pair(topKOperator.with(topKAttrs{K: k, Axis: axis}).Apply(x))
}

type sortAttrs struct {
	Axis       int  `json:"axis"`
	Descending bool `json:"descending"`
}

var sortOperator = define(definition[sortAttrs]{
	name: "sort", inputs: "x", types: dtype.Reals, defaults: sortAttrs{Axis: -1}, outputs: two[sortAttrs],
	samples: onMatrix("", `"axis": 0, "descending": true`),
	lower: func(b *op.Builder, in []op.View, a sortAttrs) []op.View {
		axis := b.Axis(a.Axis, in[0].Rank())
		return firstInOrder(b, in[0], in[0].Shape[axis], axis, a.Descending)
	},
})

type topKAttrs struct {
	K       int  `json:"k"`
	Axis    int  `json:"axis"`
	Largest bool `json:"largest"`
}

var topKOperator = define(definition[topKAttrs]{
	name: "topk", inputs: "x", types: dtype.Reals, defaults: topKAttrs{Axis: -1, Largest: true}, outputs: two[topKAttrs],
	lower: func(b *op.Builder, in []op.View, a topKAttrs) []op.View {
		axis := b.Axis(a.Axis, in[0].Rank())
		b.Require(a.K >= 0 && a.K <= in[0].Shape[axis], ErrArgument, "k is %d, but the axis has %d elements", a.K, in[0].Shape[axis])
		return firstInOrder(b, in[0], a.K, axis, a.Largest)
	},
	samples: func(s sampler) []op.Sample {
		return onMatrix(fmt.Sprintf(`"k": %d`, min(s.length, 50)), fmt.Sprintf(`"k": %d, "axis": 0, "largest": false`, min(s.rows, 3)))(s)
	},
})

// firstInOrder returns the first k values along an axis, and their places.
func firstInOrder(b *op.Builder, x op.View, k, axis int, descending bool) []op.View {
	shape := withLength(x.Shape, axis, k)
	values, indices := b.New(x.DType, shape...), b.New(I64, shape...)
	b.Sort(op.Sort{In: x.MoveAxis(axis, -1), Values: values.MoveAxis(axis, -1), Indices: indices.MoveAxis(axis, -1), Descending: descending})
	return []op.View{values, indices}
}
