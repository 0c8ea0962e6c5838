package core

import (
	"fmt"
	"slices"

	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
)

// viewing defines an operator that gives one view of its input.
func viewing[A any](name string, defaults A, view func(b *op.Builder, x op.View, attrs A) op.View, samples func(sampler) []op.Sample) *typedOperator[A] {
	return define(definition[A]{
		name: name, inputs: "x", types: dtype.All, defaults: defaults, samples: samples,
		lower: func(b *op.Builder, in []op.View, attrs A) []op.View { return one(view(b, in[0], attrs)) },
	})
}

var aliasOperator = viewing("use", none{}, func(_ *op.Builder, x op.View, _ none) op.View { return x }, nil)

type shapeAttrs struct {
	Shape []int `json:"shape"`
}

// Reshape returns x's elements, in row-major order, under another shape, in which one -1 is inferred.
// It is a view if the strides allow, as they always do for a dense x, and otherwise a copy.
func Reshape(x *Tensor, shape ...int) *Tensor { return reshapeOperator.with(shapeAttrs{shape}).call(x) }

var reshapeOperator = viewing("reshape", shapeAttrs{}, func(b *op.Builder, x op.View, a shapeAttrs) op.View {
	shape := a.Shape
	if free := slices.Index(shape, -1); free >= 0 {
		shape = withLength(shape, free, 1)
		b.CheckShape(shape)
		rest := op.Elements(shape)
		b.Require(rest > 0 && x.Elements()%rest == 0, ErrShape, "%d elements do not fill shape %v", x.Elements(), a.Shape)
		shape[free] = x.Elements() / rest
	}
	return b.Reshape(x, shape...)
}, onMatrix(`"shape": [-1]`))

// Transpose returns the view whose axis i is x's axis order[i]. With no order, the axes are reversed.
func Transpose(x *Tensor, order ...int) *Tensor {
	return transposeOperator.with(transposeAttrs{order}).call(x)
}

type transposeAttrs struct {
	Perm []int `json:"perm"`
}

var transposeOperator = viewing("transpose", transposeAttrs{}, func(b *op.Builder, x op.View, a transposeAttrs) op.View {
	order := b.Axes(a.Perm, x.Rank())
	if len(order) == 0 {
		for axis := range slices.Backward(x.Shape) {
			order = append(order, axis)
		}
	}
	b.Require(len(order) == x.Rank(), ErrShape, "the order %v does not name all %d axes", a.Perm, x.Rank())
	return x.Permute(order...)
}, onMatrix(""))

// T returns the view with the last two axes swapped: the transpose of a matrix, or of each in a batch.
func T(x *Tensor) *Tensor { return matrixTransposeOperator.call(x) }

var matrixTransposeOperator = viewing("t", none{}, func(b *op.Builder, x op.View, _ none) op.View {
	requireRank(b, "x", x, 2)
	return x.T()
}, nil)

// BroadcastTo returns the view that repeats x to fill a shape, under NumPy's rules.
func BroadcastTo(x *Tensor, shape ...int) *Tensor {
	return broadcastOperator.with(shapeAttrs{shape}).call(x)
}

var broadcastOperator = viewing("broadcast_to", shapeAttrs{}, func(b *op.Builder, x op.View, a shapeAttrs) op.View {
	b.CheckShape(a.Shape)
	return b.Broadcast(x, slices.Clone(a.Shape))
}, func(s sampler) []op.Sample {
	return []op.Sample{sample(fmt.Sprintf(`"shape": [%d, %d]`, s.rows, s.length), s.row())}
})

// Flip returns the view with some axes reversed, or all of them if none is given.
func Flip(x *Tensor, axes ...int) *Tensor {
	return flipOperator.with(flipAttrs{along(axes).Axes}).call(x)
}

type flipAttrs struct {
	Axes []int `json:"axes"` // nil for all
}

var flipOperator = viewing("flip", flipAttrs{}, func(b *op.Builder, x op.View, a flipAttrs) op.View {
	axes := b.Axes(a.Axes, x.Rank())
	for axis, length := range x.Shape {
		if length > 0 && (a.Axes == nil || slices.Contains(axes, axis)) {
			x = x.Slice(axis, length-1, length, -1)
		}
	}
	return x
}, onMatrix(`"axes": [1]`))

// Slice returns the view of an axis from start up to but without stop.
// It is an [ErrIndex] unless 0 <= start <= stop <= the axis's length.
func Slice(x *Tensor, axis, start, stop int) *Tensor { return SliceStep(x, axis, start, stop, 1) }

// SliceStep is [Slice] with a positive step between the elements.
func SliceStep(x *Tensor, axis, start, stop, step int) *Tensor {
	return sliceOperator.with(sliceAttrs{axis, start, stop, step}).call(x)
}

type sliceAttrs struct {
	Axis  int `json:"axis"`
	Start int `json:"start"`
	Stop  int `json:"stop"`
	Step  int `json:"step"`
}

