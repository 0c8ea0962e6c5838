package core

import (
	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
)

// A product is alpha * a·b + beta * c under NumPy's rules for matmul. C may be absent.
type product struct {
	a, b, c     op.View
	alpha, beta float64
	tf32        bool
}

// productType is the dtype of a product of two tensors of dtype t.
func productType(t DType) DType {
	if t == I8 {
		return I32
	}
	return t
}

// lower returns the product in the dtype t, which is productType's or the operands' wide one.
func (p product) lower(b *op.Builder, t DType) op.View {
	b.SameDType(p.a, p.b, p.c)
	requireRank(b, "each operand", p.a, 1)
	requireRank(b, "each operand", p.b, 1)
	left, right := p.a, p.b
	if left.Rank() == 1 {
		p.a = left.InsertAxis(0, 1, 0)
	}
	if right.Rank() == 1 {
		p.b = right.InsertAxis(1, 1, 0)
	}
	b.Require(p.a.Length(-1) == p.b.Length(-2), ErrShape, "the inner lengths %d and %d differ", p.a.Length(-1), p.b.Length(-2))
	batch := b.BroadcastShapes(p.a.Shape[:p.a.Rank()-2], p.b.Shape[:p.b.Rank()-2])
	out := b.New(t, append(batch, p.a.Length(-2), p.b.Length(-1))...)
	if t.In(dtype.Complexes) {
		p.complexInto(b, out)
	} else {
		b.MatMul(op.MatMul{A: p.a, B: p.b, C: p.c, Out: out, Alpha: p.alpha, Beta: p.beta, TF32: p.tf32})
	}
	if left.Rank() == 1 {
		out = out.At(-2, 0)
	}
	if right.Rank() == 1 {
		out = out.At(-1, 0)
	}
	return out
}

// complexInto makes one real product of a complex one. A row of a is its parts side by side,
// so each row of b is needed twice: as it is for the real parts, and times i for the imaginary.
func (p product) complexInto(b *op.Builder, out op.View) {
	rows := p.b.Rank() - 2
	doubled := b.New(out.DType, withLength(p.b.Shape, rows, 2*p.b.Shape[rows])...)
	l := b.Loop(p.b.Shape)
	z := l.Load(p.b)
	l.Store(doubled.Slice(rows, 0, p.b.Shape[rows], 2), z)
	l.Store(doubled.Slice(rows, 1, p.b.Shape[rows], 2), z.Imag().Neg().WithImag(z.Real()))
	l.End()
	m := op.MatMul{A: asParts(b, p.a), B: asParts(b, doubled), Out: asParts(b, out), Alpha: p.alpha, Beta: p.beta, TF32: p.tf32}
	if p.c.Present() && p.beta != 0 {
		m.C = asParts(b, b.Broadcast(p.c, out.Shape))
	}
	b.MatMul(m)
}

const productTypes = inexact | 1<<I8

// MatMul returns the matrix product of a and b under NumPy's rules: leading axes
// broadcast, and a vector is a row on the left or a column on the right. I8 gives i32.
func MatMul(a, b *Tensor) *Tensor { return matMulOperator.call(a, b) }

// MatMulTF32 is [MatMul], but where it is faster may round f32 operands to 10 bits of fraction, and the partial sums of fp8 ones to 13.
func MatMulTF32(a, b *Tensor) *Tensor { return matMulOperator.with(matMulAttrs{true}).call(a, b) }

// MatMulInto sets dst to the product of a and b, and returns it.
func MatMulInto(dst, a, b *Tensor) *Tensor { return matMulOperator.into(dst, a, b) }

type matMulAttrs struct {
	TF32 bool `json:"tf32"`
}

var matMulOperator = define(definition[matMulAttrs]{
	name: "matmul", inputs: "a b", types: productTypes,
	lower: func(b *op.Builder, in []op.View, a matMulAttrs) []op.View {
		return one(product{a: in[0], b: in[1], alpha: 1, tf32: a.TF32}.lower(b, productType(in[0].DType)))
	},
	samples: func(s sampler) []op.Sample {
		return []op.Sample{
			sample("", s.matrix(), s.tensor(s.length, s.columns())),
			sample("", s.tensor(2, 1, s.columns(), s.length), s.tensor(3, s.length, min(s.rows, 16))),
			sample("", s.matrix(), s.row()),
		}
	},
})

