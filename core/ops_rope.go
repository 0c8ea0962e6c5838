package core

import (
	"math"
	"slices"

	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
)

// RoPE rotates the first r channels of x [..., sequence, heads, dim], pairing channel i with i + r/2.
// Cos and sin are [sequence, r/2], or have leading axes that broadcast. They may be f32 beside a narrower x.
func RoPE(x, cos, sin *Tensor) *Tensor { return ropeOperator.call(x, cos, sin) }

// RoPEInterleaved is [RoPE] with each even channel paired with the next.
func RoPEInterleaved(x, cos, sin *Tensor) *Tensor {
	return ropeOperator.with(ropeAttrs{true}).call(x, cos, sin)
}

type ropeAttrs struct {
	Interleaved bool `json:"interleaved"`
}

var ropeOperator = define(definition[ropeAttrs]{
	name: "rope", inputs: "x cos sin", types: dtype.Floats,
	lower: func(b *op.Builder, in []op.View, a ropeAttrs) []op.View {
		x, cos, sin := in[0], in[1], in[2]
		requireRank(b, "x", x, 3)
		requireRank(b, "cos", cos, 2)
		b.Require(slices.Equal(cos.Shape, sin.Shape), ErrShape, "cos and sin differ in shape")
		b.Require(cos.Length(-2) == x.Length(-3), ErrShape, "the tables have %d rows for %d positions", cos.Length(-2), x.Length(-3))
		pairs, dim := cos.Length(-1), x.Length(-1)
		b.Require(2*pairs <= dim, ErrShape, "the tables rotate %d channels of %d", 2*pairs, dim)

		out := b.New(x.DType, x.Shape...)
		x0, x1 := a.halves(x, pairs)
		out0, out1 := a.halves(out, pairs)
		l := b.Loop(x0.Shape)
		u, v := l.Load(x0), l.Load(x1)
		table := func(t op.View) op.Expr { return loadBeside(u, x.DType, t.InsertAxis(t.Rank()-1, 1, 0)) }
		u, v = rotated(u, v, table(cos), table(sin))
		l.Store(out0, u)
		l.Store(out1, v)
		l.End()
		b.Copy(out.Slice(-1, 2*pairs, dim-2*pairs, 1), x.Slice(-1, 2*pairs, dim-2*pairs, 1))
		return one(out)
	},
	samples: func(s sampler) []op.Sample {
		heads, dim := (s.length+127)/128, min(s.length, 128)
		table := s.tensor(s.rows, dim/2)
		return []op.Sample{
			sample("", s.tensor(s.rows, heads, dim), table, table),
			sample(`"interleaved": true`, s.tensor(s.rows, heads, dim), table, table),
		}
	},
})

// halves returns the first and the second channel of each pair.
func (a ropeAttrs) halves(x op.View, pairs int) (first, second op.View) {
	if a.Interleaved {
		return x.Slice(-1, 0, pairs, 2), x.Slice(-1, 1, pairs, 2)
	}
	return x.Slice(-1, 0, pairs, 1), x.Slice(-1, pairs, pairs, 1)
}

func rotated(x, y, cos, sin op.Expr) (op.Expr, op.Expr) {
	return x.Mul(cos).Sub(y.Mul(sin)), y.Mul(cos).Add(x.Mul(sin))
}

// RoPEFrequencies returns the usual angles, in radians for each position, of the pairs among dim channels.
// It returns none for more than 2^20 channels, and [RoPE] then refuses the tables.
func RoPEFrequencies(dim int, base float64) []float64 {
	if dim > 1<<20 {
		return nil
	}
	frequencies := make([]float64, max(dim/2, 0))
	for i := range frequencies {
		frequencies[i] = math.Pow(base, -2*float64(i)/float64(dim))
	}
	return frequencies
}

// RoPETables returns the f32 tables for [RoPE], for the positions from 0 up to length. The angles are computed in f64.
func RoPETables(owner Owner, length int, frequencies []float64) (cos, sin *Tensor) {
	table := func(f func(float64) float64) *Tensor {
		return generate(owner, []int{length, len(frequencies)}, func(i int) float32 {
			return float32(f(float64(i/len(frequencies)) * frequencies[i%len(frequencies)]))
		})
	}
	return table(math.Cos), table(math.Sin)
}
