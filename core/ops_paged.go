package core

import (
	"slices"

	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
)

// AppendKV writes the keys or values x [tokens..., heads, dim] into a paged cache
// [blocks, blockSize, heads, dim], and returns the cache. Slots [tokens...] gives each token
// its own place: block*blockSize + offset. Keys and values may share one cache, as two runs of heads.
func AppendKV(cache, x, slots *Tensor) *Tensor { return appendKVOperator.call(cache, x, slots) }

var appendKVOperator = define(definition[none]{
	name: "append_kv", inputs: "cache x slots", types: dtype.All, inPlace: true,
	lower: func(b *op.Builder, in []op.View, _ none) []op.View {
		x, slots := apart(b, in[1], in[0]), apart(b, in[2], in[0])
		rows := slotRows(b, in[0], x, slots)
		b.Require(x.Length(-2) == rows.Shape[1], ErrShape, "x has %d heads, and the cache %d", x.Length(-2), rows.Shape[1])
		l := b.Loop(x.Shape)
		l.StoreAt(rows.MoveAxis(0, -1), loadIndex(l, withAxesAfter(slots, 2), rows.Shape[0]), l.Raw(x))
		l.End()
		return nil
	},
})

// slotRows checks a write of x to a cache, and returns the cache as [slots, heads, dim].
func slotRows(b *op.Builder, cache, x, slots op.View) op.View {
	checkWritable(b, cache)
	b.SameDType(cache, x)
	b.Require(cache.Rank() == 4, ErrShape, "the cache must be [blocks, blockSize, heads, dim]")
	requireRank(b, "the new tokens", x, 2)
	b.Require(x.Length(-1) == cache.Shape[3], ErrShape, "the new tokens and the cache differ in dim")
	b.Require(slices.Equal(slots.Shape, x.Shape[:x.Rank()-2]), ErrShape, "slots must have one element for each token")
	rows, ok := cache.Reshape([]int{cache.Shape[0] * cache.Shape[1], cache.Shape[2], cache.Shape[3]})
	b.Require(ok, ErrArgument, "the cache's slots must be evenly spaced, but its strides are %v", cache.Strides)
	return rows
}

// A Rotation is the operands of [RoPE] for some tokens.
type Rotation struct {
	// Cos and Sin are [tokens..., dim/2]: the rows of [RoPETables] at the tokens' positions.
	Cos, Sin *Tensor
	// Interleaved pairs channels as [RoPEInterleaved] does.
	Interleaved bool
}

// RoPEAppendKV is, in one pass, all that lies between a layer's projection and its [PagedAttention].
// Qkv is [tokens..., heads + 2*kvHeads, dim], and the dense cache [blocks, blockSize, 2*kvHeads, dim].
// It rotates queries and keys, appends keys and values as [AppendKV] does, and returns the queries.
func RoPEAppendKV(cache, qkv, slots *Tensor, rotation Rotation) *Tensor {
	return ropeAppendOperator.with(ropeAttrs{rotation.Interleaved}).call(cache, qkv, slots, rotation.Cos, rotation.Sin)
}

var ropeAppendOperator = define(definition[ropeAttrs]{
	name: "rope_append_kv", inputs: "cache qkv slots cos sin", types: dtype.Floats, inPlace: true,
	lower: func(b *op.Builder, in []op.View, a ropeAttrs) []op.View {
		for i := 1; i < len(in); i++ {
			in[i] = apart(b, in[i], in[0])
		}
		qkv, slots, cos, sin := in[1], in[2], in[3], in[4]
		rows := slotRows(b, in[0], qkv, slots)
		capacity, cached, dim := rows.Shape[0], rows.Shape[1], rows.Shape[2]
		queries := qkv.Length(-2) - cached
		b.Require(rows.Dense(), ErrArgument, "the cache must be dense, but its strides are %v", in[0].Strides)
		b.Require(queries >= 0 && cached%2 == 0, ErrShape, "%d heads do not end in %d of keys and values", qkv.Length(-2), cached)
		tableShape := append(slices.Clone(slots.Shape), dim/2)
		b.Require(dim%2 == 0 && slices.Equal(cos.Shape, tableShape) && slices.Equal(sin.Shape, tableShape), ErrShape,
			"cos and sin must be [tokens..., dim/2]")

		x0, x1 := a.halves(qkv, dim/2)
		l := b.Loop(x0.Shape)
		u, v, head := l.Load(x0), l.Load(x1), l.Index(-2).Cast(I64)
		table := func(t op.View) op.Expr { return loadBeside(u, qkv.DType, t.InsertAxis(t.Rank()-1, 1, 0)) }
		turnedU, turnedV := rotated(u, v, table(cos), table(sin))
		turns := head.Lt(head.Param(float64(queries + cached/2)))
		u, v = turns.Select(turnedU, u), turns.Select(turnedV, v)

		// Every head goes to the result, and those after the queries to the cache too.
		out := b.New(qkv.DType, qkv.Shape...)
		out0, out1 := a.halves(out, dim/2)
		l.Store(out0, u)
		l.Store(out1, v)
		slot, place := loadIndex(l, withAxesAfter(slots, 2), capacity).Cast(I64), head.Sub(head.Param(float64(queries)))
		slot = slot.Max(slot.Const(-1)).Min(slot.Param(float64(capacity))) // so that a bad one cannot wrap around
		place = place.Negative().Select(place, slot.Mul(slot.Param(float64(cached))).Add(place))
		cache0, cache1 := a.halves(b.Reshape(rows, capacity*cached, dim), dim/2)
		l.StoreAt(cache0.T(), place, u)
		l.StoreAt(cache1.T(), place, v)
		l.End()
		return one(out.Slice(-2, 0, queries, 1))
	},
})

