package core

import (
	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
)

type epsAttrs struct {
	Eps float64 `json:"eps"`
}

var defaultEps = epsAttrs{1e-5}

// RMSNorm returns weight * x / √(mean(x²) + eps), over the last axis.
// Weight may be nil, or f32 beside a narrower x.
func RMSNorm(x, weight *Tensor, eps float64) *Tensor {
	return rmsNormOperator.with(epsAttrs{eps}).call(x, weight)
}

var rmsNormOperator = define(definition[epsAttrs]{
	name: "rms_norm", inputs: "x weight?", types: dtype.Reals, defaults: defaultEps,
	lower: func(b *op.Builder, in []op.View, a epsAttrs) []op.View {
		x := in[0]
		l := b.Rows(x.Shape, -1)
		return one(l.Result(affine(rmsNormalized(loadFloat(l, x), a.Eps), x.DType, in[1], op.View{}), floatType(x.DType)))
	},
	samples: func(s sampler) []op.Sample { return []op.Sample{sample("", s.matrix(), s.row())} },
})

func rmsNormalized(x op.Expr, eps float64) op.Expr {
	return x.Mul(rsqrt(rowMean(x.Square()).Add(x.Param(eps))))
}

// affine returns y * weight + bias, either of which may be absent, for an input of dtype t.
func affine(y op.Expr, t DType, weight, bias op.View) op.Expr {
	if weight.Present() {
		y = y.Mul(loadBeside(y, t, weight))
	}
	if bias.Present() {
		y = y.Add(loadBeside(y, t, bias))
	}
	return y
}

// loadBeside loads a weight or table in y's dtype. It must have the input's dtype t, or f32 if t is narrower.
func loadBeside(y op.Expr, t DType, v op.View) op.Expr {
	y.Loop().Builder().Require(v.DType == t || v.DType == F32 && t.In(dtype.NarrowFloats), ErrDType, "%v and %v differ; cast one of them", t, v.DType)
	return y.Loop().Load(v).Cast(y.DType())
}

// AddRMSNorm returns x + residual, and the [RMSNorm] of that, in one pass.
func AddRMSNorm(x, residual, weight *Tensor, eps float64) (sum, norm *Tensor) {
	return pair(addRMSNormOperator.with(epsAttrs{eps}).Apply(x, residual, weight))
}

var addRMSNormOperator = define(definition[epsAttrs]{
	name: "add_rms_norm", inputs: "x residual weight?", types: dtype.Floats, defaults: defaultEps, outputs: two[epsAttrs],
	lower: func(b *op.Builder, in []op.View, a epsAttrs) []op.View {
		x, residual := in[0], in[1]
		b.SameDType(x, residual)
		sum := b.New(x.DType, broadcastShape(b, x, residual)...)
		l := b.Rows(sum.Shape, -1)
		added := l.Load(x).Add(l.Load(residual))
		l.Store(sum, added)
		return []op.View{sum, l.Result(affine(rmsNormalized(added, a.Eps), x.DType, in[2], op.View{}), x.DType)}
	},
	samples: func(s sampler) []op.Sample { return []op.Sample{sample("", s.matrix(), s.matrix(), s.row())} },
})

// LayerNorm returns weight * (x - mean) / √(variance + eps) + bias, over the last axis.
// Weight and bias may be nil, or f32 beside a narrower x.
func LayerNorm(x, weight, bias *Tensor, eps float64) *Tensor {
	return layerNormOperator.with(epsAttrs{eps}).call(x, weight, bias)
}

var layerNormOperator = define(definition[epsAttrs]{
	name: "layer_norm", inputs: "x weight? bias?", types: dtype.Reals, defaults: defaultEps,
	lower: func(b *op.Builder, in []op.View, a epsAttrs) []op.View {
		x := in[0]
		l := b.Rows(x.Shape, -1)
		return one(l.Result(affine(standardized(loadFloat(l, x), a.Eps), x.DType, in[1], in[2]), floatType(x.DType)))
	},
	samples: func(s sampler) []op.Sample { return []op.Sample{sample("", s.matrix(), s.row(), s.row())} },
})

func standardized(x op.Expr, eps float64) op.Expr { return rmsNormalized(x.Sub(rowMean(x)), eps) }

// Normalize returns x over the larger of its p-norm along an axis and eps.
func Normalize(x *Tensor, p float64, axis int, eps float64) *Tensor {
	return normalizeOperator.with(normalizeAttrs{op.ScalarOf(p), axis, eps}).call(x)
}

type normalizeAttrs struct {
	P    op.Scalar `json:"p"`
	Axis int       `json:"axis"`
	Eps  float64   `json:"eps"`
}

var normalizeOperator = define(definition[normalizeAttrs]{
	name: "normalize", inputs: "x", types: dtype.All, defaults: normalizeAttrs{op.ScalarOf(2), -1, 1e-12},
	samples: onMatrix("", `"p": 1, "axis": 0`),
	lower: func(b *op.Builder, in []op.View, a normalizeAttrs) []op.View {
		l := b.Rows(in[0].Shape, a.Axis)
		x := loadFloat(l, in[0])
		norm := rowNorm(x, a.P.Float())
		return one(l.Result(x.Div(norm.Max(norm.Param(a.Eps)).Cast(x.DType())), floatType(in[0].DType)))
	},
})
