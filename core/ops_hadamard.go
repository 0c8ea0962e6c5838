package core

import (
	"math"
	"math/bits"
	"slices"

	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
)

// Hadamard returns the orthonormal Walsh-Hadamard transform of x over its last axis, whose length is a power of two.
func Hadamard(x *Tensor) *Tensor { return hadamardOperator.call(x) }

var hadamardOperator = define(definition[none]{
	name: "hadamard", inputs: "x", types: dtype.Reals,
	lower: func(b *op.Builder, in []op.View, _ none) []op.View {
		// The transform is a Kronecker product of small ones, each of which is a matrix product.
		const mostBits = 6
		requireRank(b, "x", in[0], 1)
		t, n := floatType(in[0].DType), in[0].Length(-1)
		b.Require(bits.OnesCount(uint(n)) == 1, ErrShape, "the length %d is not a power of two", n)
		x, total := inDType(b, in[0], t), in[0].Elements()
		for done := 1; done < n; {
			left := bits.TrailingZeros(uint(n / done))
			stages := (left + mostBits - 1) / mostBits
			size := 1 << ((left + stages - 1) / stages)
			p := product{a: signMatrix(b, x.DType, size), b: b.Reshape(x, total/(size*done), size, done), alpha: 1}
			if done == 1 {
				p.a, p.b = p.b.At(-1, 0), p.a
			}
			x, done = p.lower(b, t.Wide()), done*size
		}
		x = b.Reshape(x, slices.Clone(in[0].Shape)...)
		l := b.Loop(x.Shape)
		return one(l.Result(scaled(l.Load(x), 1/math.Sqrt(float64(n))), t))
	},
	samples: func(s sampler) []op.Sample {
		return []op.Sample{sample("", s.tensor(s.rows, 1<<bits.Len(uint(s.length/2))))}
	},
})

// signMatrix returns the Hadamard matrix of at most 256 rows: -1 where row & column has an odd number of bits.
func signMatrix(b *op.Builder, t DType, size int) op.View {
	l := b.Loop([]int{size, size})
	shared := l.Index(0).And(l.Index(1))
	for _, shift := range []int{4, 2, 1} {
		shared = shared.Xor(shared.Shr(shift))
	}
	return l.Result(shared.And(shared.Const(1)).Times(-2).Plus(1).Cast(t.Wide()), t)
}
