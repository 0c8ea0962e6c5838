package core

import (
	"fmt"

	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/core/quant"
)

type packedLayerAttrs struct {
	Format     quant.Format
	Activation Activation
}

// packedLayerOperator is [Linear] on a [Quantized]. It leaves a backend only the bare product to specialize.
var packedLayerOperator = define(definition[packedLayerAttrs]{
	name: "quantized_layer", inputs: "x blocks scales? bias?", types: dtype.Floats,
	lower: func(b *op.Builder, in []op.View, a packedLayerAttrs) []op.View {
		x, bias := in[0], in[3]
		requireRank(b, "x", x, 1)
		b.SameDType(x, bias)
		y := packedProductOperator.with(formatAttrs{a.Format}).attrs.lower(b, []op.View{asMatrix(b, x), in[1], in[2]})[0]
		y = b.Reshape(y, withLength(x.Shape, x.Rank()-1, y.Shape[1])...)
		if !bias.Present() && a.Activation == "" {
			return one(y)
		}
		l := b.Loop(y.Shape)
		sum := l.Load(y)
		if bias.Present() {
			sum = sum.Add(l.Load(bias))
		}
		if a.Activation != "" {
			sum = a.Activation.function(b)(sum)
		}
		return one(l.Result(sum, x.DType))
	},
})

var packedProductOperator = define(definition[formatAttrs]{
	name: "quantized_linear", inputs: "x blocks scales?", types: dtype.Floats,
	lower: func(b *op.Builder, in []op.View, a formatAttrs) []op.View {
		// Up to this many rows, decoding the weight again for each costs less than storing it.
		const mostDirectRows = 4
		x, weight := in[0], newPacked(b, a.Format, in[1], in[2])
		b.Require(x.Rank() == 2 && weight.blocks.Rank() == 2, ErrShape, "x must be [rows, in], and the weight [out, in]")
		b.Require(x.Shape[1] == weight.shape()[1], ErrShape, "the inner lengths %d and %d differ", x.Shape[1], weight.shape()[1])
		if x.Shape[0] <= mostDirectRows {
			return one(weight.dotProducts(b, x))
		}
		return one(weight.slabProducts(b, x))
	},
	samples: func(s sampler) (samples []op.Sample) {
		if !s.dtype.In(dtype.SetOf(F32, BF16)) {
			return nil // arbitrary blocks decode to more than the narrower floats hold
		}
		for i, f := range quant.Formats() {
			x := s.tensor(min(s.rows, []int{1, 3, 9}[i%3]), s.length/f.BlockLength()*f.BlockLength())
			samples = append(samples, sample(fmt.Sprintf(`"format": "%v"`, f), append([]op.SampleInput{x}, s.packed(f, s.columns())...)...))
		}
		return samples
	},
})

func (p packed) dotProducts(b *op.Builder, x op.View) op.View {
	l := b.Rows([]int{x.Shape[0], p.blocks.Shape[0], x.Shape[1]}, -1)
	v := l.Load(x.InsertAxis(1, 1, 0))
	return l.RowResult(p.rowScaled(v.Mul(p.element(l).Cast(v.DType())).ReduceSum()), x.DType).At(-1, 0)
}

// slabProducts decodes a slab of the weight at a time, so that it needs little memory.
func (p packed) slabProducts(b *op.Builder, x op.View) op.View {
	const slabElements = 1 << 24
	if x.DType.Size() == 1 { // weights in 8 bits would be too coarse
		return b.Convert(p.slabProducts(b, b.Convert(x, F32)), x.DType)
	}
	total, step := p.blocks.Shape[0], max(slabElements/max(x.Shape[1], 1), 1)
	out := b.New(x.DType, x.Shape[0], total)
	for start := 0; start < total; start += step {
		slab, rows := p, min(step, total-start)
		if slab.blocks = p.blocks.Slice(0, start, rows, 1); p.scales.Present() {
			slab.scales = p.scales.Slice(0, start, rows, 1)
		}
		b.MatMul(op.MatMul{A: x, B: slab.decode(b, x.DType).T(), Out: out.Slice(1, start, rows, 1), Alpha: 1})
	}
	return out
}
