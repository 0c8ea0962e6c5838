package core

import (
	"cmp"
	"fmt"
	"iter"
	"slices"

	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
)

// Convolution is the geometry of [Conv] and [ConvTranspose]. A list has an entry for each spatial axis.
// The zero value has strides and dilations of 1, no padding, and one group.
type Convolution struct {
	Stride   []int `json:"stride"`
	Padding  []int `json:"padding"`
	Dilation []int `json:"dilation"`
	// Groups splits the channels into that many convolutions.
	Groups int `json:"groups"`
}

// Conv convolves x [batch, in, spatial...] with weight [out, in/groups, kernel...], over 1 to 3 spatial axes.
// As in PyTorch, the kernel is not flipped. Bias is [out], or nil.
func Conv(x, weight, bias *Tensor, geometry Convolution) *Tensor {
	geometry.Groups = cmp.Or(geometry.Groups, 1)
	return convOperator.with(geometry).call(x, weight, bias)
}

var convOperator = define(definition[Convolution]{
	name: "conv", inputs: "x weight bias?", types: dtype.Floats, defaults: Convolution{Groups: 1},
	lower: func(b *op.Builder, in []op.View, g Convolution) []op.View {
		x, weight := in[0], in[1]
		w := g.window(b, x, weight).over(b, x)
		b.Require(weight.Shape[1] == x.Shape[1]/g.Groups, ErrShape,
			"weight takes %d channels, but each of %d groups has %d", weight.Shape[1], g.Groups, x.Shape[1]/g.Groups)
		out := b.New(x.DType, append([]int{x.Shape[0], weight.Shape[0]}, w.outputs()...)...)
		g.grouped(b, out, x, g.split(weight, 0), in[2]).lower(b, w)
		return one(out)
	},
	samples: func(s sampler) []op.Sample {
		if s.rows*s.length == 0 {
			return nil
		}
		channels := min(s.rows, 32)
		x := s.images(channels)
		return []op.Sample{
			sample(`"padding": [1, 1]`, x, s.tensor(24, channels, 3, 3), s.tensor(24)),
			sample(`"padding": [0, 1], "stride": [1, 2]`, s.tensor(ceilDiv(s.rows, 8), 8, x.Shape[2], x.Shape[3]), s.tensor(5, 8, 1, 3)),
			sample(`"stride": [2, 2]`, x, s.tensor(9, channels, 1, 1)),
			sample(fmt.Sprintf(`"padding": [1, 1], "groups": %d`, channels), x, s.tensor(channels, 1, 3, 3), s.tensor(channels)),
			sample(fmt.Sprintf(`"padding": [2, 2], "groups": %d`, channels), x, s.tensor(channels, 1, 5, 5)),
			sample(`"stride": [2], "padding": [3], "dilation": [2], "groups": 2`, s.tensor(ceilDiv(s.rows, 4), 4, s.length), s.tensor(6, 2, 4)),
		}
	},
})

// images returns a batch of them, with about as many channels in all as the sample has rows.
func (s sampler) images(channels int) op.SampleInput {
	x := s.image(channels)
	x.Shape[0] = s.rows / channels
	return x
}

// window checks what the two operators have in common.
func (g Convolution) window(b *op.Builder, x, weight op.View) window {
	b.SameDType(x, weight)
	requireRank(b, "x", x, 3)
	b.Require(weight.Rank() == x.Rank(), ErrShape, "x and weight differ in rank")
	b.Require(g.Groups > 0 && g.Groups <= op.MaxElements, ErrArgument, "there cannot be %d groups", g.Groups)
	b.Require(x.Shape[1]%g.Groups == 0 && weight.Shape[0]%g.Groups == 0, ErrShape,
		"%d groups do not divide %d and %d channels", g.Groups, x.Shape[1], weight.Shape[0])
	return newWindow(b, weight.Shape[2:], g.Stride, g.Padding, g.Dilation)
}

