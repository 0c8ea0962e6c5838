package core

import (
	"fmt"
	"math"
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
		x, weights, groups := in[0], in[1], in[2]
		b.SameDType(x, weights)
		requireRank(b, "x", x, 1)
		b.Require(weights.Rank() == 3, ErrShape, "weights must be [groups, in, out]")
		b.Require(x.Length(-1) == weights.Shape[1], ErrShape, "the inner lengths %d and %d differ", x.Length(-1), weights.Shape[1])
		checkIndices(b, groups, weights.Shape[0])
		rows := b.BroadcastShapes(x.Shape[:x.Rank()-1], groups.Shape)
		b.CheckShape(rows)
		return one(grouping{x, weights, b.Broadcast(groups, rows)}.lower(b))
	},
	samples: func(s sampler) []op.Sample {
		grouped := func(rows, groups int) op.Sample {
			return sample("", s.tensor(rows, 1, s.length), s.tensor(groups, s.length, s.columns()), s.indices(I64, groups, rows, 2))
		}
		const tiledRows = 512 // are enough to be dealt into tiles
		return []op.Sample{grouped(s.rows, 2), grouped(s.rows, 8), grouped(max(s.rows, tiledRows), 16)}
	},
})

// A grouping is a grouped product. Groups has an element for each row of the result, and x broadcasts to those.
type grouping struct{ x, weights, groups op.View }

// lower takes the cheapest of three ways. A cost is the elements that could be moved in the same time.
func (g grouping) lower(b *op.Builder) op.View {
	rows, count := g.groups.Elements(), g.weights.Shape[0]
	if rows <= count || g.weights.Elements() == 0 {
		return g.byDotProducts(b)
	}
	// A tile's operands are read, written to their place, and read by the product.
	const tileMoves = 3
	sumsPerMove := 32.0
	if !b.OnCPU && g.x.DType.In(dtype.NarrowFloats) {
		sumsPerMove = 200 // on matrix units
	}
	in, out := float64(g.weights.Shape[1]), float64(g.weights.Shape[2])
	matrix := in * out
	row := func(moves float64) float64 { return moves*in + out + matrix/sumsPerMove }

	// The best height weighs the empty rows of tall tiles against the matrices that are copied for short ones.
	mean := ceilDiv(rows, count)
	height := evenPart(mean, int(math.Ceil(math.Sqrt(float64(mean)*tileMoves*matrix/row(tileMoves)))))
	if aligned := 8; height > aligned*aligned {
		height = ceilDiv(height, aligned) * aligned
	}
	tiles := (rows + count*(height-1)) / height // are always enough, though each group's last may have one row

	dotsCost := float64(rows) * matrix
	everyGroupCost := float64(count) * (matrix + float64(op.Elements(g.x.Shape[:g.x.Rank()-1]))*row(1))
	tilesCost := float64(tiles) * (tileMoves*matrix + float64(height)*row(tileMoves))
	switch min(dotsCost, everyGroupCost, tilesCost) {
	case dotsCost:
		return g.byDotProducts(b)
	case everyGroupCost:
		return g.byEveryGroup(b)
	default:
		return g.byTiles(b, tiles, height)
	}
}

// sourceStrides returns the strides at which the axes of groups count the rows of x.
func (g grouping) sourceStrides(b *op.Builder) []int {
	rows := g.x.Shape[:g.x.Rank()-1]
	return b.Broadcast(op.View{Shape: rows, Strides: op.DenseStrides(rows)}, g.groups.Shape).Strides
}

// byDotProducts reads a matrix for each row.
func (g grouping) byDotProducts(b *op.Builder) op.View {
	l := b.Rows(append(slices.Clone(g.groups.Shape), g.weights.Shape[2], g.weights.Shape[1]), -1)
	weight := l.Gather(g.weights.Permute(2, 1, 0), l.Raw(withAxesAfter(g.groups, 2))).Widen()
	return l.RowResult(l.Load(g.x.InsertAxis(g.x.Rank()-1, 1, 0)).Mul(weight).ReduceSum(), g.x.DType).At(-1, 0)
}

// byEveryGroup multiplies each row by all the matrices, and picks its results. It copies nothing.
func (g grouping) byEveryGroup(b *op.Builder) op.View {
	products := product{a: asMatrix(b, g.x), b: g.weights, alpha: 1}.lower(b, g.x.DType)
	l := b.Loop(append(slices.Clone(g.groups.Shape), g.weights.Shape[2]))
	ofRow := products.MoveAxis(0, -1).At(0, 0)
	for axis, stride := range g.sourceStrides(b) {
		ofRow = ofRow.InsertAxis(axis, g.groups.Shape[axis], stride*products.Strides[1])
	}
	return l.Result(l.Gather(ofRow, l.Raw(withAxesAfter(g.groups, 1))), g.x.DType)
}

// byTiles deals the rows into tiles that each belong to one group, and makes one batched product of those.
func (g grouping) byTiles(b *op.Builder, tiles, height int) op.View {
	x, weights, rows, count := asMatrix(b, g.x), g.weights, g.groups.Elements(), g.weights.Shape[0]
	groups := b.Reshape(g.groups, rows)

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

	// A place that no row takes has no source, so it gathers zeros.
	sources := b.New(I64, tiles*height)
	b.Fill(sources, op.ScalarOf(-1))
	places = b.Reshape(places, g.groups.Shape...)
	l = b.Loop(places.Shape)
	l.StoreAt(sources, l.Raw(places), l.Count(0, g.sourceStrides(b)))
	l.End()
	l = b.Loop([]int{tiles * height, x.Shape[1]})
	dealt := l.Result(l.Gather(x.T(), l.Raw(withAxesAfter(sources, 1))), x.DType)
	products := asMatrix(b, product{a: dealt.SplitAxis(0, tiles, height), b: weights, alpha: 1}.lower(b, x.DType))

	l = b.Loop(append(slices.Clone(places.Shape), products.Shape[1]))
	return l.Result(l.Gather(products.T(), l.Raw(withAxesAfter(places, 1))), x.DType)
}
