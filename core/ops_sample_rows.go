package core

import (
	"math"

	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
)

// RowSampling is a [Sampling] for each row of a batch. Its tensors broadcast to [rows].
type RowSampling struct {
	// Temperature is f32.
	Temperature *Tensor
	// TopK is i32 or i64, and TopP is f32. Leave them nil if no row uses them, which saves a sort.
	TopK, TopP *Tensor
	// Seed is of any integer dtype. A row's draw depends on its seed, and not on its place in the batch.
	Seed *Tensor
}

// SampleRows draws an i64 token from each row of logits [rows, tokens], under that row's own settings.
// They are tensors, so a compiled function can take new ones in each call. One that is out of range is an [ErrArgument].
func SampleRows(logits *Tensor, sampling RowSampling) *Tensor {
	return sampleRowsOperator.call(logits, sampling.Temperature, sampling.TopK, sampling.TopP, sampling.Seed)
}

var sampleRowsOperator = define(definition[none]{
	name: "sample_rows", inputs: "logits temperature top_k? top_p? seed", types: dtype.Floats,
	lower: func(b *op.Builder, in []op.View, _ none) []op.View {
		logits := in[0]
		b.Require(logits.Rank() == 2 && logits.Shape[1] > 0, ErrShape, "logits must be [rows, tokens], with a token to choose")
		column := func(role string, v op.View, types dtype.Set) op.View {
			if !v.Present() {
				return v
			}
			b.CheckDType(role, v, types)
			return withAxesAfter(b.Broadcast(v, logits.Shape[:1]), 1)
		}
		s := rowSettings{
			temperature: column("temperature", in[1], dtype.SetOf(F32)), topK: column("top_k", in[2], dtype.Indices),
			topP: column("top_p", in[3], dtype.SetOf(F32)), seed: column("seed", in[4], dtype.Integers),
		}
		s.check(b)
		return one(s.draw(b, logits).At(-1, 0))
	},
})

// rowSettings are [rows, 1]. TopK and topP may be absent.
type rowSettings struct{ temperature, topK, topP, seed op.View }

func (s rowSettings) check(b *op.Builder) {
	l := b.Loop(s.temperature.Shape)
	between := func(v op.View, high float64) op.Expr {
		x := l.Raw(v).Cast(F32)
		return x.Const(0).Le(x).And(x.Le(x.Const(high)))
	}
	ok := between(s.temperature, math.MaxFloat32)
	if s.topK.Present() {
		ok = ok.And(between(s.topK, math.MaxFloat32))
	}
	if s.topP.Present() {
		ok = ok.And(between(s.topP, 1))
	}
	l.Assert(ok, ErrArgument, "a temperature or top_k is negative or not finite, or a top_p is not from 0 to 1")
	l.End()
}

// draw ties the noise to a token, not to its rank, so that a row draws the same whether or not the batch is sorted.
func (s rowSettings) draw(b *op.Builder, logits op.View) op.View {
	var tokens, before op.View
	if s.topK.Present() || s.topP.Present() {
		sorted := firstInOrder(b, logits, logits.Shape[1], 1, true)
		logits, tokens = sorted[0], sorted[1]
	}
	if s.topP.Present() {
		l := b.Rows(logits.Shape, -1)
		before = massBefore(b, l.Result(softmax(s.tempered(l.Load(logits))), logits.DType.Wide()))
	}

	l := b.Rows(logits.Shape, -1)
	logit, token := l.Load(logits), l.Index(1)
	if tokens.Present() {
		token = l.Raw(tokens)
	}
	score := raced(s.tempered(logit), randomBits(l.Raw(s.seed).Cast(U64), token))
	if before.Present() {
		p := l.Raw(s.topP).Cast(score.DType())
		score = p.Is(0).Or(p.Is(1)).Or(l.Load(before).Lt(p)).Select(score, score.Const(math.Inf(-1)))
	}
	winner := l.Raw(s.temperature).Is(0).Select(logit, score).ArgMax()
	if tokens.Present() {
		winner = l.Gather(tokens.InsertAxis(1, 1, 0), winner)
	}
	return l.RowResult(winner, I64)
}

// tempered applies the temperature, and top-k if there is one, for which the row is sorted.
func (s rowSettings) tempered(logit op.Expr) op.Expr {
	l := logit.Loop()
	x := logit.Sub(logit.ReduceMax()).Div(l.Raw(s.temperature).Cast(logit.DType()))
	if !s.topK.Present() {
		return x
	}
	k := l.Raw(s.topK).Cast(I64)
	return k.Is(0).Or(l.Index(1).Cast(I64).Lt(k)).Select(x, x.Const(math.Inf(-1)))
}