// split returns v with an axis of channels split into groups.
func (g Convolution) split(v op.View, axis int) op.View {
	return v.SplitAxis(axis, g.Groups, v.Shape[axis]/g.Groups)
}

func (g Convolution) grouped(b *op.Builder, out, x, weight, bias op.View) convolution {
	c := convolution{out: g.split(out, 1), x: g.split(x, 1), weight: weight}
	if bias.Present() {
		b.SameDType(x, bias)
		b.Require(slices.Equal(bias.Shape, out.Shape[1:2]), ErrShape, "bias must be [%d]", out.Shape[1])
		c.bias = g.split(bias, 0)
	}
	return c
}

// A convolution has out and x as [batch, groups, channels, spatial...], weight as
// [groups, out, in, kernel...], and bias, if it is present, as [groups, out].
type convolution struct {
	out, x, weight, bias op.View
	channelsLast         bool
}

func (c convolution) depthwise() bool { return c.x.Shape[2] == 1 && c.x.Shape[1] > 1 }

func (c convolution) lower(b *op.Builder, w window) {
	switch {
	case c.out.Elements() == 0:
	case c.depthwise() && op.Elements(w.taps()) <= mostGatheredTaps:
		c.lowerDepthwise(b, w)
	default:
		c.lowerAsProducts(b, w)
	}
}

// lowerDepthwise multiplies and adds taps directly, since a product would have nothing to reuse.
func (c convolution) lowerDepthwise(b *op.Builder, w window) {
	filters := b.Reshape(c.weight, slices.Concat(c.weight.Shape[:2], slices.Repeat([]int{1}, len(w)), []int{op.Elements(w.taps())})...)
	weighted := func(x op.Expr, tap int) op.Expr {
		return x.Widen().Mul(x.Loop().Gather(filters, x.Loop().Const(float64(tap), I32)).Widen())
	}
	if !w.unrolls() {
		l := b.Loop(c.out.Shape)
		terms := w.gatherTaps(l, c.x)
		for tap, x := range terms {
			terms[tap] = weighted(x, tap)
		}
		c.writeSum(l, c.out, terms)
		return
	}
	for patch := range w.patches(c.out, c.x) {
		l := b.Loop(patch.out.Shape)
		// A tap on padding still has a term, since zero times a weight that is not finite is NaN.
		terms := slices.Repeat([]op.Expr{l.Const(0, c.x.DType.Wide())}, op.Elements(w.taps()))
		for i, input := range patch.inputs {
			terms[patch.taps[i]] = l.Raw(input)
		}
		for tap, x := range terms {
			terms[tap] = weighted(x, tap)
		}
		c.writeSum(l, patch.out, terms)
	}
}

// writeSum ends a loop that sets out to the bias plus some terms.
func (c convolution) writeSum(l *op.Loop, out op.View, terms []op.Expr) {
	sum := l.Const(0, out.DType).Widen()
	if c.bias.Present() {
		sum = l.Load(withAxesAfter(c.bias, out.Rank()-3))
	}
	for _, term := range terms {
		sum = sum.Add(term)
	}
	l.Store(out, sum)
	l.End()
}

const (
	// columnBytes bounds the copy of windows that one product reads, so that it can stay in a cache.
	columnBytes = 32 << 20
	// Past this many products the copies grow instead, which keeps a plan small.
	mostProducts = 256
)