// columns is a third length for products, which keeps their work in step with the sample's size.
func (s sampler) columns() int { return min(s.rows+4, 40) }

// GEMM returns alpha * a·b + beta * c, for matrices or batches of them.
// C may be nil, and broadcasts. It is not read when beta is 0. To transpose an operand, pass [T] of it.
func GEMM(alpha float64, a, b *Tensor, beta float64, c *Tensor) *Tensor {
	return gemmOperator.with(gemmAttrs{Alpha: alpha, Beta: beta}).call(a, b, c)
}

type gemmAttrs struct {
	matMulAttrs
	Alpha  float64 `json:"alpha"`
	Beta   float64 `json:"beta"`
	TransA bool    `json:"trans_a"`
	TransB bool    `json:"trans_b"`
}

var gemmOperator = define(definition[gemmAttrs]{
	name: "gemm", inputs: "a b c?", types: inexact, defaults: gemmAttrs{Alpha: 1},
	lower: func(b *op.Builder, in []op.View, a gemmAttrs) []op.View {
		p := product{a: in[0], b: in[1], c: in[2], alpha: a.Alpha, beta: a.Beta, tf32: a.TF32}
		requireRank(b, "a", p.a, 2)
		requireRank(b, "b", p.b, 2)
		if a.TransA {
			p.a = p.a.T()
		}
		if a.TransB {
			p.b = p.b.T()
		}
		return one(p.lower(b, p.a.DType))
	},
	samples: func(s sampler) []op.Sample {
		return []op.Sample{sample(`"alpha": 0.5, "beta": 2, "trans_b": true`, s.matrix(), s.tensor(s.columns(), s.length), s.tensor(s.rows, s.columns()))}
	},
})

// Linear returns x·weightᵀ + bias, where weight is [out, in], plain or [Quantized]. Bias may be nil.
func Linear(x *Tensor, weight Weight, bias *Tensor) *Tensor {
	return orMissing(weight).linear(x, bias, "")
}

// ActivatedLinear returns an activation of [Linear]. With a plain weight it rounds only once.
func ActivatedLinear(x *Tensor, weight Weight, bias *Tensor, activation Activation) *Tensor {
	return orMissing(weight).linear(x, bias, activation)
}

// An Activation names a function for [ActivatedLinear].
type Activation string

// The activations.
const (
	ActivationReLU Activation = "relu"
	ActivationGELU Activation = "gelu"
	ActivationSiLU Activation = "silu"
)

var activations = map[Activation]func(op.Expr) op.Expr{ActivationReLU: relu, ActivationGELU: gelu, ActivationSiLU: silu}

func (a Activation) function(b *op.Builder) func(op.Expr) op.Expr {
	b.Require(activations[a] != nil, ErrArgument, "the activation is %q, but must be relu, gelu or silu", a)
	return activations[a]
}

type linearAttrs struct {
	matMulAttrs
	Activation Activation `json:"activation"`
}

var linearOperator = define(definition[linearAttrs]{
	name: "linear", inputs: "x weight bias?", types: productTypes,
	lower: func(b *op.Builder, in []op.View, a linearAttrs) []op.View {
		x, weight, bias := in[0], in[1], in[2]
		b.Require(weight.Rank() == 2, ErrShape, "weight must be [out, in]")
		b.Require(x.DType != I8 || !bias.Present(), ErrDType, "an i8 product takes no bias")
		p := product{a: x, b: weight.T(), c: bias, alpha: 1, beta: 1, tf32: a.TF32}
		if a.Activation == "" {
			return one(p.lower(b, productType(x.DType)))
		}
		activate := a.Activation.function(b)
		b.CheckDType("x", x, dtype.Floats)
		sums := p.lower(b, x.DType.Wide())
		l := b.Loop(sums.Shape)
		return one(l.Result(activate(l.Load(sums)), x.DType))
	},
	samples: func(s sampler) []op.Sample {
		weight := s.tensor(s.columns(), s.length)
		samples := []op.Sample{sample("", s.row(), s.matrix()), sample("", s.tensor(min(s.rows, 3), s.length), s.matrix())}
		if s.dtype.In(dtype.Floats) {
			samples = append(samples, each([]op.SampleInput{s.matrix(), weight, s.tensor(s.columns())}, "", `"activation": "gelu"`)...)
		}
		return samples
	},
})
