package core

import (
	"slices"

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

func rmsNormalized(x op.Expr, eps float64) op.Expr { return x.Mul(inverseRMS(x, eps)) }

func inverseRMS(x op.Expr, eps float64) op.Expr { return rsqrt(rowMean(x.Square()).Add(x.Param(eps))) }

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

// GroupNorm is [LayerNorm] over each of some groups of the channels of x [batch, channels, ...].
// Weight and bias are [channels], or nil.
func GroupNorm(x, weight, bias *Tensor, groups int, eps float64) *Tensor {
	return groupNormOperator.with(groupNormAttrs{epsAttrs{eps}, groups}).call(x, weight, bias)
}

type groupNormAttrs struct {
	epsAttrs
	Groups int `json:"groups"`
}

var groupNormOperator = define(definition[groupNormAttrs]{
	name: "group_norm", inputs: "x weight? bias?", types: dtype.Floats, defaults: groupNormAttrs{defaultEps, 1},
	lower: func(b *op.Builder, in []op.View, a groupNormAttrs) []op.View {
		x := in[0]
		terms := perChannel(b, x, in[1:])
		b.Require(a.Groups > 0, ErrArgument, "there cannot be %d groups", a.Groups)
		b.Require(x.Shape[1]%a.Groups == 0, ErrShape, "%d groups do not divide %d channels", a.Groups, x.Shape[1])
		x = b.Reshape(x, x.Shape[0], a.Groups, op.Elements(x.Shape[1:])/a.Groups)

		l := b.Rows(x.Shape, -1)
		v := l.Load(x)
		means := b.New(v.DType(), x.Shape[0], a.Groups, 1)
		l.Store(means, rowMean(v))
		scales := l.RowResult(inverseRMS(v.Sub(rowMean(v)), a.Eps), v.DType())

		// A channel's weight changes along a group's row, which strides can say only in a second map.
		channels := func(v op.View) op.View { return v.SplitAxis(-2, a.Groups, v.Length(-2)/a.Groups) }
		for i, term := range terms {
			if term.Present() {
				terms[i] = channels(withAxesAfter(in[1+i], 1))
			}
		}
		x = channels(b.Reshape(x, in[0].Shape[0], in[0].Shape[1], op.Elements(in[0].Shape[2:])))
		l = b.Loop(x.Shape)
		y := l.Load(x).Sub(l.Load(withAxesAfter(means, 1))).Mul(l.Load(withAxesAfter(scales, 1)))
		return one(b.Reshape(l.Result(affine(y, x.DType, terms[0], terms[1]), x.DType), in[0].Shape...))
	},
	samples: func(s sampler) []op.Sample {
		return []op.Sample{sample(`"groups": 2`, s.tensor(ceilDiv(s.rows, 4), 4, s.length), s.tensor(4), s.tensor(4))}
	},
})

// BatchNorm returns weight * (x - mean) / √(variance + eps) + bias, for x [batch, channels, ...].
// The others are [channels], and weight and bias may be nil.
func BatchNorm(x, mean, variance, weight, bias *Tensor, eps float64) *Tensor {
	return batchNormOperator.with(epsAttrs{eps}).call(x, mean, variance, weight, bias)
}

var batchNormOperator = define(definition[epsAttrs]{
	name: "batch_norm", inputs: "x mean var weight? bias?", types: dtype.Floats, defaults: defaultEps,
	lower: func(b *op.Builder, in []op.View, a epsAttrs) []op.View {
		t, terms := in[0].DType, perChannel(b, in[0], in[1:])
		l := b.Loop(in[0].Shape)
		x := l.Load(in[0])
		y := x.Sub(loadBeside(x, t, terms[0])).Mul(rsqrt(loadBeside(x, t, terms[1]).Add(x.Param(a.Eps))))
		return one(l.Result(affine(y, t, terms[2], terms[3]), t))
	},
	samples: func(s sampler) []op.Sample {
		channel := s.tensor(s.rows)
		return []op.Sample{sample("", s.tensor(1, s.rows, s.length), channel, channel.Within(0.25, 4), channel, channel)}
	},
})

// perChannel checks terms that have an element for each of x's channels, and returns them ready to broadcast.
func perChannel(b *op.Builder, x op.View, terms []op.View) []op.View {
	requireRank(b, "x", x, 2)
	terms = slices.Clone(terms)
	for i, term := range terms {
		if term.Present() {
			b.Require(slices.Equal(term.Shape, x.Shape[1:2]), ErrShape, "%v must have one element for each of %d channels", term, x.Shape[1])
			terms[i] = withAxesAfter(term, x.Rank()-2)
		}
	}
	return terms
}
