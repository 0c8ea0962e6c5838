package core

import (
	"slices"

	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
)

// Copy returns a dense, row-major copy of x.
func Copy(x *Tensor) *Tensor { return copyOperator.call(x) }

// CopyInto writes src, broadcast, into dst, and returns dst. If they overlap, all of src is read first.
func CopyInto(dst, src *Tensor) *Tensor { return copyOperator.into(dst, src) }

var copyOperator = define(definition[none]{
	name: "copy", inputs: "x", types: dtype.All, samples: onMatrix(""),
	lower: func(b *op.Builder, in []op.View, _ none) []op.View { return one(b.Clone(in[0])) },
})

// Concat joins tensors along an axis. They agree in dtype, and in the other axes.
func Concat(axis int, xs ...*Tensor) *Tensor { return concatOperator.with(axisAttrs{axis}).call(xs...) }

var concatOperator = define(definition[axisAttrs]{
	name: "concat", inputs: "x...", types: dtype.All,
	lower: func(b *op.Builder, in []op.View, a axisAttrs) []op.View {
		return one(concat(b, in, b.Axis(a.Axis, in[0].Rank())))
	},
	samples: func(s sampler) []op.Sample {
		return []op.Sample{sample(`"axis": 1`, s.matrix(), s.tensor(s.rows, 3), s.matrix())}
	},
})

func concat(b *op.Builder, parts []op.View, axis int) op.View {
	b.SameDType(parts...)
	shape := withLength(parts[0].Shape, axis, 0)
	for _, x := range parts {
		b.Require(x.Rank() == len(shape) && slices.Equal(withLength(x.Shape, axis, shape[axis]), shape), ErrShape,
			"shapes %v and %v differ outside axis %d", parts[0].Shape, x.Shape, axis)
		shape[axis] += x.Shape[axis]
		b.CheckShape(shape)
	}
	out, start := b.New(parts[0].DType, shape...), 0
	for _, x := range parts {
		b.Copy(out.Slice(axis, start, x.Shape[axis], 1), x)
		start += x.Shape[axis]
	}
	return out
}

// Stack joins tensors of one shape along a new axis.
func Stack(axis int, xs ...*Tensor) *Tensor { return stackOperator.with(axisAttrs{axis}).call(xs...) }

var stackOperator = define(definition[axisAttrs]{
	name: "stack", inputs: "x...", types: dtype.All,
	lower: func(b *op.Builder, in []op.View, a axisAttrs) []op.View {
		axis := b.Axis(a.Axis, in[0].Rank()+1)
		parts := make([]op.View, len(in))
		for i, x := range in {
			b.Require(slices.Equal(x.Shape, in[0].Shape), ErrShape, "shapes %v and %v differ", in[0].Shape, x.Shape)
			parts[i] = x.InsertAxis(axis, 1, 0)
		}
		return one(concat(b, parts, axis))
	},
})

// Repeat tiles x, as NumPy's tile does: the last count is for the last axis, and so on back.
func Repeat(x *Tensor, counts ...int) *Tensor {
	return repeatOperator.with(repeatAttrs{counts}).call(x)
}

type repeatAttrs struct {
	Reps []int `json:"reps"`
}

var repeatOperator = define(definition[repeatAttrs]{
	name: "repeat", inputs: "x", types: dtype.All, samples: onMatrix(`"reps": [2, 2]`),
	lower: func(b *op.Builder, in []op.View, a repeatAttrs) []op.View {
		x := in[0]
		b.Require(len(a.Reps) <= op.MaxRank, ErrShape, "rank %d is over the limit of %d", len(a.Reps), op.MaxRank)
		for x.Rank() < len(a.Reps) {
			x = x.InsertAxis(0, 1, 0)
		}
		shape := slices.Clone(x.Shape)
		for i, count := range slices.Backward(a.Reps) {
			axis := len(shape) - len(a.Reps) + i
			shape[axis] = repeatedLength(b, shape[axis], count)
			x = x.InsertAxis(axis, count, 0)
		}
		return one(materialize(b, x, shape))
	},
})

func repeatedLength(b *op.Builder, length, count int) int {
	b.Require(count >= 0, ErrArgument, "the count %d is negative", count)
	b.CheckShape([]int{length, count})
	return length * count
}

