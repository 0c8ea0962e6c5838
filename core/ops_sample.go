package core

import (
	"math"

	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
)

// Sampling says how [Sample] draws. The zero value takes the likeliest token.
type Sampling struct {
	// Temperature divides the logits.
	Temperature float64 `json:"temperature"`
	// TopK, unless it is 0, then keeps that many of the likeliest tokens.
	TopK int `json:"top_k"`
	// TopP, unless it is 0, then keeps the fewest likeliest tokens whose probabilities add up to it.
	TopP float64 `json:"top_p"`
	// Seed decides the draw on a given device. Rows draw independently. Change it for each call.
	Seed uint64 `json:"seed"`
}

// Sample draws an i64 token for each row of logits, from their softmax along the last axis.
func Sample(logits *Tensor, sampling Sampling) *Tensor {
	if sampling.TopP == 0 {
		sampling.TopP = 1
	}
	return sampleOperator.with(sampling).call(logits)
}

var sampleOperator = define(definition[Sampling]{
	name: "sample", inputs: "logits", types: dtype.Floats, defaults: Sampling{Temperature: 1, TopP: 1},
	samples: onMatrix(`"top_p": 0.3`, `"temperature": 0.7, "top_k": 5, "top_p": 0.9, "seed": 1`, `"top_p": 1e-9`, `"temperature": 0`),
	lower: func(b *op.Builder, in []op.View, s Sampling) []op.View {
		logits := in[0]
		requireRank(b, "logits", logits, 1)
		b.Require(logits.Length(-1) > 0, ErrShape, "there is no token to choose from")
		b.Require(s.Temperature >= 0 && !math.IsInf(s.Temperature, 0), ErrArgument, "the temperature %v is negative or not finite", s.Temperature)
		b.Require(s.TopK >= 0, ErrArgument, "top_k is negative")
		b.Require(s.TopP >= 0 && s.TopP <= 1, ErrArgument, "top_p is %v, but must be from 0 to 1", s.TopP)
		return one(s.draw(b, logits).At(-1, 0))
	},
})

// draw returns a token for each row, on an axis of length 1.
func (s Sampling) draw(b *op.Builder, logits op.View) op.View {
	last, kept := logits.Rank()-1, logits.Length(-1)
	if s.TopK > 0 {
		kept = min(kept, s.TopK)
	}
	if s.Temperature == 0 || kept == 1 {
		l := b.Rows(logits.Shape, -1)
		return l.RowResult(l.Load(logits).ArgMax(), I64)
	}
	var tokens, before op.View
	if kept < logits.Length(-1) || s.TopP < 1 {
		sorted := firstInOrder(b, logits, kept, last, true)
		logits, tokens = sorted[0], sorted[1]
	}
	tempered := func(l *op.Loop) op.Expr {
		x := l.Load(logits)
		return x.Sub(x.ReduceMax()).Mul(x.Param(1 / s.Temperature))
	}
	if s.TopP < 1 {
		l := b.Rows(logits.Shape, -1)
		before = massBefore(b, l.Result(softmax(tempered(l)), logits.DType.Wide()))
	}

	l := b.Rows(logits.Shape, -1)
	noise := randomBits(l.Param(op.ScalarOf(s.Seed), U64), l.Count(0, op.DenseStrides(logits.Shape)))
	score := raced(tempered(l), noise)
	if before.Present() {
		mass := l.Load(before)
		score = mass.Lt(mass.Param(s.TopP)).Select(score, score.Const(math.Inf(-1)))
	}
	if !tokens.Present() {
		return l.RowResult(score.ArgMax(), I64)
	}
	return l.RowResult(l.Gather(tokens.InsertAxis(last, 1, 0), score.ArgMax()), I64)
}

// massBefore returns, for each of a row's probabilities, the sum of those before it.
func massBefore(b *op.Builder, probabilities op.View) op.View {
	sums := scan(b, op.Add, probabilities, probabilities.Rank()-1)
	l := b.Loop(sums.Shape)
	return l.Result(l.Load(sums).Sub(l.Load(probabilities)), sums.DType)
}

// raced returns a score whose largest in a row is a draw from the softmax of the logits (the Gumbel-max trick).
func raced(logit, randomBits op.Expr) op.Expr {
	return logit.Sub(exponential(randomBits).Log().Cast(logit.DType()))
}
