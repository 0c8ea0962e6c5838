package core

import (
	"math"
	"slices"

	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
)

// Sum adds up x along some axes, or all of them if none is given, and drops those axes.
// Signed integers and bools give i64, and unsigned ones u64. Its error grows as a pairwise sum's does.
func Sum(x *Tensor, axes ...int) *Tensor { return sumOperator.with(along(axes)).call(x) }

// Prod multiplies x along some axes. Axes and dtypes are as for [Sum].
func Prod(x *Tensor, axes ...int) *Tensor { return prodOperator.with(along(axes)).call(x) }

// Mean averages x along some axes, or all. The mean of nothing is NaN.
func Mean(x *Tensor, axes ...int) *Tensor { return meanOperator.with(along(axes)).call(x) }

// Max returns the largest of x along some axes, or all. The largest of nothing is an [ErrShape].
func Max(x *Tensor, axes ...int) *Tensor { return maxOperator.with(along(axes)).call(x) }

// Min returns the smallest of x along some axes, or all. The smallest of nothing is an [ErrShape].
func Min(x *Tensor, axes ...int) *Tensor { return minOperator.with(along(axes)).call(x) }

// Any reports whether any of x is not zero, along some axes or all.
func Any(x *Tensor, axes ...int) *Tensor { return anyOperator.with(along(axes)).call(x) }

// All reports whether none of x is zero, along some axes or all.
func All(x *Tensor, axes ...int) *Tensor { return allOperator.with(along(axes)).call(x) }

// LogSumExp returns log(sum(exp(x))) along some axes, or all, without overflow.
func LogSumExp(x *Tensor, axes ...int) *Tensor { return logSumExpOperator.with(along(axes)).call(x) }

// Var returns the sum of squared deviations along some axes, or all, over their count less a correction.
// That is 0 for the variance of a population, and 1 for an estimate from a sample.
func Var(x *Tensor, correction float64, axes ...int) *Tensor {
	return varOperator.with(varAttrs{along(axes), correction}).call(x)
}

// Norm returns the p-norm of x along some axes, or all. P may be infinite, or 0 to count what is not zero.
func Norm(x *Tensor, p float64, axes ...int) *Tensor {
	return normOperator.with(normAttrs{along(axes), op.ScalarOf(p)}).call(x)
}

type axesAttrs struct {
	Axes     []int `json:"axes"` // nil for all
	KeepDims bool  `json:"keepdims"`
}

func along(axes []int) axesAttrs {
	if len(axes) == 0 {
		return axesAttrs{}
	}
	return axesAttrs{Axes: axes}
}

var reductionSamples = onMatrix(`"axes": [1]`, `"axes": [0], "keepdims": true`, "")

// gathered returns x with the reduced axes last and merged as far as its strides allow,
// the number of axes before them, and the shape of the result.
func (a axesAttrs) gathered(b *op.Builder, x op.View) (_ op.View, kept int, shape []int) {
	reduced := b.Axes(a.Axes, x.Rank())
	var order []int
	for axis, length := range x.Shape {
		switch {
		case a.Axes == nil:
			reduced = append(reduced, axis)
		case !slices.Contains(reduced, axis):
			order, shape = append(order, axis), append(shape, length)
			continue
		}
		if a.KeepDims {
			shape = append(shape, 1)
		}
	}
	kept = len(order)
	slices.SortFunc(reduced, func(i, j int) int { return max(x.Strides[j], -x.Strides[j]) - max(x.Strides[i], -x.Strides[i]) })
	x = x.Permute(append(order, reduced...)...)
	runs, strides := op.MergeAxes(x.Shape[kept:], [][]int{x.Strides[kept:]})
	x.Shape, x.Strides = slices.Concat(x.Shape[:kept], runs), slices.Concat(x.Strides[:kept], strides[0])
	return x, kept, shape
}

