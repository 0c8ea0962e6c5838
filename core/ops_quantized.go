package core

import (
	"fmt"
	"slices"

	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/core/quant"
)

// A Weight is a matrix for [Linear] and [Embedding]: a [*Tensor] or a [*Quantized].
type Weight interface {
	// Shape counts elements, however they are packed.
	Shape() []int
	Free()

	linear(x, bias *Tensor, activation Activation) *Tensor
	rows(indices *Tensor, t DType) *Tensor
}

// orMissing turns a nil weight into one that operators report.
func orMissing(w Weight) Weight {
	if w == nil {
		return (*Tensor)(nil)
	}
	return w
}

// Embedding returns the rows of table at indices, in the float dtype t. Of a quantized table it decodes only those rows.
func Embedding(table Weight, indices *Tensor, t DType) *Tensor {
	return orMissing(table).rows(indices, t)
}

func (t *Tensor) linear(x, bias *Tensor, activation Activation) *Tensor {
	if activation == "" {
		return linearOperator.call(x, t, bias)
	}
	return linearOperator.with(linearAttrs{Activation: activation}).call(x, t, bias)
}

func (t *Tensor) rows(indices *Tensor, to DType) *Tensor {
	rows := Gather(t, indices, 0)
	if t.DType() == to {
		return rows
	}
	defer rows.Free()
	return Cast(rows, to)
}

// A Quantized is a tensor whose rows are packed in one of the formats of package quant.
// [Quantize] makes one, and so does filling in the fields with bytes from a file.
type Quantized struct {
	Format quant.Format
	// Blocks is u8, [rows..., bytes].
	Blocks *Tensor
	// Scales is f32, [rows...], in the formats that are [quant.Format.Scaled]. In the others it is nil.
	Scales *Tensor
}

// Shape returns the length of each axis, in elements.
func (q *Quantized) Shape() []int {
	parts := q.parts()
	shape := parts.Blocks.Shape()
	if last := len(shape) - 1; last >= 0 && parts.Format.Valid() {
		shape[last] = shape[last] / parts.Format.BlockBytes() * parts.Format.BlockLength()
	}
	return shape
}

// Free frees the blocks and the scales.
func (q *Quantized) Free() {
	q.parts().Blocks.Free()
	q.parts().Scales.Free()
}

func (q *Quantized) parts() Quantized {
	if q == nil {
		return Quantized{}
	}
	return *q
}

func (q *Quantized) linear(x, bias *Tensor, activation Activation) *Tensor {
	w := q.parts()
	return packedLayerOperator.with(packedLayerAttrs{w.Format, activation}).call(x, w.Blocks, w.Scales, bias)
}

func (q *Quantized) rows(indices *Tensor, t DType) *Tensor {
	w := q.parts()
	return packedRowsOperator.with(decodeAttrs{w.Format, t}).call(w.Blocks, w.Scales, indices)
}

// Quantize packs the rows of x, whose length must be a multiple of the format's block length.
// It rounds to the nearest code, as llama.cpp and the formats' specifications do. A failure is in the result's Blocks.
func Quantize(x *Tensor, format quant.Format) *Quantized {
	results := quantizeOperator.with(formatAttrs{format}).Apply(x)
	q := &Quantized{Format: format, Blocks: results[0]}
	if format.Scaled() {
		q.Scales = results[1]
	}
	return q
}

type formatAttrs struct {
	Format quant.Format `json:"format"`
}

var quantizeOperator = define(definition[formatAttrs]{
	name: "quantize", inputs: "x", types: dtype.Floats,
	outputs: func(a formatAttrs) int {
		if a.Format.Scaled() {
			return 2
		}
		return 1
	},
	lower: func(b *op.Builder, in []op.View, a formatAttrs) []op.View {
		x, f := in[0], a.Format
		b.Require(f.Valid(), ErrArgument, "%v is not a quantized format", f)
		b.Require(f.Writable(), ErrUnsupported, "%v can be read, but not made", f)
		requireRank(b, "x", x, 1)
		b.Require(x.Length(-1)%f.BlockLength() == 0, ErrShape, "a row is not whole %v blocks of %d", f, f.BlockLength())
		rows := x.Shape[:x.Rank()-1]
		blocks, scales := f.Encode(b, asMatrix(b, x))
		results := one(b.Reshape(blocks, withLength(x.Shape, len(rows), blocks.Shape[1])...))
		if f.Scaled() {
			results = append(results, b.Reshape(scales, rows...))
		}
		return results
	},
})

