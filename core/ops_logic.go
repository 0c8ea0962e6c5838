package core

import (
	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
)

const logical = dtype.Bools | dtype.Integers

var (
	eqOperator    = pairwise("eq", predicate(dtype.All), op.Expr.Eq)
	neOperator    = pairwise("ne", predicate(dtype.All), op.Expr.Ne)
	ltOperator    = pairwise("lt", predicate(dtype.Reals), op.Expr.Lt)
	leOperator    = pairwise("le", predicate(dtype.Reals), op.Expr.Le)
	gtOperator    = pairwise("gt", predicate(dtype.Reals), func(x, y op.Expr) op.Expr { return y.Lt(x) })
	geOperator    = pairwise("ge", predicate(dtype.Reals), func(x, y op.Expr) op.Expr { return y.Le(x) })
	isNaNOperator = unary("isnan", predicate(dtype.All), op.Expr.IsNaN)
	isInfOperator = unary("isinf", predicate(dtype.All), isInf)
	notOperator   = unary("not", keeping(logical), op.Expr.Not)
	andOperator   = pairwise("and", keeping(logical), op.Expr.And)
	orOperator    = pairwise("or", keeping(logical), op.Expr.Or)
	xorOperator   = pairwise("xor", keeping(logical), op.Expr.Xor)
	shlOperator   = pairwise("shl", keeping(dtype.Integers), shiftLeft).withIntegerOperand(0, 70)
	shrOperator   = pairwise("shr", keeping(dtype.Integers), shiftRight).withIntegerOperand(0, 70)
)

// Eq returns x == y.
func Eq(x, y *Tensor) *Tensor { return eqOperator.call(x, y) }

// Ne returns x != y.
func Ne(x, y *Tensor) *Tensor { return neOperator.call(x, y) }

// Lt returns x < y.
func Lt(x, y *Tensor) *Tensor { return ltOperator.call(x, y) }

// Le returns x <= y.
func Le(x, y *Tensor) *Tensor { return leOperator.call(x, y) }

// Gt returns x > y.
func Gt(x, y *Tensor) *Tensor { return gtOperator.call(x, y) }

// Ge returns x >= y.
func Ge(x, y *Tensor) *Tensor { return geOperator.call(x, y) }

// IsNaN is true where x is NaN.
func IsNaN(x *Tensor) *Tensor { return isNaNOperator.call(x) }

// IsInf is true where x is infinite.
func IsInf(x *Tensor) *Tensor { return isInfOperator.call(x) }

// Not is logical on bools, and bitwise on integers.
func Not(x *Tensor) *Tensor { return notOperator.call(x) }

// And is logical on bools, and bitwise on integers.
func And(x, y *Tensor) *Tensor { return andOperator.call(x, y) }

// Or is logical on bools, and bitwise on integers.
func Or(x, y *Tensor) *Tensor { return orOperator.call(x, y) }

// Xor is logical on bools, and bitwise on integers.
func Xor(x, y *Tensor) *Tensor { return xorOperator.call(x, y) }

// Shl shifts x left. A count that is negative, or the width or more, shifts every bit out.
func Shl(x, count *Tensor) *Tensor { return shlOperator.call(x, count) }

// Shr shifts x right, keeping a sign. Counts are as for [Shl].
func Shr(x, count *Tensor) *Tensor { return shrOperator.call(x, count) }

func isInf(x op.Expr) op.Expr {
	if isInteger(x) {
		return x.Loop().Const(0, Bool)
	}
	return x.IsInf()
}

func withinWidth(count op.Expr) op.Expr {
	return count.Negative().Not().And(count.Lt(count.Const(float64(8 * count.DType().Size()))))
}

func shiftLeft(x, count op.Expr) op.Expr {
	return withinWidth(count).Select(x.Apply(op.Shl, count), x.Const(0))
}

func shiftRight(x, count op.Expr) op.Expr {
	allOut := x.Shr(8*x.DType().Size() - 1).Shr(1)
	return withinWidth(count).Select(x.Apply(op.Shr, count), allOut)
}

// Where returns x where the bool cond is true, and y elsewhere.
func Where(cond, x, y *Tensor) *Tensor { return whereOperator.call(cond, x, y) }

var whereOperator = define(definition[none]{
	name: "where", inputs: "cond x y", types: dtype.Bools,
	lower: func(b *op.Builder, in []op.View, _ none) []op.View {
		cond, x, y := in[0], in[1], in[2]
		b.SameDType(x, y)
		l := b.Loop(broadcastShape(b, in...))
		return one(l.Result(l.Raw(cond).Select(l.Raw(x), l.Raw(y)), x.DType))
	},
	samples: func(s sampler) (samples []op.Sample) {
		for _, t := range []DType{F32, BF16, U8, I64, C64} {
			samples = append(samples, sample("", s.matrix(), s.as(t).matrix(), s.as(t).matrix()))
		}
		return samples
	},
})