// lowerAsProducts copies windows to the columns of matrices, a few images or rows at a time.
func (c convolution) lowerAsProducts(b *op.Builder, w window) {
	batch, groups, rows := c.out.Shape[0], c.out.Shape[1], c.out.Shape[3]
	depth := op.Elements(c.weight.Shape[2:])
	b.CheckShape(append([]int{batch, groups, depth}, w.outputs()...))
	// With many channels, windows are copied in long aligned runs if the channels are last.
	const alignedChannels = 8
	var windows op.View
	if channels := c.x.Shape[2]; depth > channels && channels%alignedChannels == 0 {
		c.channelsLast, c.weight = true, c.weight.MoveAxis(2, -1)
		windows = w.unfoldChannelsLast(b, c.x).MoveAxis(2, 2+len(w))
	} else {
		windows = w.unfold(b, c.x, op.Scalar{})
	}
	filters := b.Reshape(c.weight, groups, c.out.Shape[2], depth)

	rowsAtOnce := c.rowsThatFit(windows.Elements() * c.x.DType.Size())
	if _, free := windows.Reshape([]int{batch, groups, depth, op.Elements(w.outputs())}); free {
		rowsAtOnce = batch * rows
	}
	for band := range c.bands(rowsAtOnce) {
		c.multiply(b, band.of(c.out, w), filters, band.of(windows, w))
	}
}

// rowsThatFit returns how many rows of outputs one product takes, given the bytes in the columns of all.
func (c convolution) rowsThatFit(bytes int) int {
	rows := c.out.Shape[0] * c.out.Shape[3]
	return max(columnBytes/max(bytes/rows, 1), ceilDiv(rows, mostProducts))
}

// A band is some images, and some places of their first spatial axis.
type band struct{ image, images, row, rows int }

func (p band) of(v op.View, w window) op.View {
	return v.Slice(0, p.image, p.images, 1).Slice(-len(w), p.row, p.rows, 1)
}

// bands yields the whole output as bands of at most so many rows in all.
func (c convolution) bands(rowsAtOnce int) iter.Seq[band] {
	batch, rows := c.out.Shape[0], c.out.Shape[3]
	imagesAtOnce, rowsAtOnce := evenPart(batch, max(rowsAtOnce/rows, 1)), evenPart(rows, rowsAtOnce)
	return func(yield func(band) bool) {
		for image := 0; image < batch; image += imagesAtOnce {
			for row := 0; row < rows; row += rowsAtOnce {
				if !yield(band{image, min(imagesAtOnce, batch-image), row, min(rowsAtOnce, rows-row)}) {
					return
				}
			}
		}
	}
}

// evenPart returns the length of each of the fewest equal parts of total that are at most limit.
func evenPart(total, limit int) int { return ceilDiv(total, ceilDiv(total, limit)) }

// smallImages reports whether those of v [batch, groups, channels, spatial...] should lie
// side by side in one product, which reads the filters once and has longer rows.
func smallImages(v op.View) bool { return v.Shape[0] > 1 && op.Elements(v.Shape[3:]) < 256 }

// multiply sets out to the product of filters [groups, out, depth] and each image's windows.
func (c convolution) multiply(b *op.Builder, out, filters, windows op.View) {
	spatial := out.Rank() - 3
	shape := append(slices.Clone(out.Shape[:3]), op.Elements(out.Shape[3:]))
	if smallImages(out) {
		sideBySide := func(v op.View) op.View { return v.MoveAxis(0, -1-spatial).InsertAxis(0, 1, 0) }
		out, windows = sideBySide(out), sideBySide(windows)
		shape[0], shape[3] = 1, shape[0]*shape[3]
	}
	m := op.MatMul{A: filters, Alpha: 1, Beta: 1}
	if c.channelsLast {
		for range 1 + spatial {
			windows = windows.MoveAxis(2, -1)
		}
		m.B = b.Reshape(windows, shape[0], shape[1], shape[3], filters.Length(-1)).T()
	} else {
		m.B = b.Reshape(windows, withLength(shape, 2, filters.Length(-1))...)
	}
	if c.bias.Present() {
		m.C = withAxesAfter(c.bias, 1)
	}
	var direct bool
	if m.Out, direct = out.Reshape(shape); !direct || m.Out.Stride(-1) != 1 {
		m.Out, direct = b.New(out.DType, shape...), false
	}
	b.MatMul(m)
	if !direct {
		b.Copy(out, b.Reshape(m.Out, out.Shape...))
	}
}