// reduceRows returns a tensor of the given dtype that holds f of each row, over all the reduced axes.
func (a axesAttrs) reduceRows(b *op.Builder, x op.View, t DType, f func(l *op.Loop, rows op.View) op.Expr) []op.View {
	rows, kept, shape := a.gathered(b, x)
	rows = flattenFrom(b, rows, kept)
	l := b.Rows(rows.Shape, -1)
	return one(b.Reshape(l.RowResult(f(l, rows), t), shape...))
}

// A fold is a reduction that can be done in stages, so that it never copies its input.
type fold struct {
	typing
	combine func(op.Expr) op.Expr
	// finish, if set, turns the total of count elements into the result.
	finish func(total op.Expr, count int) op.Expr
	// needsElement says that there is no result over nothing.
	needsElement bool
}

func (f fold) define(name string) *typedOperator[axesAttrs] {
	return define(definition[axesAttrs]{name: name, inputs: "x", types: f.takes, samples: reductionSamples, lower: f.lower})
}

func (f fold) lower(b *op.Builder, in []op.View, a axesAttrs) []op.View {
	t := in[0].DType
	x, kept, shape := a.gathered(b, in[0])
	count := op.Elements(x.Shape[kept:])
	b.Require(count > 0 || !f.needsElement, ErrShape, "there is no element to choose from")
	if count == 0 {
		x = flattenFrom(b, x, kept)
	}
	for {
		l := b.Rows(x.Shape, -1)
		total := f.combine(loadAs(l, x, f.compute(t)))
		if x.Rank() > kept+1 {
			x = l.RowResult(total, total.DType()).At(-1, 0)
			continue
		}
		if f.finish != nil {
			total = f.finish(total, count)
		}
		return one(b.Reshape(l.RowResult(total, f.result(t)), shape...))
	}
}

// totalType is the dtype of a sum or product.
func totalType(t DType) DType {
	switch {
	case t.In(inexact):
		return t
	case t.In(dtype.Unsigned):
		return U64
	default:
		return I64
	}
}

func truth(combine func(op.Expr) op.Expr) fold {
	return fold{
		typing:  typing{dtype.All, func(DType) DType { return Bool }, func(DType) DType { return Bool }},
		combine: func(x op.Expr) op.Expr { return combine(x.Cast(I32)).Positive() },
	}
}

var (
	meanFold = fold{typing: floating(dtype.All), combine: op.Expr.ReduceSum, finish: dividedBy}
	maxFold  = fold{typing: counting(dtype.Reals), combine: op.Expr.ReduceMax, needsElement: true}

	sumOperator  = fold{typing: typing{dtype.All, totalType, totalType}, combine: op.Expr.ReduceSum}.define("sum")
	meanOperator = meanFold.define("mean")
	maxOperator  = maxFold.define("max")
	minOperator  = fold{typing: counting(dtype.Reals), combine: op.Expr.ReduceMin, needsElement: true}.define("min")
	anyOperator  = truth(op.Expr.ReduceMax).define("any")
	allOperator  = truth(op.Expr.ReduceMin).define("all")
)

var prodOperator = define(definition[axesAttrs]{
	name: "prod", inputs: "x", types: dtype.All, samples: reductionSamples,
	lower: func(b *op.Builder, in []op.View, a axesAttrs) []op.View {
		if !in[0].DType.In(dtype.Complexes) {
			return fold{typing: typing{dtype.All, totalType, totalType}, combine: op.Expr.ReduceProd}.lower(b, in, a)
		}
		rows, kept, shape := a.gathered(b, in[0])
		return one(b.Reshape(complexProduct(b, flattenFrom(b, rows, kept)), shape...))
	},
})

// complexProduct multiplies along the last axis in rounds of pairs, since a backend reduces only reals.
func complexProduct(b *op.Builder, x op.View) op.View {
	for {
		n := x.Length(-1)
		pairs := n / 2
		next := b.New(x.DType, withLength(x.Shape, x.Rank()-1, max(n-pairs, 1))...)
		multiplyInto(b, next.Slice(-1, 0, pairs, 1), x.Slice(-1, 0, pairs, 2), x.Slice(-1, 1, pairs, 2))
		b.Copy(next.Slice(-1, pairs, n%2, 1), x.Slice(-1, 2*pairs, n%2, 1))
		if n == 0 {
			b.Fill(next, op.ScalarOf(1))
		}
		if x = next; n <= 2 {
			return x
		}
	}
}

