package cpu_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/internal/gputest"
)

// An attentionCase is attention as its definition has it, over dense f64 operands.
type attentionCase struct {
	batches, heads, kvHeads, queries, keys, dim, valueDim int
	causal                                                bool
	scale                                                 float64
	q, k, v, lengths                                      []float64
	// mask is added to the scores, if there is one.
	mask []float64
}

func drawAttention(d dice) attentionCase {
	for {
		c := attentionCase{
			batches: oneOf(d, 1, 2), kvHeads: oneOf(d, 1, 2), queries: oneOf(d, 1, 1, 3, 5, 17, 64, 150), keys: oneOf(d, 1, 7, 40, 150, 1100),
			dim: oneOf(d, 1, 8, 20, 64, 80), valueDim: oneOf(d, 1, 24, 64, 80), causal: d.IntN(2) == 0, scale: oneOf(d, 0.3, -0.1),
		}
		c.heads = c.kvHeads * oneOf(d, 1, 1, 3, 8)
		if c.batches*c.heads*c.queries*c.keys*(c.dim+c.valueDim) < 1<<22 {
			return c
		}
	}
}

func (c *attentionCase) want() (out []float64) {
	for row := range c.batches * c.heads * c.queries {
		batch, head, query := row/c.queries/c.heads, row/c.queries%c.heads, row%c.queries
		first, seen := (batch*c.kvHeads+head/(c.heads/c.kvHeads))*c.keys, int(c.lengths[batch])
		if c.causal {
			seen -= c.queries - 1 - query
		}
		sums, total := make([]float64, c.valueDim), 0.0
		for key := range seen {
			score := 0.0
			for i := range c.dim {
				score += c.scale * c.q[row*c.dim+i] * c.k[(first+key)*c.dim+i]
			}
			if c.mask != nil {
				score += c.mask[row*c.keys+key]
			}
			weight := math.Exp(score)
			total += weight
			for i := range sums {
				sums[i] += weight * c.v[(first+key)*c.valueDim+i]
			}
		}
		for _, sum := range sums {
			out = append(out, sum/max(total, math.SmallestNonzeroFloat64))
		}
	}
	return out
}

// cache returns keys or values, with NaN past each batch's length.
func (c *attentionCase) cache(d dice, t dtype.DType, dim int) tensor {
	return d.tensor(t, c.batches, c.kvHeads, c.keys, dim).Fill(func(i int) float64 {
		if i/dim%c.keys >= int(c.lengths[i/dim/c.keys/c.kvHeads]) {
			return math.NaN()
		}
		return d.NormFloat64()
	})
}

var attentionTolerances = map[dtype.DType]float64{dtype.F32: 1e-5, dtype.F16: 6e-4, dtype.BF16: 4e-3}

func TestAttention(t *testing.T) {
	r, d := newRig(t), newDice()
	for range 200 {
		c, in := drawAttention(d), oneOf(d, dtype.F32, dtype.F32, dtype.F16, dtype.BF16)
		lengths := gputest.NewTensor(oneOf(d, dtype.I32, dtype.I64), gputest.Scrambled, c.batches)
		c.lengths = lengths.Fill(func(int) float64 { return float64(oneOf(d, c.keys, d.IntN(c.keys+1))) }).Values()
		if int(slices.Min(c.lengths)) == c.keys {
			lengths = tensor{}
		}
		q, k, v := d.tensor(in, c.batches, c.heads, c.queries, c.dim).Normal(1), c.cache(d, in, c.dim), c.cache(d, in, c.valueDim)
		c.q, c.k, c.v = q.Values(), k.Values(), v.Values()

		var mask tensor
		if kind := oneOf(d, 0, dtype.Bool, in); kind != 0 {
			mask = d.tensor(kind, c.batches, oneOf(d, 1, c.heads), oneOf(d, 1, c.queries), oneOf(d, 1, c.keys, c.keys, c.keys))
			choices := map[bool][]float64{true: {0, 1}, false: {0, 1.5, math.Inf(-1)}}[kind == dtype.Bool]
			whole := mask.Fill(func(int) float64 { return oneOf(d, choices...) })
			whole.View, _ = mask.Broadcast([]int{c.batches, c.heads, c.queries, c.keys})
			c.mask = whole.Values()
			for i := 0; kind == dtype.Bool && i < len(c.mask); i++ {
				c.mask[i] = math.Log(c.mask[i])
			}
		}
		out, want := gputest.NewTensor(in, gputest.Dense, c.batches, c.heads, c.queries, c.valueDim), c.want()
		call, operands := callOf("attention", fmt.Sprintf(`{"causal": %v, "scale": %v}`, c.causal, c.scale), out, q, k, v, mask, lengths)
		r.run(t, fmt.Sprint(q.View, k.View, v.View, mask.View, c.lengths, c.causal), call, operands, func(name string, got []tensor) {
			gputest.Near(t, name, got[5].Values(), want, attentionTolerances[in])
			gputest.Near(t, name+": fault", got[6].Values(), []float64{0}, 0)
		})
	}
}