// PagedAttention is causal [Attention] of q [sequences, heads, queries, dim] over caches k and v
// [blocks, blockSize, kvHeads, dim]. Row s of table lists the blocks of sequence s, and lengths[s]
// counts its keys, with those of the queries. Slots and table entries past a length have no
// effect, whatever they hold. A scale of zero means 1/√dim.
func PagedAttention(q, k, v, table, lengths *Tensor, scale float64) *Tensor {
	var attrs pagedAttrs
	if scale != 0 {
		attrs.Scale = &scale
	}
	return pagedAttentionOperator.with(attrs).call(q, k, v, table, lengths)
}

type pagedAttrs struct {
	Scale *float64 `json:"scale"`
}

var pagedAttentionOperator = define(definition[pagedAttrs]{
	name: "paged_attention", inputs: "q k v table lengths", types: dtype.Floats,
	lower: func(b *op.Builder, in []op.View, a pagedAttrs) []op.View {
		q, k, v, table, lengths := in[0], in[1], in[2], in[3], in[4]
		b.Require(q.Rank() == 4, ErrShape, "q must be [sequences, heads, queries, dim]")
		b.Require(k.Rank() == 4 && v.Rank() == 4 && slices.Equal(k.Shape[:3], v.Shape[:3]), ErrShape,
			"k and v must both be [blocks, blockSize, heads, dim]")
		b.Require(table.Rank() == 2 && table.Shape[0] == q.Shape[0] && slices.Equal(lengths.Shape, q.Shape[:1]), ErrShape,
			"table must be [sequences, blocks], and lengths [sequences]")
		b.CheckDType("table", table, dtype.Indices)
		b.CheckDType("lengths", lengths, dtype.Indices)
		checkPages(b, table, lengths, k.Shape[0], k.Shape[1])
		dense := []op.View{q, unpaged(b, k, table), unpaged(b, v, table), {}, lengths}
		return attentionOperator.with(attentionAttrs{Causal: true, Scale: a.Scale}).attrs.lower(b, dense)
	},
	samples: func(s sampler) []op.Sample {
		const sequences, blocks = 3, 8
		paged := func(attrs string, queries, blockSize, dim int) op.Sample {
			width, cache := min(s.length, 512)/blockSize+1, s.tensor(blocks, blockSize, 2, dim)
			return sample(attrs, s.tensor(sequences, 4, queries, dim), cache, cache,
				s.indices(I32, blocks, sequences, width), s.indices(I32, width*blockSize+1, sequences))
		}
		return []op.Sample{paged("", 1, 32, 64), paged(`"scale": 0.25`, min(s.rows, 20), 16, 128), paged("", 2, 5, 20)}
	},
})

// checkPages fails the results, on the device, if a length outruns its row of the table, or a block in use does not exist.
func checkPages(b *op.Builder, table, lengths op.View, blocks, blockSize int) {
	width := table.Shape[1]
	l := b.Loop([]int{table.Shape[0], max(width, 1)})
	length, entry := l.Raw(withAxesAfter(lengths, 1)).Cast(I64), l.Index(1).Cast(I64)
	within := func(x op.Expr, limit int) op.Expr { return x.Negative().Not().And(x.Lt(x.Param(float64(limit)))) }
	unused := length.Le(entry.Mul(entry.Param(float64(blockSize))))
	exists := within(l.Gather(table.InsertAxis(1, 1, 0), entry).Cast(I64), blocks)
	l.Assert(within(length, width*blockSize+1).And(unused.Or(exists)), ErrIndex,
		"a length is out of range for %d blocks of %d, or a block for a cache of %d", width, blockSize, blocks)
	l.End()
}

// unpaged returns each sequence's blocks in order, as [sequences, heads, keys, dim].
func unpaged(b *op.Builder, cache, table op.View) op.View {
	sequences, width, blockSize, heads, dim := table.Shape[0], table.Shape[1], cache.Shape[1], cache.Shape[2], cache.Shape[3]
	l := b.Loop([]int{sequences, heads, width, blockSize, dim})
	block := l.Raw(withAxesAfter(table.InsertAxis(1, 1, 0), 2))
	gathered := l.Result(l.Gather(cache.Permute(2, 1, 3, 0).InsertAxis(1, 1, 0), block), cache.DType)
	return b.Reshape(gathered, sequences, heads, width*blockSize, dim)
}
