package core

import (
	"math"
	"slices"

	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
)

// Pooling is the geometry of [MaxPool] and [AvgPool]. Each list has an entry for each of the last 1 to 3 axes.
type Pooling struct {
	Kernel []int `json:"kernel"`
	// Stride is the kernel if it is nil.
	Stride []int `json:"stride"`
	// Padding is added on both sides, and is less than the kernel.
	Padding []int `json:"padding"`
}

// MaxPool returns the largest element of each window. Padding never wins.
func MaxPool(x *Tensor, pooling Pooling) *Tensor { return maxPoolOperator.with(pooling).call(x) }

// AvgPool returns the mean of each window. Padding counts as zeros.
func AvgPool(x *Tensor, pooling Pooling) *Tensor { return avgPoolOperator.with(pooling).call(x) }

var (
	maxPoolOperator = pool("max_pool", ordered, maxFold, op.Expr.Max, math.Inf(-1))
	avgPoolOperator = pool("avg_pool", ordered, meanFold, op.Expr.Add, 0)
)

// pool defines a fold over windows. Combine is its step, and identity what changes nothing in it.
func pool(name string, types dtype.Set, f fold, combine func(x, y op.Expr) op.Expr, identity float64) *typedOperator[Pooling] {
	lower := func(b *op.Builder, in []op.View, p Pooling) []op.View {
		x, t := in[0], in[0].DType
		w := p.window(b, x)
		first := x.Rank() - len(w)
		padding := op.ScalarOf(identity)
		if t.In(dtype.Integers) {
			padding = padding.Saturate(t)
		}
		masks := !b.OnCPU && w.worthMasking(x)
		if !masks && !w.unrolls() {
			taps := axesAttrs{Axes: []int{first, first + 1, first + 2}[:len(w)]}
			return f.lower(b, one(w.unfold(b, x, padding)), taps)
		}
		store := func(l *op.Loop, out op.View, elements []op.Expr) {
			for i, element := range elements {
				elements[i] = element.Cast(b.Compute(f.compute(t)))
			}
			total := combined(elements, combine)
			if f.finish != nil {
				total = f.finish(total, op.Elements(p.Kernel))
			}
			l.Store(out, total)
			l.End()
		}
		out := b.New(f.result(t), slices.Concat(x.Shape[:first], w.outputs())...)
		if masks {
			x = asDense(b, x)
			l := b.Loop(out.Shape)
			store(l, out, w.maskedTaps(l, x, padding))
			return one(out)
		}
		for patch := range w.patches(out, x) {
			l := b.Loop(patch.out.Shape)
			var elements []op.Expr
			for _, input := range patch.inputs {
				elements = append(elements, l.Load(input))
			}
			store(l, patch.out, elements)
		}
		return one(out)
	}
	return define(definition[Pooling]{name: name, inputs: "x", types: types, lower: lower, samples: poolSamples})
}

func (p Pooling) window(b *op.Builder, x op.View) window {
	requireRank(b, "x", x, len(p.Kernel))
	if len(p.Stride) == 0 {
		p.Stride = p.Kernel
	}
	w := newWindow(b, p.Kernel, p.Stride, p.Padding, nil)
	for i, s := range w {
		b.Require(s.before < s.taps, ErrArgument, "the padding %v must be less than the kernel %v", p.Padding, p.Kernel)
		b.Require(x.Length(i-len(w)) > 0, ErrShape, "a spatial axis is empty")
	}
	return w.over(b, x)
}

func poolSamples(s sampler) []op.Sample {
	if s.length < 5 {
		return nil
	}
	return each([]op.SampleInput{s.image(s.rows)},
		`"kernel": [3, 3], "stride": [2, 2], "padding": [1, 1]`, `"kernel": [2]`, `"kernel": [4, 5], "stride": [3, 2], "padding": [2, 2]`)
}

// image returns one image of some channels, each of about the sample's length.
func (s sampler) image(channels int) op.SampleInput {
	side := max(int(math.Sqrt(float64(s.length))), 1)
	return s.tensor(1, channels, side, s.length/side)
}
