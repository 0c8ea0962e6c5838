package core

import (
	"math"

	"github.com/tenon/tenon/core/op"
)

// foldByGathers is a fold in one map, in which each output works out where its terms lie.
func (c convolution) foldByGathers(b *op.Builder, out op.View, w window, factors ...op.View) {
	var candidates []int
	for _, s := range w {
		candidates = append(candidates, s.candidates())
	}
	count, nth := op.Elements(candidates), make([]op.Expr, len(w))
	if !foldUnrolls(candidates) {
		out = withAxesAfter(out, 1)
		f := newFolding(b.Rows(withLength(out.Shape, out.Rank()-1, count), -1), out, w, factors)
		nth[0] = f.loop.Index(-1).Cast(f.index)
		for axis := len(w) - 1; axis > 0; axis-- {
			nth[0], nth[axis] = f.divider(f.param(candidates[axis]), candidates[axis], count)(nth[0])
		}
		c.writeSum(f.loop, out, []op.Expr{f.term(nth).ReduceSum()})
		return
	}
	f, terms := newFolding(b.Loop(out.Shape), out, w, factors), make([]op.Expr, count)
	for i := range terms {
		for axis := range nth {
			nth[axis] = f.loop.Const(float64(i/op.Elements(candidates[axis+1:])%candidates[axis]), f.index)
		}
		terms[i] = f.term(nth)
	}
	c.writeSum(f.loop, out, terms)
}

// foldUnrolls reports whether the terms make a short enough chain of sums, and fit in a map's nodes.
func foldUnrolls(candidates []int) bool {
	const mostTerms, fixedNodes, candidateNodes, termNodes = 64, 100, 22, 10
	terms := op.Elements(candidates)
	nodes := fixedNodes + terms*termNodes
	for _, count := range candidates {
		nodes += count * candidateNodes
	}
	return terms <= mostTerms && nodes <= op.MaxNodes
}

// candidates returns how many taps are tried for each output. Without a dilation, those that land on it are a stride apart.
func (s slide) candidates() int {
	if s.dilation == 1 {
		return ceilDiv(s.taps, s.stride)
	}
	return s.taps
}

// A folding finds the terms of a fold, in a loop whose first axes are the output's.
type folding struct {
	loop     *op.Loop
	index    DType
	landings []landing
	factors  []foldedFactor
}

// A landing gives an output's nth candidate along one axis: a tap, an element, and whether they exist and land on it.
type landing func(nth op.Expr) (tap, element, lands op.Expr)

// A foldedFactor has the memory of its taps and elements as its last axis, along which they have these strides.
type foldedFactor struct {
	memory  op.View
	strides []op.Expr
	// outside is so far before that axis that no stride leads back into it, so a gather gives zero.
	outside op.Expr
}

func newFolding(l *op.Loop, out op.View, w window, factors []op.View) folding {
	largest := 0
	for axis, s := range w {
		largest = max(largest, out.Shape[3+axis]+s.before+s.span()+s.stride)
	}
	for _, v := range factors {
		largest = max(largest, len(w)*pairsSpan(v))
	}
	f := folding{loop: l, index: I32}
	if largest > math.MaxInt32 {
		f.index = I64
	}
	for axis, s := range w {
		place := l.Count(s.before, withLength(make([]int, out.Rank()), 3+axis, 1)).Cast(f.index)
		f.landings = append(f.landings, f.landing(s, place, out.Shape[3+axis], factors[0].Length(axis-len(w))))
	}
	for _, v := range factors {
		factor := foldedFactor{memory: v, outside: f.param(-pairsSpan(v))}
		for _, stride := range v.Strides[3:] {
			factor.memory, factor.strides = factor.memory.At(3, 0), append(factor.strides, f.param(stride))
		}
		factor.memory = withAxesAfter(factor.memory, out.Rank()-3).InsertAxis(out.Rank(), pairsSpan(v), 1)
		f.factors = append(f.factors, factor)
	}
	return f
}

// pairsSpan returns the elements of memory from a factor's first pair to its last.
func pairsSpan(factor op.View) int {
	span := 1
	for axis := 3; axis < factor.Rank(); axis++ {
		span += (factor.Shape[axis] - 1) * factor.Strides[axis]
	}
	return span
}

func (f folding) param(value int) op.Expr { return f.loop.Param(op.ScalarOf(value), f.index) }

// divider returns a division of numbers up to most. A negative one gives a quotient that is negative or leaves a rest.
func (f folding) divider(divisor op.Expr, value, most int) func(op.Expr) (quotient, rest op.Expr) {
	// No device divides integers quickly. Up to here, a product of floats is nearer than half a step.
	const mostAsFloat = 1 << 21
	reciprocal := f.loop.Param(op.ScalarOf(1/float64(value)), F32)
	return func(n op.Expr) (quotient, rest op.Expr) {
		if quotient = n.Div(divisor); most <= mostAsFloat {
			quotient = n.Cast(F32).Plus(0.5).Mul(reciprocal).Cast(f.index)
		}
		return quotient, n.Sub(quotient.Mul(divisor))
	}
}

// landing is for the output at some place, which counts from before the padding is cropped.
func (f folding) landing(s slide, place op.Expr, outputs, elements int) landing {
	stride, length := f.param(s.stride), f.param(elements)
	divide := f.divider(stride, s.stride, outputs+s.before)
	exists := func(element op.Expr) op.Expr { return element.Const(0).Le(element).And(element.Lt(length)) }
	if s.dilation > 1 {
		dilation := f.param(s.dilation)
		return func(tap op.Expr) (_, element, lands op.Expr) {
			element, rest := divide(place.Sub(tap.Mul(dilation)))
			return tap, element, exists(element).And(rest.Is(0))
		}
	}
	taps := f.param(s.taps)
	lastElement, firstTap := divide(place)
	return func(nth op.Expr) (tap, element, lands op.Expr) {
		tap, element = firstTap.Add(nth.Mul(stride)), lastElement.Sub(nth)
		return tap, element, exists(element).And(tap.Lt(taps))
	}
}

// term returns the product for a candidate along each axis. Unless they all land, every factor of it is zero.
func (f folding) term(nth []op.Expr) op.Expr {
	var values []op.Expr
	for _, factor := range f.factors {
		var places []op.Expr
		for axis, landing := range f.landings {
			tap, element, lands := landing(nth[axis])
			place := tap.Mul(factor.strides[axis]).Add(element.Mul(factor.strides[len(nth)+axis]))
			places = append(places, lands.Select(place, factor.outside))
		}
		values = append(values, f.loop.Gather(factor.memory, combined(places, op.Expr.Add)).Widen())
	}
	return combined(values, op.Expr.Mul)
}

func combined(values []op.Expr, combine func(x, y op.Expr) op.Expr) op.Expr {
	all := values[0]
	for _, value := range values[1:] {
		all = combine(all, value)
	}
	return all
}
