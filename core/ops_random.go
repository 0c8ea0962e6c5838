package core

import (
	"math"

	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
)

// Uniform returns floats drawn evenly from 0 up to but without 1.
// One seed gives the same numbers on every backend. They are not fit for cryptography.
func Uniform(owner Owner, t DType, seed uint64, shape ...int) *Tensor {
	return uniformOperator.with(randomAttrs{newAttrs{t, shape}, seed}).on(owner)
}

// Normal returns numbers drawn from the standard normal distribution. Each part of a complex one is.
func Normal(owner Owner, t DType, seed uint64, shape ...int) *Tensor {
	return normalOperator.with(randomAttrs{newAttrs{t, shape}, seed}).on(owner)
}

type randomAttrs struct {
	newAttrs
	Seed uint64
}

var (
	uniformOperator = random("uniform", dtype.Floats, uniform)
	normalOperator  = random("normal", inexact, normal)
)

func random(name string, types dtype.Set, draw func(bits op.Expr, t DType) op.Expr) *typedOperator[randomAttrs] {
	return define(definition[randomAttrs]{
		name: name,
		lower: func(b *op.Builder, _ []op.View, a randomAttrs) []op.View {
			out := a.make(b, types)
			l := b.Loop(out.Shape)
			l.Store(out, draw(randomBits(l.Param(op.ScalarOf(a.Seed), U64), l.Count(0, out.Strides)), a.DType))
			l.End()
			return one(out)
		},
	})
}

// randomBits returns the u64 at an index of a seed's stream. It is SplitMix64,
// started from the scrambled seed so that near seeds give unrelated streams.
func randomBits(seed, index op.Expr) op.Expr {
	step := index.Cast(U64).Plus(1).Mul(index.Loop().Bits(0x9e3779b97f4a7c15, U64))
	return scramble(scramble(seed).Add(step))
}

func scramble(z op.Expr) op.Expr {
	z = z.Xor(z.Shr(30)).Mul(z.Loop().Bits(0xbf58476d1ce4e5b9, U64))
	z = z.Xor(z.Shr(27)).Mul(z.Loop().Bits(0x94d049bb133111eb, U64))
	return z.Xor(z.Shr(31))
}

var significandBits = map[DType]int{F8E5M2: 3, F8E4M3: 4, BF16: 8, F16: 11, F32: 24, F64: 53}

// uniform takes only as many bits as t holds, so that nothing rounds up to 1.
func uniform(bits op.Expr, t DType) op.Expr {
	n := significandBits[t]
	top := bits.Shr(64 - n)
	if t != F64 {
		top = top.Cast(I32)
	}
	return top.Cast(t.Wide()).Times(math.Ldexp(1, -n))
}

// exponential returns a positive draw of mean 1. Small ones are the finest, since they win a race.
func exponential(bits op.Expr) op.Expr {
	u := bits.Shr(33).Cast(I32).Cast(F32).Plus(0.5).Times(0x1p-31)
	return u.Min(u.Const(1 - 0x1p-24)).Neg().Apply(op.Log1p).Neg()
}

// normal is the Box-Muller transform.
func normal(bits op.Expr, t DType) op.Expr {
	wide := t.Real().Wide()
	radius := uniform(bits, wide).Neg().Apply(op.Log1p).Times(-2).Sqrt()
	angle := uniform(scramble(bits), wide).Plus(-0.5).Times(2 * math.Pi)
	x := radius.Mul(angle.Apply(op.Cos))
	if t.In(dtype.Complexes) {
		return x.WithImag(radius.Mul(angle.Apply(op.Sin)))
	}
	return x
}
