package core

import (
	"slices"

	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
)

// MSELoss returns the mean of (x - y)².
func MSELoss(x, y *Tensor) *Tensor { return mseOperator.call(x, y) }

// HuberLoss returns the mean of d²/2 where the difference d is within delta, and of delta * (|d| - delta/2) elsewhere.
func HuberLoss(x, y *Tensor, delta float64) *Tensor {
	return huberOperator.with(huberAttrs{delta}).call(x, y)
}

// HingeLoss returns the mean of max(0, 1 - x*y), for labels y of -1 or 1.
func HingeLoss(x, y *Tensor) *Tensor { return hingeOperator.call(x, y) }

// KLDiv returns the mean of q * (log(q) - logP), which is 0 where q is.
func KLDiv(logP, q *Tensor) *Tensor { return klDivOperator.call(logP, q) }

type huberAttrs struct {
	Delta float64 `json:"delta"`
}

var (
	mseOperator   = meanLoss("mse_loss", none{}, func(x, y op.Expr, _ none) op.Expr { return x.Sub(y).Square() })
	hingeOperator = meanLoss("hinge_loss", none{}, func(x, y op.Expr, _ none) op.Expr { return relu(x.Const(1).Sub(x.Mul(y))) })
	huberOperator = meanLoss("huber_loss", huberAttrs{1}, func(x, y op.Expr, a huberAttrs) op.Expr {
		x.Loop().Builder().Require(a.Delta > 0, ErrArgument, "delta is %v, but must be positive", a.Delta)
		distance := x.Sub(y).Abs()
		near := distance.Min(x.Param(a.Delta))
		return near.Mul(distance.Sub(near.Times(0.5)))
	})
	klDivOperator = meanLoss("kl_div", none{}, func(logP, q op.Expr, _ none) op.Expr {
		return q.Is(0).Select(q, q.Mul(q.Log().Sub(logP)))
	})
)

func meanLoss[A any](name string, defaults A, loss func(x, y op.Expr, attrs A) op.Expr) *typedOperator[A] {
	return define(definition[A]{
		name: name, inputs: "x y", types: dtype.Floats, defaults: defaults,
		lower: func(b *op.Builder, in []op.View, attrs A) []op.View {
			b.SameDType(in...)
			l := b.Loop(broadcastShape(b, in...))
			// The planner computes the losses as they are summed, and never stores them.
			return meanOfAll(b, l.Result(loss(l.Load(in[0]), l.Load(in[1]), attrs), in[0].DType.Wide()), in[0].DType)
		},
		samples: func(s sampler) []op.Sample { return []op.Sample{sample("", s.matrix(), s.matrix().Within(0, 2))} },
	})
}

func meanOfAll(b *op.Builder, losses op.View, t DType) []op.View {
	return one(inDType(b, meanFold.lower(b, one(losses), axesAttrs{})[0], t))
}

// CrossEntropy returns the mean over rows of -log(softmax(logits)[label]).
// The classes are on the last axis of logits, and the i32 or i64 labels have its other axes.
func CrossEntropy(logits, labels *Tensor) *Tensor { return crossEntropyOperator.call(logits, labels) }

var crossEntropyOperator = define(definition[none]{
	name: "cross_entropy", inputs: "logits labels", types: dtype.Floats,
	lower: func(b *op.Builder, in []op.View, _ none) []op.View {
		logits, labels := in[0], in[1]
		requireRank(b, "logits", logits, 1)
		last := logits.Rank() - 1
		b.Require(slices.Equal(labels.Shape, logits.Shape[:last]), ErrShape, "labels must be %v", logits.Shape[:last])
		chosen := takeAlong(b, logits, withAxesAfter(labels, 1), last)
		l := b.Rows(logits.Shape, -1)
		x := l.Load(logits)
		peak := x.ReduceMax()
		loss := peak.Sub(l.Load(chosen)).Add(x.Sub(peak).Exp().ReduceSum().Log())
		return meanOfAll(b, l.RowResult(loss, logits.DType.Wide()), logits.DType)
	},
	samples: func(s sampler) []op.Sample {
		if s.length == 0 {
			return nil
		}
		return []op.Sample{sample("", s.matrix(), s.indices(I64, s.length, s.rows))}
	},
})

// TripletLoss returns the mean over rows of max(0, ‖anchor - positive‖ - ‖anchor - negative‖ + margin).
func TripletLoss(anchor, positive, negative *Tensor, margin float64) *Tensor {
	return tripletOperator.with(tripletAttrs{margin}).call(anchor, positive, negative)
}

type tripletAttrs struct {
	Margin float64 `json:"margin"`
}

var tripletOperator = define(definition[tripletAttrs]{
	name: "triplet_loss", inputs: "anchor positive negative", types: dtype.Floats, defaults: tripletAttrs{1},
	lower: func(b *op.Builder, in []op.View, a tripletAttrs) []op.View {
		b.SameDType(in...)
		l := b.Rows(broadcastShape(b, in...), -1)
		anchor := l.Load(in[0])
		distance := func(v op.View) op.Expr { return anchor.Sub(l.Load(v)).Square().ReduceSum().Sqrt() }
		loss := relu(distance(in[1]).Sub(distance(in[2])).Add(anchor.Param(a.Margin)))
		return meanOfAll(b, l.RowResult(loss, in[0].DType.Wide()), in[0].DType)
	},
	samples: func(s sampler) []op.Sample { return []op.Sample{sample("", s.matrix(), s.matrix(), s.matrix())} },
})
