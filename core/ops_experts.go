package core

import (
	"fmt"
	"slices"

	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
)

// RouteExperts picks the k experts of the largest logits [tokens..., experts], the likeliest first.
// It returns their softmax weights and their i64 numbers, both [tokens..., k].
// If renormalize is set, the weights are scaled to add up to 1.
func RouteExperts(logits *Tensor, k int, renormalize bool) (weights, experts *Tensor) {
	return pair(routeOperator.with(routeAttrs{k, renormalize}).Apply(logits))
}

type routeAttrs struct {
	K           int  `json:"k"`
	Renormalize bool `json:"renormalize"`
}

var routeOperator = define(definition[routeAttrs]{
	name: "route_experts", inputs: "logits", types: dtype.Floats, defaults: routeAttrs{K: 1}, outputs: two[routeAttrs],
	lower: func(b *op.Builder, in []op.View, a routeAttrs) []op.View {
		logits := in[0]
		requireRank(b, "logits", logits, 1)
		b.Require(a.K >= 0 && a.K <= logits.Length(-1), ErrArgument, "k is %d, but there are %d experts", a.K, logits.Length(-1))
		last := logits.Rank() - 1
		top := firstInOrder(b, logits, a.K, last, true)
		if a.Renormalize {
			l := b.Rows(top[0].Shape, -1)
			return []op.View{l.Result(softmax(l.Load(top[0])), logits.DType), top[1]}
		}
		l := b.Rows(logits.Shape, -1)
		return []op.View{takeAlong(b, l.Result(softmax(l.Load(logits)), logits.DType), top[1], last), top[1]}
	},
	samples: func(s sampler) []op.Sample {
		k := fmt.Sprintf(`"k": %d`, min(s.length, 4))
		return onMatrix(k, k+`, "renormalize": true`)(s)
	},
})

// GroupedMatMul multiplies each row of x [rows..., in] by the matrix of weights [groups, in, out]
// that groups [rows...] names, and returns [rows..., out]. The rows broadcast, so x [tokens, 1, in]
// and the experts [tokens, k] of [RouteExperts] give [tokens, k, out]. Pass [T] of weights that are [out, in].
func GroupedMatMul(x, weights, groups *Tensor) *Tensor {
	return groupedOperator.call(x, weights, groups)
}

var groupedOperator = define(definition[none]{
	name: "grouped_matmul", inputs: "x weights groups", types: dtype.Floats,
	lower: func(b *op.Builder, in []op.View, _ none) []op.View {
		// Dot products read a matrix for each row. Tiles move each about this many times, however many the rows.
		const tileTraffic = 6
		x, weights, groups := in[0], in[1], in[2]
		b.SameDType(x, weights)
		requireRank(b, "x", x, 1)
		b.Require(weights.Rank() == 3, ErrShape, "weights must be [groups, in, out]")
		b.Require(x.Length(-1) == weights.Shape[1], ErrShape, "the inner lengths %d and %d differ", x.Length(-1), weights.Shape[1])
		checkIndices(b, groups, weights.Shape[0])
		rows := b.BroadcastShapes(x.Shape[:x.Rank()-1], groups.Shape)
		b.CheckShape(rows)
		x = b.Broadcast(x, append(slices.Clone(rows), x.Length(-1)))
		groups = b.Broadcast(groups, rows)
		if groups.Elements() <= tileTraffic*weights.Shape[0] || weights.Elements() == 0 {
			return one(groupedDotProducts(b, x, weights, groups))
		}
		out := groupedTiles(b, asMatrix(b, x), weights, b.Reshape(groups, groups.Elements()))
		return one(b.Reshape(out, append(rows, weights.Shape[2])...))
	},
	samples: func(s sampler) []op.Sample {
		grouped := func(groups int) op.Sample {
			return sample("", s.tensor(s.rows, 1, s.length), s.tensor(groups, s.length, s.columns()), s.indices(I64, groups, s.rows, 2))
		}
		return []op.Sample{grouped(2), grouped(8)}
	},
})

func groupedDotProducts(b *op.Builder, x, weights, groups op.View) op.View {
	l := b.Rows(append(slices.Clone(groups.Shape), weights.Shape[2], weights.Shape[1]), -1)
	weight := l.Gather(weights.Permute(2, 1, 0), l.Raw(withAxesAfter(groups, 2))).Widen()
	return l.RowResult(l.Load(x.InsertAxis(groups.Rank(), 1, 0)).Mul(weight).ReduceSum(), x.DType).At(-1, 0)
}

// groupedTiles deals the rows into tiles that each belong to one group, and makes one batched product of those.
// A tile holds the mean number of a group's rows, so twice as many tiles as groups are always enough.
func groupedTiles(b *op.Builder, x, weights, groups op.View) op.View {
	rows, count := x.Shape[0], weights.Shape[0]
	tiles, height := 2*count, (rows+count-1)/count

	l := b.Loop([]int{count, rows})
	members := l.Result(l.Raw(groups).Cast(I64).Eq(l.Index(0).Cast(I64)), I64)
	ranks := scan(b, op.Add, members, 1) // from 1, of a row within its group

	l = b.Loop([]int{count})
	size := l.Raw(ranks.At(1, rows-1))
	taken := l.Result(size.Add(size.Param(float64(height-1))).Div(size.Param(float64(height))), I64)
	ends := scan(b, op.Add, taken, 0) // of each group's tiles

	l = b.Loop([]int{rows})
	group := l.Raw(groups)
	firstTile := l.Gather(ends, group).Sub(l.Gather(taken, group))
	places := l.Result(firstTile.Mul(firstTile.Param(float64(height))).Add(l.Gather(ranks.T(), group)).Plus(-1), I64)

	l = b.Rows([]int{tiles, count}, -1)
	owners := l.RowResult(l.Raw(ends).Le(l.Index(0).Cast(I64)).Cast(I64).ReduceSum(), I64)

	// The copies keep the weights' own order in memory.
	transposed := weights.Stride(1) < weights.Stride(2)
	if transposed {
		weights = weights.T()
	}
	l = b.Loop(withLength(weights.Shape, 0, tiles))
	if weights = l.Result(l.Gather(weights.MoveAxis(0, -1), l.Raw(withAxesAfter(owners, 1))), x.DType); transposed {
		weights = weights.T()
	}

	dealt := b.New(x.DType, tiles*height, x.Shape[1])
	b.Fill(dealt, op.Scalar{})
	l = b.Loop(x.Shape)
	l.StoreAt(dealt.T(), l.Raw(withAxesAfter(places, 1)), l.Raw(x))
	l.End()
	products := asMatrix(b, product{a: dealt.SplitAxis(0, tiles, height), b: weights, alpha: 1}.lower(b, x.DType))

	l = b.Loop([]int{rows, products.Shape[1]})
	return l.Result(l.Gather(products.T(), l.Raw(withAxesAfter(places, 1))), x.DType)
}
