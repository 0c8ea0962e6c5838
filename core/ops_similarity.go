package core

import (
	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
)

// CosineSimilarity returns the cosine between each row of a [m, d] and each of b [n, d], as [m, n]. A zero row gives 0.
func CosineSimilarity(a, b *Tensor) *Tensor { return cosineOperator.call(a, b) }

var cosineOperator = define(definition[none]{
	name: "cosine_similarity", inputs: "a b", types: dtype.Floats,
	lower: func(b *op.Builder, in []op.View, _ none) []op.View {
		t := in[0].DType
		b.SameDType(in...)
		// Rows are scaled by a power of two, which is exact, so that no product overflows.
		prepare := func(x op.View) (rows, inverseNorms op.View) {
			requireRank(b, "each operand", x, 2)
			l := b.Rows(x.Shape, -1)
			v := l.Load(x)
			if rows = x; t.In(dtype.SetOf(BF16, F32, F64)) {
				peak, leastNormal := v.Abs().ReduceMax(), 0x1p-126
				if t == F64 {
					leastNormal = 0x1p-1022
				}
				v = v.Mul(peak.Max(v.Const(leastNormal)).Apply(op.Log2).Apply(op.Floor).Neg().Apply(op.Exp2))
				rows = b.New(t, x.Shape...)
				l.Store(rows, v)
				v = v.Cast(t).Widen()
			}
			norm := v.Square().ReduceSum().Sqrt()
			return rows, l.RowResult(norm.Is(0).Select(norm, norm.Reciprocal()), t.Wide())
		}
		left, leftScales := prepare(in[0])
		right, rightScales := prepare(in[1])
		dots := product{a: left, b: right.T(), alpha: 1}.lower(b, t.Wide())
		l := b.Loop(dots.Shape)
		return one(l.Result(l.Load(dots).Mul(l.Load(leftScales)).Mul(l.Load(rightScales.T())), t))
	},
	samples: func(s sampler) []op.Sample {
		return []op.Sample{sample("", s.matrix(), s.tensor(s.columns(), s.length))}
	},
})
