package core

import (
	"math"

	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
)

// Softmax returns exp(x) over its sum along an axis. A row that is all -Inf gives zeros.
func Softmax(x *Tensor, axis int) *Tensor { return ScaledSoftmax(x, axis, 1) }

// ScaledSoftmax returns the [Softmax] of scale * x.
func ScaledSoftmax(x *Tensor, axis int, scale float64) *Tensor {
	return softmaxOperator.with(softmaxAttrs{axis, scale}).call(x)
}

type softmaxAttrs struct {
	Axis  int     `json:"axis"`
	Scale float64 `json:"scale"`
}

var softmaxOperator = define(definition[softmaxAttrs]{
	name: "softmax", inputs: "x", types: dtype.Reals, defaults: softmaxAttrs{-1, 1}, samples: onMatrix("", `"axis": 0, "scale": 0.25`),
	lower: func(b *op.Builder, in []op.View, a softmaxAttrs) []op.View {
		l := b.Rows(in[0].Shape, a.Axis)
		return one(l.Result(softmax(scaled(loadFloat(l, in[0]), a.Scale)), floatType(in[0].DType)))
	},
})

func softmax(x op.Expr) op.Expr {
	peak := x.ReduceMax()
	e := x.Sub(peak.Is(math.Inf(-1)).Select(x.Const(0), peak)).Exp()
	total := e.ReduceSum()
	return e.Mul(total.Is(0).Select(total, total.Reciprocal()))
}

// maskedSoftmax is the softmax over the visible places. The others give 0, whatever they hold.
func maskedSoftmax(x, visible op.Expr) op.Expr {
	return visible.Select(softmax(visible.Select(x, x.Const(math.Inf(-1)))), x.Const(0))
}

// LogSoftmax returns the logarithm of [Softmax], which stays accurate where that is tiny.
func LogSoftmax(x *Tensor, axis int) *Tensor { return logSoftmaxOperator.with(axisAttrs{axis}).call(x) }

var logSoftmaxOperator = define(definition[axisAttrs]{
	name: "log_softmax", inputs: "x", types: dtype.Reals, defaults: axisAttrs{-1}, samples: onEitherAxis,
	lower: func(b *op.Builder, in []op.View, a axisAttrs) []op.View {
		l := b.Rows(in[0].Shape, a.Axis)
		return one(l.Result(logSoftmax(loadFloat(l, in[0])), floatType(in[0].DType)))
	},
})

func logSoftmax(x op.Expr) op.Expr {
	shifted := x.Sub(x.ReduceMax())
	return shifted.Sub(shifted.Exp().ReduceSum().Log())
}

// CausalSoftmax returns the [ScaledSoftmax] of scores of shape [..., q, k], in which
// row i sees the columns up to i + k - q. The others give 0, whatever they hold.
func CausalSoftmax(scores *Tensor, scale float64) *Tensor {
	return causalSoftmaxOperator.with(scaleAttrs{scale}).call(scores)
}

type scaleAttrs struct {
	Scale float64 `json:"scale"`
}

var causalSoftmaxOperator = define(definition[scaleAttrs]{
	name: "causal_softmax", inputs: "scores", types: dtype.Reals, defaults: scaleAttrs{1}, samples: onMatrix(""),
	lower: func(b *op.Builder, in []op.View, a scaleAttrs) []op.View {
		x := in[0]
		requireRank(b, "scores", x, 2)
		l := b.Rows(x.Shape, -1)
		ahead := diagonalOf(l, x.Rank(), x.Length(-1)-x.Length(-2))
		return one(l.Result(maskedSoftmax(scaled(loadFloat(l, x), a.Scale), ahead.Le(ahead.Const(0))), floatType(x.DType)))
	},
})

// SoftmaxMatMul returns the product of the [ScaledSoftmax] of scores, along their last axis, and v.
func SoftmaxMatMul(scores, v *Tensor, scale float64) *Tensor {
	return softmaxMatMulOperator.with(scaleAttrs{scale}).call(scores, v)
}

var softmaxMatMulOperator = define(definition[scaleAttrs]{
	name: "softmax_matmul", inputs: "scores v", types: dtype.Floats, defaults: scaleAttrs{1},
	lower: func(b *op.Builder, in []op.View, a scaleAttrs) []op.View {
		scores, v := in[0], in[1]
		b.SameDType(scores, v)
		wide := scores.DType.Wide()
		l := b.Rows(scores.Shape, -1)
		weights := l.Result(softmax(scaled(l.Load(scores), a.Scale)), wide)
		return one(inDType(b, product{a: weights, b: inDType(b, v, wide), alpha: 1}.lower(b, wide), scores.DType))
	},
	samples: func(s sampler) []op.Sample {
		return []op.Sample{sample(`"scale": 0.5`, s.matrix(), s.tensor(s.length, 16))}
	},
})