var logSumExpOperator = define(definition[axesAttrs]{
	name: "logsumexp", inputs: "x", types: dtype.Reals, samples: reductionSamples,
	lower: func(b *op.Builder, in []op.View, a axesAttrs) []op.View {
		return a.reduceRows(b, in[0], floatType(in[0].DType), func(l *op.Loop, rows op.View) op.Expr {
			return logSumExp(loadFloat(l, rows))
		})
	},
})

func logSumExp(x op.Expr) op.Expr {
	peak := x.ReduceMax()
	peak = peak.IsInf().Select(peak.Const(0), peak)
	return x.Sub(peak).Exp().ReduceSum().Log().Add(peak)
}

type varAttrs struct {
	axesAttrs
	Correction float64 `json:"correction"`
}

var varOperator = define(definition[varAttrs]{
	name: "var", inputs: "x", types: dtype.Reals, samples: reductionSamples,
	lower: func(b *op.Builder, in []op.View, a varAttrs) []op.View {
		return a.reduceRows(b, in[0], floatType(in[0].DType), func(l *op.Loop, rows op.View) op.Expr {
			x := loadFloat(l, rows)
			deviation := x.Sub(rowMean(x))
			// The deviations' own sum takes out the rounding of the mean.
			squares := deviation.Square().ReduceSum()
			squares = squares.IsInf().Select(squares, squares.Sub(deviation.ReduceSum().Mul(rowMean(deviation))))
			return relu(squares).Div(x.Param(max(float64(l.Length())-a.Correction, 0)))
		})
	},
})

type normAttrs struct {
	axesAttrs
	P op.Scalar `json:"p"`
}

var normOperator = define(definition[normAttrs]{
	name: "norm", inputs: "x", types: dtype.All, defaults: normAttrs{P: op.ScalarOf(2)},
	samples: onMatrix(`"axes": [1]`, `"axes": [0], "p": 1`, `"p": 3`),
	lower: func(b *op.Builder, in []op.View, a normAttrs) []op.View {
		return a.reduceRows(b, in[0], floatType(in[0].DType).Real(), func(l *op.Loop, rows op.View) op.Expr {
			return rowNorm(loadFloat(l, rows), a.P.Float())
		})
	},
})

// rowNorm overflows or underflows only if the norm does.
func rowNorm(x op.Expr, p float64) op.Expr {
	x.Loop().Builder().Require(!math.IsNaN(p), ErrArgument, "p is NaN")
	x = x.Abs()
	switch p {
	case 0:
		return x.Ne(x.Const(0)).Cast(I64).ReduceSum().Cast(x.DType())
	case 1:
		return x.ReduceSum()
	case 2:
		return euclidean(x)
	case math.Inf(1):
		return relu(x.ReduceMax())
	case math.Inf(-1):
		return x.ReduceMin()
	}
	scale := x.ReduceMax()
	if p < 0 {
		scale = x.ReduceMin()
	}
	scale = scale.Is(0).Or(scale.IsInf()).Select(x.Const(1), scale)
	return raiseReal(raiseReal(x.Div(scale), p).ReduceSum(), 1/p).Mul(scale)
}

// euclidean sums the squares of magnitudes at three scales in one pass, and takes the sum that is in range.
func euclidean(x op.Expr) op.Expr {
	power := func(n int) float64 {
		if x.DType() == F64 {
			n *= 8
		}
		return math.Ldexp(1, n)
	}
	scaled := func(x op.Expr, n int) op.Expr { return x.Times(power(n)).Square().ReduceSum().Sqrt().Times(power(-n)) }
	// The floor keeps the shrunken squares from being subnormal, which is slow, and is lost beside an overflow.
	large, small := scaled(x.Max(x.Const(power(20))), -70), scaled(x, 100)
	plain := x.Square().ReduceSum()
	return plain.IsInf().Select(large, plain.Lt(x.Const(power(-80))).Select(small, plain.Sqrt()))
}