var sliceOperator = viewing("slice", sliceAttrs{Step: 1}, func(b *op.Builder, x op.View, a sliceAttrs) op.View {
	axis := b.Axis(a.Axis, x.Rank())
	b.Require(0 <= a.Start && a.Start <= a.Stop && a.Stop <= x.Shape[axis] && a.Step > 0, ErrIndex,
		"from %d to %d by %d is not a slice of a length of %d", a.Start, a.Stop, a.Step, x.Shape[axis])
	step := min(a.Step, max(a.Stop-a.Start, 1)) // a longer one takes the same element, and could overflow
	return x.Slice(axis, a.Start, (a.Stop-a.Start+step-1)/step, step)
}, func(s sampler) []op.Sample {
	return onMatrix(fmt.Sprintf(`"axis": 1, "start": %d, "stop": %d, "step": 2`, s.length/3, s.length))(s)
})

// Select returns the view at one index of an axis, without that axis.
func Select(x *Tensor, axis, index int) *Tensor {
	return selectOperator.with(selectAttrs{axis, index}).call(x)
}

type selectAttrs struct{ Axis, Index int }

var selectOperator = viewing("select", selectAttrs{}, func(b *op.Builder, x op.View, a selectAttrs) op.View {
	axis := b.Axis(a.Axis, x.Rank())
	b.Require(0 <= a.Index && a.Index < x.Shape[axis], ErrIndex, "index %d is out of range for a length of %d", a.Index, x.Shape[axis])
	return x.At(axis, a.Index)
}, nil)

// Unsqueeze returns the view with a new axis of length 1, which has the given place in the result.
// After a reduction, it does the work of NumPy's keepdims.
func Unsqueeze(x *Tensor, axis int) *Tensor { return unsqueezeOperator.with(axisAttrs{axis}).call(x) }

var unsqueezeOperator = viewing("unsqueeze", axisAttrs{}, func(b *op.Builder, x op.View, a axisAttrs) op.View {
	return x.InsertAxis(b.Axis(a.Axis, x.Rank()+1), 1, 0)
}, nil)

// Squeeze returns the view without an axis whose length is 1.
func Squeeze(x *Tensor, axis int) *Tensor { return squeezeOperator.with(axisAttrs{axis}).call(x) }

var squeezeOperator = viewing("squeeze", axisAttrs{}, func(b *op.Builder, x op.View, a axisAttrs) op.View {
	axis := b.Axis(a.Axis, x.Rank())
	b.Require(x.Shape[axis] == 1, ErrShape, "axis %d has a length of %d, not 1", a.Axis, x.Shape[axis])
	return x.At(axis, 0)
}, nil)

// Split returns views of consecutive parts of an axis, whose sizes add up to its length.
func Split(x *Tensor, axis int, sizes ...int) []*Tensor {
	return splitOperator.with(splitAttrs{axis, sizes}).Apply(x)
}

type splitAttrs struct {
	Axis  int   `json:"axis"`
	Sizes []int `json:"sizes"`
}

var splitOperator = define(definition[splitAttrs]{
	name: "split", inputs: "x", types: dtype.All, outputs: func(a splitAttrs) int { return len(a.Sizes) },
	lower: func(b *op.Builder, in []op.View, a splitAttrs) (parts []op.View) {
		x, start := in[0], 0
		axis := b.Axis(a.Axis, x.Rank())
		for _, size := range a.Sizes {
			if size < 0 || size > x.Shape[axis]-start {
				break
			}
			parts, start = append(parts, x.Slice(axis, start, size, 1)), start+size
		}
		b.Require(len(parts) == max(len(a.Sizes), 1) && start == x.Shape[axis], ErrShape, "the sizes %v do not add up to %d", a.Sizes, x.Shape[axis])
		return parts
	},
	samples: func(s sampler) []op.Sample {
		return onMatrix(fmt.Sprintf(`"axis": 1, "sizes": [%d, %d]`, s.length/3, s.length-s.length/3))(s)
	},
})

// AsStrided returns any view of a dense x: the one whose element at index i is
// x's element number offset + Σ i[axis]*strides[axis], in row-major order.
func AsStrided(x *Tensor, shape, strides []int, offset int) *Tensor {
	return stridedOperator.with(stridedAttrs{shape, strides, offset}).call(x)
}

type stridedAttrs struct {
	Shape, Strides []int
	Offset         int
}

var stridedOperator = viewing("as_strided", stridedAttrs{}, func(b *op.Builder, x op.View, a stridedAttrs) op.View {
	b.CheckShape(a.Shape)
	b.Require(x.Dense(), ErrArgument, "x is not dense; copy it first")
	b.Require(len(a.Strides) == len(a.Shape), ErrShape, "there are %d strides for %d axes", len(a.Strides), len(a.Shape))
	v := op.View{Buffer: x.Buffer, DType: x.DType, Shape: slices.Clone(a.Shape), Strides: slices.Clone(a.Strides), Offset: a.Offset}
	if v.Elements() == 0 {
		v.Strides, v.Offset = op.DenseStrides(v.Shape), 0
	}
	start, end := v.Reach()
	b.Require(v.Bounded() && start >= 0 && end <= x.Elements()*x.DType.Size(), ErrIndex,
		"shape %v with strides %v from %d reaches outside %d elements", a.Shape, a.Strides, a.Offset, x.Elements())
	v.Offset += x.Offset
	return v
}, nil)
