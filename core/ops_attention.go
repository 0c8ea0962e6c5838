package core

import (
	"math"
	"slices"

	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
)

// AttentionOptions holds what [Attention] may be given. The zero value lets every query see every key.
type AttentionOptions struct {
	// Mask broadcasts to [batch, heads, queries, keys]. A bool one keeps where it is true, and a float one is added.
	Mask *Tensor
	// Lengths is an i32 or i64 for each of the batch. Keys and values from there on have no effect, whatever they hold.
	Lengths *Tensor
	// Causal lets the last query see all keys, the one before it all but the last, and so on.
	Causal bool
	// Scale multiplies the scores. Zero means 1/√dim.
	Scale float64
}

// Attention returns softmax(scale * q·kᵀ)·v, for tensors of shape [batch, heads, sequence, dim].
// K and v may have fewer heads, each of which serves a run of q's. A query that sees no key gives zeros.
func Attention(q, k, v *Tensor, options AttentionOptions) *Tensor {
	attrs := attentionAttrs{Causal: options.Causal}
	if options.Scale != 0 {
		attrs.Scale = &options.Scale
	}
	return attentionOperator.with(attrs).call(q, k, v, options.Mask, options.Lengths)
}

type attentionAttrs struct {
	Causal bool     `json:"causal"`
	Scale  *float64 `json:"scale"`
}

var attentionOperator = define(definition[attentionAttrs]{
	name: "attention", inputs: "q k v mask? lengths?", types: dtype.Floats,
	lower: func(b *op.Builder, in []op.View, a attentionAttrs) []op.View {
		return one(attention{in[0], in[1], in[2], in[3], in[4], a}.lower(b))
	},
	samples: func(s sampler) []op.Sample {
		queries, keys := min(s.rows, 130), min(s.length, 2048)
		qkv := func(queries, heads, shared, dim int, more ...op.SampleInput) []op.SampleInput {
			return append([]op.SampleInput{s.tensor(2, heads, queries, dim), s.tensor(2, shared, keys, dim), s.tensor(2, shared, keys, dim)}, more...)
		}
		return []op.Sample{
			sample(`"causal": true`, qkv(queries, 2, 1, 64)...),
			sample("", qkv(1, 4, 2, 128, op.SampleInput{}, s.indices(I32, keys+1, 2))...),
			sample("", qkv(queries, 1, 1, 32, s.as(Bool).tensor(2, 1, queries, keys))...),
			sample(`"scale": 0.25`, qkv(queries, 2, 2, 20, s.tensor(queries, keys))...),
		}
	},
})

// attention holds the operands of a call. Mask and lengths may be absent.
type attention struct {
	q, k, v, mask, lengths op.View
	attentionAttrs
}

func (a attention) check(b *op.Builder) {
	q, k, v := a.q, a.k, a.v
	b.SameDType(q, k, v)
	b.Require(q.Rank() == 4 && k.Rank() == 4 && v.Rank() == 4, ErrShape, "q, k and v must be [batch, heads, sequence, dim]")
	b.Require(q.Shape[0] == k.Shape[0] && q.Shape[3] == k.Shape[3], ErrShape, "q and k differ in batch or dim")
	b.Require(slices.Equal(k.Shape[:3], v.Shape[:3]), ErrShape, "k and v differ in batch, heads or sequence")
	b.Require(k.Shape[1] > 0 && q.Shape[1]%k.Shape[1] == 0, ErrShape, "%d heads are not a multiple of %d", q.Shape[1], k.Shape[1])
	b.Require(a.Scale == nil || !math.IsNaN(*a.Scale) && !math.IsInf(*a.Scale, 0), ErrArgument, "the scale is not finite")
	b.CheckDType("mask", a.mask, dtype.SetOf(Bool, q.DType, q.DType.Wide()))
	b.CheckDType("lengths", a.lengths, dtype.Indices)
	b.Require(!a.lengths.Present() || slices.Equal(a.lengths.Shape, q.Shape[:1]), ErrShape, "lengths must be [batch]")
}

// lower builds the whole score matrix, so backends specialize attention.
func (a attention) lower(b *op.Builder) op.View {
	a.check(b)
	t, shared := a.q.DType, a.k.Shape[1]
	grouped := func(x op.View) op.View { return x.SplitAxis(1, shared, x.Shape[1]/shared) }
	scores := product{a: grouped(a.q), b: grouped(a.k).T(), alpha: 1}.lower(b, t.Wide())
	scores = b.Reshape(scores, withLength(a.q.Shape, 3, a.k.Shape[2])...)

	// Probabilities in 8 bits would be too coarse.
	weightType := t
	if t.Size() == 1 {
		weightType = t.Wide()
	}
	l := b.Rows(scores.Shape, -1)
	weights := l.Result(a.probabilities(l, l.Load(scores)), weightType)
	out := product{a: grouped(weights), b: grouped(a.values(b, weightType)), alpha: 1}.lower(b, weightType)
	return inDType(b, b.Reshape(out, withLength(a.q.Shape, 3, a.v.Shape[3])...), t)
}

// length returns the number of keys that count, in a loop over four axes with the batch first.
func (a attention) length(l *op.Loop) op.Expr {
	keys := l.Param(op.ScalarOf(a.k.Shape[2]), I64)
	if !a.lengths.Present() {
		return keys
	}
	return l.Raw(withAxesAfter(a.lengths, 3)).Cast(I64).Min(keys)
}

func (a attention) probabilities(l *op.Loop, score op.Expr) op.Expr {
	scale := 1 / math.Sqrt(float64(max(a.q.Shape[3], 1)))
	if a.Scale != nil {
		scale = *a.Scale
	}
	score = scaled(score, scale)
	place := l.Index(3)
	if a.Causal {
		place = diagonalOf(l, 4, 1-a.q.Shape[2])
	}
	visible := place.Cast(I64).Lt(a.length(l))
	if a.mask.DType == Bool {
		visible = visible.And(l.Raw(a.mask))
	} else if a.mask.Present() {
		score = score.Add(l.Load(a.mask))
	}
	return maskedSoftmax(score, visible)
}

// values returns v in the dtype t, with zeros past each length, since a weight of 0 does not hide a NaN.
func (a attention) values(b *op.Builder, t DType) op.View {
	if !a.lengths.Present() {
		return inDType(b, a.v, t)
	}
	l := b.Loop(a.v.Shape)
	v := l.Load(a.v)
	return l.Result(l.Index(2).Cast(I64).Lt(a.length(l)).Select(v, v.Const(0)), t)
}