// RepeatInterleave repeats each element of an axis count times.
func RepeatInterleave(x *Tensor, axis, count int) *Tensor {
	return interleaveOperator.with(interleaveAttrs{axis, count}).call(x)
}

type interleaveAttrs struct {
	Axis    int `json:"axis"`
	Repeats int `json:"repeats"`
}

var interleaveOperator = define(definition[interleaveAttrs]{
	name: "repeat_interleave", inputs: "x", types: dtype.All, samples: onMatrix(`"axis": 0, "repeats": 2`, `"axis": 1, "repeats": 3`),
	lower: func(b *op.Builder, in []op.View, a interleaveAttrs) []op.View {
		x := in[0]
		axis := b.Axis(a.Axis, x.Rank())
		shape := withLength(x.Shape, axis, repeatedLength(b, x.Shape[axis], a.Repeats))
		return one(materialize(b, x.InsertAxis(axis+1, a.Repeats, 0), shape))
	},
})

// Pad surrounds x with a value: before[axis] elements at the start of each axis, and after[axis] at its end.
func Pad[T Number](x *Tensor, before, after []int, value T) *Tensor {
	return padOperator.with(padAttrs{before, after, op.ScalarOf(value)}).call(x)
}

type padAttrs struct {
	Before []int     `json:"before"`
	After  []int     `json:"after"`
	Value  op.Scalar `json:"value"`
}

var padOperator = define(definition[padAttrs]{
	name: "pad", inputs: "x", types: dtype.All, samples: onMatrix(`"before": [1, 2], "after": [0, 3], "value": 1`),
	lower: func(b *op.Builder, in []op.View, a padAttrs) []op.View { return one(pad(b, in[0], a)) },
})

func pad(b *op.Builder, x op.View, a padAttrs) op.View {
	b.Require(len(a.Before) == x.Rank() && len(a.After) == x.Rank(), ErrShape, "before and after need an entry for each of %d axes", x.Rank())
	shape := slices.Clone(x.Shape)
	for axis := range shape {
		for _, width := range []int{a.Before[axis], a.After[axis]} {
			b.Require(width >= 0 && width <= op.MaxElements, ErrArgument, "the width %d is negative, or over the limit of 2^48", width)
			shape[axis] += width
		}
	}
	out := b.New(x.DType, shape...)
	// On an accelerator, filling this much takes less time than starting a step for each edge.
	const smallBytes = 4 << 20
	fillsAll := !b.OnCPU && out.Elements() > x.Elements() && out.Elements() <= smallBytes/x.DType.Size()
	if fillsAll {
		b.Fill(out, a.Value)
	}
	inside := out
	for axis, length := range x.Shape {
		if !fillsAll {
			b.Fill(inside.Slice(axis, 0, a.Before[axis], 1), a.Value)
			b.Fill(inside.Slice(axis, a.Before[axis]+length, a.After[axis], 1), a.Value)
		}
		inside = inside.Slice(axis, a.Before[axis], length, 1)
	}
	b.Copy(inside, x)
	return out
}

// Tril returns each matrix with zeros above a diagonal. The main one is 0, and those above it are positive.
func Tril(x *Tensor, diagonal int) *Tensor { return trilOperator.with(diagonalAttrs{diagonal}).call(x) }

// Triu returns each matrix with zeros below a diagonal, which is numbered as for [Tril].
func Triu(x *Tensor, diagonal int) *Tensor { return triuOperator.with(diagonalAttrs{diagonal}).call(x) }

type diagonalAttrs struct {
	Diagonal int `json:"diagonal"`
}

var (
	trilOperator = triangle("tril", op.Expr.Positive)
	triuOperator = triangle("triu", op.Expr.Negative)
)

func triangle(name string, cleared func(distance op.Expr) op.Expr) *typedOperator[diagonalAttrs] {
	return define(definition[diagonalAttrs]{
		name: name, inputs: "x", types: dtype.All, samples: onMatrix(`"diagonal": 1`),
		lower: func(b *op.Builder, in []op.View, a diagonalAttrs) []op.View {
			x := in[0]
			requireRank(b, "x", x, 2)
			l := b.Loop(x.Shape)
			distance := diagonalOf(l, x.Rank(), min(max(a.Diagonal, -x.Length(-2)), x.Length(-1)))
			return one(l.Result(cleared(distance).Select(l.Const(0, x.DType), l.Raw(x)), x.DType))
		},
	})
}
