package core

import (
	"iter"
	"slices"

	"github.com/tenon/tenon/core/op"
)

// A slide is the way that a window moves along one spatial axis: at output i, tap k
// is on element i*stride + k*dilation - before. Elements out of range are padding.
type slide struct {
	taps, stride, dilation int
	before, outputs        int
}

// A window slides over the last axes of a tensor.
type window []slide

// perAxis checks a list with an entry for each spatial axis, and fills in an absent one.
func perAxis(b *op.Builder, name string, list []int, axes, least int) []int {
	if len(list) == 0 {
		return slices.Repeat([]int{least}, axes)
	}
	b.Require(len(list) == axes, ErrArgument, "%s is %v, but there are %d spatial axes", name, list, axes)
	b.Require(slices.Min(list) >= least && slices.Max(list) < 1<<24, ErrArgument, "%s is %v, but must be from %d up to 2^24", name, list, least)
	return list
}

// newWindow checks a geometry, and leaves the number of outputs to be set.
func newWindow(b *op.Builder, kernel, stride, padding, dilation []int) window {
	axes := len(kernel)
	b.Require(axes >= 1 && axes <= 3, ErrShape, "there are %d spatial axes, but must be 1 to 3", axes)
	b.Require(slices.Min(kernel) >= 1 && slices.Max(kernel) < 1<<32, ErrShape, "the kernel is %v, but must be from 1 up to 2^32", kernel)
	stride, dilation = perAxis(b, "the stride", stride, axes, 1), perAxis(b, "the dilation", dilation, axes, 1)
	padding = perAxis(b, "the padding", padding, axes, 0)
	w := make(window, axes)
	for i := range w {
		w[i] = slide{taps: kernel[i], stride: stride[i], dilation: dilation[i], before: padding[i]}
	}
	return w
}

func (s slide) span() int { return (s.taps-1)*s.dilation + 1 }

// over returns the window with as many outputs as fit in x, padded on both sides.
func (w window) over(b *op.Builder, x op.View) window {
	w = slices.Clone(w)
	for i, s := range w {
		length := x.Length(i - len(w))
		b.Require(s.span() <= length+2*s.before, ErrShape,
			"a kernel that spans %d is larger than its input of %d with a padding of %d", s.span(), length, s.before)
		w[i].outputs = (length+2*s.before-s.span())/s.stride + 1
	}
	return w
}

func (w window) outputs() (shape []int) {
	for _, s := range w {
		shape = append(shape, s.outputs)
	}
	return shape
}

func (w window) taps() (shape []int) {
	for _, s := range w {
		shape = append(shape, s.taps)
	}
	return shape
}

// unfold returns the view [..., taps..., outputs...] of x, which it copies if it needs padding.
func (w window) unfold(b *op.Builder, x op.View, padding op.Scalar) op.View {
	if widths := w.widths(x, padding); slices.Max(widths.Before) > 0 || slices.Max(widths.After) > 0 {
		x = pad(b, x, widths)
	}
	return w.slid(x)
}

// unfoldChannelsLast is unfold of a copy, padded with zeros, in which the axis before the spatial ones is the last in memory.
func (w window) unfoldChannelsLast(b *op.Builder, x op.View) op.View {
	channels, widths := x.Rank()-len(w)-1, w.widths(x, op.Scalar{})
	widths.Before, widths.After = append(widths.Before[1:], 0), append(widths.After[1:], 0)
	return w.slid(pad(b, x.MoveAxis(channels, -1), widths).MoveAxis(-1, channels))
}

// widths returns the padding that puts an element under every tap.
func (w window) widths(x op.View, padding op.Scalar) padAttrs {
	first := x.Rank() - len(w)
	widths := padAttrs{Before: make([]int, x.Rank()), After: make([]int, x.Rank()), Value: padding}
	for i, s := range w {
		widths.Before[first+i] = max(s.before, 0)
		widths.After[first+i] = max((s.outputs-1)*s.stride+s.span()-s.before-x.Shape[first+i], 0)
	}
	return widths
}

// slid returns the windows of an x that is already padded.
func (w window) slid(x op.View) op.View {
	first := x.Rank() - len(w)
	for i, s := range w {
		axis := i - len(w)
		x = x.Slice(axis, max(-s.before, 0), s.outputs, s.stride).InsertAxis(first+i, s.taps, s.dilation*x.Stride(axis))
	}
	return x
}

// A patch is a block of outputs whose windows have the same taps on elements, and the rest on padding.
type patch struct {
	out op.View
	// inputs has the elements under each such tap, and taps its row-major number.
	inputs []op.View
	taps   []int
}

// patches yields the whole of out as patches of x, so that a small window needs no padded copy.
func (w window) patches(out, x op.View) iter.Seq[patch] {
	return func(yield func(patch) bool) { w.split(patch{out, one(x), []int{0}}, x, yield) }
}

func (w window) split(p patch, x op.View, yield func(patch) bool) bool {
	if len(w) == 0 {
		return yield(p)
	}
	s, axis := w[0], -len(w)
	for along := range s.stretches(x.Length(axis)) {
		part := patch{out: p.out.Slice(axis, along.start, along.count, 1)}
		for n, input := range p.inputs {
			for _, k := range along.taps {
				part.inputs = append(part.inputs, s.under(input, axis, along, k))
				part.taps = append(part.taps, p.taps[n]*s.taps+k)
			}
		}
		if !w[1:].split(part, x, yield) {
			return false
		}
	}
	return true
}

// A stretch is some outputs along one axis, which have these taps on elements and the rest on padding.
type stretch struct {
	start, count int
	taps         []int
}

