package core

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
)

// ConvTranspose is the transpose of [Conv], with weight [in, out/groups, kernel...].
// Its padding crops the output, so a weight multiplies nothing but elements of x.
func ConvTranspose(x, weight, bias *Tensor, geometry Convolution) *Tensor {
	geometry.Groups = cmp.Or(geometry.Groups, 1)
	return convTransposeOperator.with(geometry).call(x, weight, bias)
}

var convTransposeOperator = define(definition[Convolution]{
	name: "conv_transpose", inputs: "x weight bias?", types: dtype.Floats, defaults: Convolution{Groups: 1},
	lower: func(b *op.Builder, in []op.View, g Convolution) []op.View {
		x, weight := in[0], in[1]
		w := g.window(b, x, weight)
		b.Require(weight.Shape[0] == x.Shape[1], ErrShape, "weight takes %d channels, but x has %d", weight.Shape[0], x.Shape[1])
		shape := []int{x.Shape[0], repeatedLength(b, weight.Shape[1], g.Groups)}
		for i, s := range w {
			length := x.Shape[2+i]
			shape = append(shape, repeatedLength(b, length, s.stride)-s.stride+s.span()-2*s.before)
			b.Require(length > 0 && shape[2+i] > 0, ErrShape,
				"an input of %d, a kernel that spans %d and a padding of %d leave no output", length, s.span(), s.before)
		}
		out := b.New(x.DType, shape...)
		g.grouped(b, out, x, g.split(weight, 0).MoveAxis(1, 2), in[2]).lowerTransposed(b, w)
		return one(out)
	},
	samples: func(s sampler) []op.Sample {
		if s.rows*s.length == 0 {
			return nil
		}
		channels := min(s.rows, 32)
		x := s.images(channels)
		return []op.Sample{
			sample(`"stride": [2, 3], "padding": [1, 0]`, s.image(s.rows), s.tensor(s.rows, 5, 4, 2), s.tensor(5)),
			sample(fmt.Sprintf(`"stride": [2, 1], "padding": [1, 1], "dilation": [1, 2], "groups": %d`, channels), x, s.tensor(channels, 1, 3, 2)),
		}
	},
})

// lowerTransposed finds what each tap makes of each element, and then adds up those that land on each output.
func (c convolution) lowerTransposed(b *op.Builder, w window) {
	if c.out.Elements() == 0 {
		return
	}
	pairs := slices.Concat(c.out.Shape[:3], w.taps(), c.x.Shape[3:])
	b.CheckShape(pairs)
	if c.depthwise() {
		x, weight := asDense(b, c.x), withAxesAfter(asDense(b, c.weight).At(2, 0), len(w))
		for range w {
			x = x.InsertAxis(3, 1, 0)
		}
		c.fold(b, c.out, w, b.Broadcast(x, pairs), b.Broadcast(weight, pairs))
		return
	}
	groups, channels := c.x.Shape[1], c.x.Shape[2]
	filters := b.Reshape(c.weight.MoveAxis(2, 1), groups, channels, op.Elements(pairs[2:3+len(w)])).T()
	// Neighbouring bands multiply some of the same elements, which should be a small part of each.
	const leastSpans = 4
	s := w[0]
	for outputs := range c.bands(max(c.rowsThatFit(op.Elements(pairs)*c.x.DType.Wide().Size()), leastSpans*s.span())) {
		inputs, moved, last := outputs, slices.Clone(w), c.x.Shape[3]-1
		inputs.row = min(max(outputs.row+s.before-s.span()+1, 0)/s.stride, last)
		inputs.rows = min((outputs.row+outputs.rows-1+s.before)/s.stride, last) + 1 - inputs.row
		moved[0].before += outputs.row - inputs.row*s.stride
		products := pointwise(b, filters, inputs.of(c.x, w))
		c.fold(b, outputs.of(c.out, w), moved, b.Reshape(products, slices.Concat(products.Shape[:2], pairs[2:3+len(w)], products.Shape[3:])...))
	}
}

// pointwise multiplies the channels at each place of x by filters [groups, out, in], and leaves the sums wide.
func pointwise(b *op.Builder, filters, x op.View) op.View {
	shape, batchAxis := withLength(x.Shape, 2, filters.Shape[1]), 0
	if smallImages(x) {
		shape, batchAxis = slices.Concat(shape[1:3], shape[:1], shape[3:]), 2
	}
	out := b.New(x.DType.Wide(), shape...).MoveAxis(batchAxis, 0)
	convolution{}.multiply(b, out, filters, x)
	return out
}

// fold sets each output to its bias, plus a term for each pair of a tap and an element that lands on it.
// That is the product of factors [batch, groups, out, taps..., elements...], which have no negative stride.
func (c convolution) fold(b *op.Builder, out op.View, w window, factors ...op.View) {
	if !b.OnCPU || slices.ContainsFunc(w, func(s slide) bool { return ceilDiv(s.taps, s.period())*len(factors) > mostUnrolledTaps }) {
		c.foldByGathers(b, out, w, factors...)
		return
	}
	for i, s := range w[:len(w)-1] {
		shape := slices.Delete(slices.Clone(factors[0].Shape), 3, 4)
		shape[len(shape)-len(w)+i] = out.Shape[3+i]
		sums := b.New(out.DType.Wide(), shape...)
		convolution{}.foldAxis(b, sums, i-len(w), s, factors)
		factors = one(sums)
	}
	c.foldAxis(b, out, -1, w[len(w)-1], factors)
}

// foldAxis folds the first axis of the factors' taps into an axis that counts from the end. Outputs that are
// a stride apart are under the same taps, which slide over the elements one at a time, in reverse.
func (c convolution) foldAxis(b *op.Builder, out op.View, axis int, s slide, factors []op.View) {
	period := s.period()
	if s.stride > min(s.taps, period) {
		c.writeSum(b.Loop(out.Shape), out, nil) // some outputs are under no tap
	}
	for first := range min(period, s.taps) {
		place := first*s.dilation - s.before // of the output that this tap puts the first element on
		phase := (place%s.stride + s.stride) % s.stride
		plain := slide{taps: ceilDiv(s.taps-first, period), stride: 1, dilation: s.dilation * period / s.stride}
		plain.before = (place-phase)/s.stride + plain.span() - 1
		plain.outputs = ceilDiv(max(out.Length(axis)-phase, 0), s.stride)
		outputs := out.Slice(axis, phase, plain.outputs, s.stride)
		for part := range plain.stretches(factors[0].Length(axis)) {
			target := outputs.Slice(axis, part.start, part.count, 1)
			l := b.Loop(target.Shape)
			var terms []op.Expr
			for _, k := range part.taps {
				var values []op.Expr
				for _, v := range factors {
					values = append(values, l.Load(plain.under(v.At(3, first+(plain.taps-1-k)*period), axis, part, k)))
				}
				terms = append(terms, combined(values, op.Expr.Mul))
			}
			c.writeSum(l, target, terms)
		}
	}
}

// period returns how far apart the taps of a transposed slide are that land on one output.
func (s slide) period() int { return s.stride / gcd(s.stride, s.dilation) }

func gcd(a, b int) int {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}