// asMatrix merges all axes but the last.
func asMatrix(b *op.Builder, x op.View) op.View {
	return b.Reshape(x, op.Elements(x.Shape[:x.Rank()-1]), x.Length(-1))
}

// Dequantize returns the values of q in the float dtype t.
func Dequantize(q *Quantized, t DType) *Tensor {
	w := q.parts()
	return dequantizeOperator.with(decodeAttrs{w.Format, t}).call(w.Blocks, w.Scales)
}

type decodeAttrs struct {
	Format quant.Format `json:"format"`
	To     DType        `json:"to"`
}

var dequantizeOperator = define(definition[decodeAttrs]{
	name: "dequantize", inputs: "blocks scales?", types: dtype.SetOf(U8), defaults: decodeAttrs{To: F32},
	lower: func(b *op.Builder, in []op.View, a decodeAttrs) []op.View {
		return one(newPacked(b, a.Format, in[0], in[1]).decode(b, a.To))
	},
	samples: func(s sampler) (samples []op.Sample) {
		for _, f := range quant.Formats() {
			samples = append(samples, sample(fmt.Sprintf(`"format": "%v"`, f), s.packed(f, s.rows)...))
		}
		return samples
	},
})

var packedRowsOperator = define(definition[decodeAttrs]{
	name: "quantized_gather", inputs: "blocks scales? indices", types: dtype.SetOf(U8),
	lower: func(b *op.Builder, in []op.View, a decodeAttrs) []op.View {
		p := newPacked(b, a.Format, in[0], in[1])
		requireRank(b, "the table", p.blocks, 2)
		if p.blocks = gather(b, p.blocks, in[2], 0); p.scales.Present() {
			p.scales = gather(b, p.scales, in[2], 0)
		}
		return one(p.decode(b, a.To))
	},
})

// packed is a [Quantized] in a plan.
type packed struct {
	format         quant.Format
	blocks, scales op.View
}

func newPacked(b *op.Builder, f quant.Format, blocks, scales op.View) packed {
	b.Require(f.Valid(), ErrArgument, "%v is not a quantized format", f)
	b.CheckDType("blocks", blocks, dtype.SetOf(U8))
	b.CheckDType("scales", scales, dtype.SetOf(F32))
	requireRank(b, "blocks", blocks, 1)
	b.Require(blocks.Length(-1)%f.BlockBytes() == 0, ErrShape, "a row is not whole %v blocks of %d bytes", f, f.BlockBytes())
	b.Require(scales.Present() || !f.Scaled(), ErrArgument, "%v needs scales", f)
	b.Require(!scales.Present() || f.Scaled(), ErrArgument, "%v takes no scales", f)
	b.Require(!scales.Present() || slices.Equal(scales.Shape, blocks.Shape[:blocks.Rank()-1]), ErrShape, "scales must have one element for each row")
	return packed{f, blocks, scales}
}

func (p packed) shape() []int {
	return withLength(p.blocks.Shape, p.blocks.Rank()-1, p.blocks.Length(-1)/p.format.BlockBytes()*p.format.BlockLength())
}

// element returns the f32 value, before its row's scale, in a loop whose last axes are those of the shape.
func (p packed) element(l *op.Loop) op.Expr {
	return p.format.Decode(p.blocks.InsertAxis(p.blocks.Rank()-1, 1, 0), l.Index(-1))
}

func (p packed) rowScaled(x op.Expr) op.Expr {
	if !p.scales.Present() {
		return x
	}
	return x.Mul(x.Loop().Raw(withAxesAfter(p.scales, 1)).Cast(x.DType()))
}

func (p packed) decode(b *op.Builder, t DType) op.View {
	checkNewDType(b, t, dtype.Floats)
	l := b.Loop(p.shape())
	return l.Result(p.rowScaled(p.element(l)), t)
}

// packed returns the blocks and scales of a matrix. Bytes up to 60 make every kind of scale a moderate number.
func (s sampler) packed(f quant.Format, rows int) []op.SampleInput {
	inputs := []op.SampleInput{s.as(U8).tensor(rows, s.length/f.BlockLength()*f.BlockBytes()).Within(0, 60)}
	if f.Scaled() {
		inputs = append(inputs, s.as(F32).tensor(rows))
	}
	return inputs
}