// stretches yields all the outputs, over an input of some length.
func (s slide) stretches(length int) iter.Seq[stretch] {
	// Tap k is on an element from one output up to another.
	reach := func(k int) (from, to int) {
		offset := k*s.dilation - s.before
		return min(ceilDiv(max(-offset, 0), s.stride), s.outputs), min(ceilDiv(max(length-offset, 0), s.stride), s.outputs)
	}
	edges := []int{0, s.outputs}
	for k := range s.taps {
		from, to := reach(k)
		edges = append(edges, from, to)
	}
	slices.Sort(edges)
	edges = slices.Compact(edges)
	return func(yield func(stretch) bool) {
		for i, start := range edges[:len(edges)-1] {
			part := stretch{start: start, count: edges[i+1] - start}
			for k := range s.taps {
				if from, to := reach(k); from <= start && start < to {
					part.taps = append(part.taps, k)
				}
			}
			if !yield(part) {
				return
			}
		}
	}
}

// under returns the elements of x that one tap is on, over a stretch.
func (s slide) under(x op.View, axis int, along stretch, tap int) op.View {
	return x.Slice(axis, along.start*s.stride+tap*s.dilation-s.before, along.count, s.stride)
}

// mostUnrolledTaps is how many taps can each be an operand of one map, beside a weight, a bias and the output.
const mostUnrolledTaps = op.MaxOperands - 3

func (w window) unrolls() bool {
	return op.CheckShape(w.taps()) == nil && op.Elements(w.taps()) <= mostUnrolledTaps
}

// mostGatheredTaps keeps a map that gathers each tap within its limit on nodes.
const mostGatheredTaps = 81

// gatherTaps returns the element under each tap, in a loop over the outputs. One operand serves all of them:
// the memory from each window's first element, at a place that is the same for all windows.
func (w window) gatherTaps(l *op.Loop, x op.View) []op.Expr {
	x = asDense(l.Builder(), x)
	windows, first := w.unfold(l.Builder(), x, op.Scalar{}), x.Rank()-len(w)
	places, span := []op.Expr{l.Const(0, I64)}, 1
	for _, s := range w {
		stride := windows.Strides[first]
		step := l.Param(op.ScalarOf(stride), I64)
		var next []op.Expr
		for _, place := range places {
			for tap := range s.taps {
				next = append(next, place.Add(step.Times(float64(tap))))
			}
		}
		places, span, windows = next, span+(s.taps-1)*stride, windows.At(first, 0)
	}
	for tap, place := range places {
		places[tap] = l.Gather(windows.InsertAxis(windows.Rank(), span, 1), place)
	}
	return places
}

// worthMasking reports whether [window.maskedTaps] suits a window, and costs less than a step for each patch or a padded copy.
func (w window) worthMasking(x op.View) bool {
	const mostTaps, mostPlaces, largeInput = 32, 1 << 24, 1 << 22
	if w.unrolls() && x.Elements() > largeInput {
		return false
	}
	return slices.ContainsFunc(w, func(s slide) bool { return s.before > 0 }) &&
		op.CheckShape(w.taps()) == nil && op.Elements(w.taps()) <= mostTaps && op.Elements(x.Shape[x.Rank()-len(w):]) <= mostPlaces
}

// maskedTaps returns the element of a dense x under each tap, or else the padding, in a loop over the outputs.
func (w window) maskedTaps(l *op.Loop, x op.View, padding op.Scalar) []op.Expr {
	type tap struct{ place, inside op.Expr }
	first, taps := x.Rank()-len(w), []tap{{l.Const(0, I32), l.Const(1, Bool)}}
	for i, s := range w {
		start := l.Count(-s.before, withLength(make([]int, x.Rank()), first+i, s.stride)).Cast(I32)
		length := l.Param(op.ScalarOf(x.Shape[first+i]), I32)
		var next []tap
		for _, outer := range taps {
			for k := range s.taps {
				at := start.Plus(float64(k * s.dilation))
				next = append(next, tap{outer.place.Mul(length).Add(at), outer.inside.And(at.Cast(U32).Lt(length.Cast(U32)))})
			}
		}
		taps = next
	}
	shape := slices.Concat(x.Shape[:first], slices.Repeat([]int{1}, len(w)), []int{op.Elements(x.Shape[first:])})
	images, outside := l.Builder().Reshape(x, shape...), l.Element(padding, x.DType).Widen()
	var elements []op.Expr
	for _, t := range taps {
		elements = append(elements, t.inside.Select(l.Gather(images, t.place).Widen(), outside))
	}
	return elements
}

func ceilDiv(n, d int) int { return (n + d - 1) / d }

// Unfold returns the view of windows of an axis, each of size elements and step after the last.
// That axis counts the windows, and a new last one runs along each.
func Unfold(x *Tensor, axis, size, step int) *Tensor {
	return unfoldOperator.with(unfoldAttrs{axis, size, step}).call(x)
}

type unfoldAttrs struct{ Axis, Size, Step int }

var unfoldOperator = viewing("unfold", unfoldAttrs{}, func(b *op.Builder, x op.View, a unfoldAttrs) op.View {
	axis := b.Axis(a.Axis, x.Rank())
	b.Require(a.Step > 0, ErrArgument, "the step %d is not positive", a.Step)
	b.Require(a.Size >= 0 && a.Size <= x.Shape[axis], ErrShape, "a window of %d does not fit in a length of %d", a.Size, x.Shape[axis])
	count := (x.Shape[axis]-a.Size)/a.Step + 1
	return x.Slice(axis, 0, count, min(a.Step, x.Shape[axis])).InsertAxis(x.Rank(), a.Size, x.Strides[axis])
}, nil)