func TestAttentionIgnoresHiddenKeys(t *testing.T) {
	r := newRig(t)
	for _, queries := range []int{2, 9} {
		// Of the last two keys, the mask hides one from every query, and causality the other from all but the last.
		const keys, dim = 20, 16
		k := noise(dtype.F32, 1, 1, keys, dim).Fill(func(i int) float64 { return map[bool]float64{true: math.NaN()}[i/dim >= keys-2] })
		v := noise(dtype.F32, 1, 1, keys, 1).Fill(func(int) float64 { return 3 })
		mask := noise(dtype.Bool, keys).Fill(func(i int) float64 { return float64(i - (keys - 2)) })
		call, operands := callOf("attention", `{"causal": true}`, noise(dtype.F32, 1, 1, queries, 1), noise(dtype.F32, 1, 1, queries, dim), k, v, mask)
		r.run(t, fmt.Sprint(queries, " queries"), call, operands, func(name string, got []tensor) {
			gputest.Near(t, name, got[4].Values(), append(slices.Repeat([]float64{3}, queries-1), math.NaN()), 1e-6)
		})
	}
}

func TestPagedAttention(t *testing.T) {
	r, d := newRig(t), newDice()
	for range 40 {
		c, in, size := drawAttention(d), oneOf(d, dtype.F32, dtype.F16), oneOf(d, 5, 32)
		each := (c.keys + size - 1) / size
		c.keys, c.causal = each*size, true
		lengths := noise(dtype.I32, c.batches).Fill(func(int) float64 { return float64(d.IntN(c.keys + 1)) })
		q := d.tensor(in, c.batches, c.heads, c.queries, c.dim).Normal(1)
		c.q, c.lengths = q.Values(), lengths.Values()
		c.k, c.v = c.cache(d, in, c.dim).Values(), c.cache(d, in, c.valueDim).Values()

		// The pages lie in reverse order, and those that are not in use are listed as -1.
		pages := c.batches * each
		table := noise(dtype.I32, c.batches, each).Fill(func(i int) float64 {
			return map[bool]float64{true: float64(pages - 1 - i), false: -1}[i%each*size < int(c.lengths[i/each])]
		})
		paged := func(dense []float64, dim int) tensor {
			return gputest.NewTensor(in, gputest.Dense, pages, size, c.kvHeads, dim).Fill(func(i int) float64 {
				page, slot, head := pages-1-i/dim/c.kvHeads/size, i/dim/c.kvHeads%size, i/dim%c.kvHeads
				return dense[((page/each*c.kvHeads+head)*c.keys+page%each*size+slot)*dim+i%dim]
			})
		}
		out, want := gputest.NewTensor(in, gputest.Dense, c.batches, c.heads, c.queries, c.valueDim), c.want()
		call, operands := callOf("paged_attention", fmt.Sprintf(`{"scale": %v}`, c.scale), out, q, paged(c.k, c.dim), paged(c.v, c.valueDim), table, lengths)
		r.run(t, fmt.Sprint(q.View, size, c.lengths), call, operands, func(name string, got []tensor) {
			gputest.Near(t, name, got[5].Values(), want, attentionTolerances[in])
			gputest.Near(t, name+": fault", got[6].Values(), []float64{0}, 0)
		})
	}
}

func TestPagedAttentionReportsBadIndices(t *testing.T) {
	r := newRig(t)
	for _, bad := range []struct{ page, length float64 }{{2, 1}, {-1, 1}, {0, 5}, {0, -1}} {
		cache := noise(dtype.F32, 2, 4, 1, 8)
		call, operands := callOf("paged_attention", `{}`, noise(dtype.F32, 1, 1, 1, 8), noise(dtype.F32, 1, 1, 1, 8), cache, cache,
			noise(dtype.I32, 1, 1).Fill(func(int) float64 { return bad.page }), noise(dtype.I32, 1).Fill(func(int) float64 { return bad.length }))
		r.run(t, fmt.Sprint(bad), call, operands, func(name string, got []tensor) {
			gputest.Near(t, name, got[6].Values(), []float64{float64(call.FaultCode)}, 0)
		})
	}
}

func BenchmarkAttention(b *testing.B) {
	for _, c := range []struct {
		t                                           dtype.DType
		batches, heads, kvHeads, queries, keys, dim int
		causal                                      bool
	}{
		{dtype.F32, 1, 12, 12, 1024, 1024, 64, true},
		{dtype.BF16, 1, 8, 2, 1024, 1024, 128, false},
		{dtype.F32, 32, 12, 12, 40, 40, 32, false},
		{dtype.F32, 1, 9, 3, 1, 96, 64, true},
		{dtype.F16, 1, 32, 8, 1, 700, 64, true},
		{dtype.BF16, 2, 32, 8, 1, 4096, 128, true},
	} {
		b.Run(fmt.Sprintf("%v/%dx%dx%dx%d/keys=%d", c.t, c.batches, c.heads, c.queries, c.dim, c.keys), func(b *testing.B) {
			q, cache := noise(c.t, c.batches, c.heads, c.queries, c.dim), noise(c.t, c.batches, c.kvHeads, c.keys, c.dim)
			call, operands := callOf("attention", fmt.Sprintf(`{"causal": %v}`, c.causal), q, q, cache, cache)
			flops := 4 * q.Elements() * c.keys
			if c.causal {
				flops -= 2 * q.Elements() * (c.queries - 1)
			}
			timeStep(b, call, flops, operands...)
		})
	}
}
