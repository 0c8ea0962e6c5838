package gpu_test

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/internal/gputest"
	"github.com/tenon/tenon/sdk"
)

const faultCode = 3

// specialize prepares a call as the SDK would, and fails if the device declines it.
func specialize(tb testing.TB, d sdk.Device, operator, attrs string, out op.View, inputs ...op.View) sdk.Kernel {
	tb.Helper()
	call := &op.Call{Operator: operator, Attrs: []byte(attrs), Inputs: inputs, Outputs: []op.View{out}, FaultCode: faultCode}
	for _, s := range d.(sdk.Specializer).Specializations() {
		if s.Operator == operator && inputs[0].DType.In(s.DTypes) {
			if kernel, err := s.Prepare(call); !errors.Is(err, op.ErrUnsupported) {
				gputest.Check(tb, err)
				return kernel
			}
		}
	}
	tb.Fatalf("no kernel takes %s of %v", operator, inputs)
	return sdk.Kernel{}
}

type attentionCase struct {
	dtype                                     dtype.DType
	batch, heads, kvHeads, queries, keys, dim int
	valueDim                                  int
	layout                                    gputest.Layout
	causal                                    bool
	scale                                     float64
	mask                                      dtype.DType
	lengths                                   []int
	pageSize                                  int
}

// An attentionProblem has a case's operands. Whatever must have no effect is NaN.
type attentionProblem struct {
	attentionCase
	q, k, v, mask, lengths gputest.Tensor
}

func (c attentionCase) length(sequence int) int {
	if c.lengths == nil {
		return c.keys
	}
	return c.lengths[sequence%len(c.lengths)]
}

// hidden says where a mask hides a key: a few from every query, and all from one.
func hidden(query, key int) bool { return key%7 == 3 || query == 2 || (query+key)%5 == 0 }

func (c attentionCase) problem() attentionProblem {
	c.valueDim, c.layout = cmp.Or(c.valueDim, c.dim), cmp.Or(c.layout, gputest.Dense)
	c.scale, c.causal = cmp.Or(c.scale, 2/math.Sqrt(float64(c.dim))), c.causal || c.pageSize > 0
	random := rand.New(rand.NewPCG(1, 2))
	cached := func(dim int, masked bool) gputest.Tensor {
		return gputest.NewTensor(c.dtype, c.layout, c.batch, c.kvHeads, c.keys, dim).Fill(func(i int) float64 {
			if key := i / dim % c.keys; key >= c.length(i/dim/c.keys/c.kvHeads) || masked && key%7 == 3 {
				return math.NaN()
			}
			return random.NormFloat64()
		})
	}
	p := attentionProblem{
		attentionCase: c, k: cached(c.dim, c.mask == dtype.Bool), v: cached(c.valueDim, false),
		q: gputest.NewTensor(c.dtype, c.layout, c.batch, c.heads, c.queries, c.dim).Normal(3),
	}
	if c.mask != 0 {
		p.mask = gputest.NewTensor(c.mask, c.layout, c.batch, 1, c.queries, c.keys).Fill(func(i int) float64 {
			if !hidden(i/c.keys%c.queries, i%c.keys) {
				return random.NormFloat64()
			}
			return map[bool]float64{true: 0, false: math.Inf(-1)}[c.mask == dtype.Bool]
		})
	}
	if c.lengths != nil {
		integers := []dtype.DType{dtype.I32, dtype.I64}[c.batch%2]
		p.lengths = gputest.NewTensor(integers, c.layout, c.batch).Fill(func(i int) float64 { return float64(c.length(i)) })
	}
	return p
}

// want computes the result from the definition.
func (p attentionProblem) want() []float64 {
	q, k, v, mask := p.q.Values(), p.k.Values(), p.v.Values(), p.mask.Values()
	out := make([]float64, p.batch*p.heads*p.queries*p.valueDim)
	for row := range p.batch * p.heads * p.queries {
		query, head, sequence := row%p.queries, row/p.queries%p.heads, row/p.queries/p.heads
		first, seen := (sequence*p.kvHeads+head/(p.heads/p.kvHeads))*p.keys, min(p.length(sequence), p.keys)
		if p.causal {
			seen -= p.queries - 1 - query
		}
		result, sum := out[row*p.valueDim:][:p.valueDim], 0.0
		for key := range seen {
			if mask != nil && hidden(query, key) {
				continue
			}
			score := 0.0
			for i, x := range q[row*p.dim:][:p.dim] {
				score += x * k[(first+key)*p.dim+i] * p.scale
			}
			if p.mask.DType.In(dtype.Floats) {
				score += mask[(sequence*p.queries+query)*p.keys+key]
			}
			weight := math.Exp(score)
			sum += weight
			for i := range result {
				result[i] += weight * v[(first+key)*p.valueDim+i]
			}
		}
		for i := range result {
			result[i] /= cmp.Or(sum, 1)
		}
	}
	return out
}

// inPages returns the operands of paged_attention. Pages lie in reverse, and the table is wild past a length.
func (p attentionProblem) inPages() []gputest.Tensor {
	pages := p.keys / p.pageSize
	last := p.batch*pages - 1
	paged := func(x gputest.Tensor) gputest.Tensor {
		values, dim := x.Values(), x.Length(-1)
		return gputest.NewTensor(p.dtype, p.layout, last+1, p.pageSize, p.kvHeads, dim).Fill(func(i int) float64 {
			head, slot, page := i/dim%p.kvHeads, i/dim/p.kvHeads%p.pageSize, last-i/dim/p.kvHeads/p.pageSize
			return values[((page/pages*p.kvHeads+head)*p.keys+page%pages*p.pageSize+slot)*dim+i%dim]
		})
	}
	table := gputest.NewTensor(dtype.I32, p.layout, p.batch, pages).Fill(func(i int) float64 {
		if i%pages*p.pageSize >= p.length(i/pages) {
			return 1 << 30
		}
		return float64(last - i)
	})
	return []gputest.Tensor{p.q, paged(p.k), paged(p.v), table, p.lengths}
}

func (p attentionProblem) inputs() []gputest.Tensor {
	if p.pageSize > 0 {
		return p.inPages()
	}
	return []gputest.Tensor{p.q, p.k, p.v, p.mask, p.lengths}
}

func (c attentionCase) prepare(tb testing.TB, d sdk.Device, out op.View, inputs ...op.View) sdk.Kernel {
	tb.Helper()
	if c.pageSize > 0 {
		return specialize(tb, d, "paged_attention", fmt.Sprintf(`{"scale": %g}`, c.scale), out, inputs...)
	}
	return specialize(tb, d, "attention", fmt.Sprintf(`{"causal": %t, "scale": %g}`, c.causal, c.scale), out, inputs...)
}

// run returns the output and the fault code, which a second run must repeat.
func (p attentionProblem) run(t *testing.T, d sdk.Device, in []gputest.Tensor) (kernel sdk.Kernel, out []float64, fault float64) {
	t.Helper()
	result := gputest.NewTensor(p.dtype, gputest.Dense, p.batch, p.heads, p.queries, p.valueDim)
	kernel = p.prepare(t, d, result.View, in[0].View, in[1].View, in[2].View, in[3].View, in[4].View)
	operands := append(slices.Clone(in), result, gputest.NewTensor(dtype.I32, gputest.Dense, 1).Fill(func(int) float64 { return 0 }))
	after, again := gputest.RunOn(t, d, kernel, operands...), gputest.RunOn(t, d, kernel, operands...)
	if !bytes.Equal(after[5].Memory, again[5].Memory) {
		t.Errorf("%s does not repeat its bits", kernel.Name)
	}
	return kernel, after[5].Values(), after[6].Values()[0]
}

func (c attentionCase) check(t *testing.T, backend sdk.Backend) {
	t.Helper()
	p := c.problem()
	kernel, got, fault := p.run(t, gputest.Open(t, backend), p.inputs())
	t.Logf("%s, %+v", kernel.Name, kernel.Launch)
	// A narrow result has two roundings: of the probabilities, and of itself.
	tolerance := map[dtype.DType]float64{dtype.F32: 5e-6, dtype.F16: 0x1p-10, dtype.BF16: 0x1p-7}[c.dtype]
	gputest.Near(t, fmt.Sprintf("%s of %+v", kernel.Name, c), got, p.want(), tolerance)
	if fault != 0 && c.pageSize > 0 {
		t.Errorf("%+v reports a fault", c)
	}
}

// The simulator's profiles take the cases in turn.
func TestAttention(t *testing.T) {
	backends := gputest.Backends()
	for i, c := range []attentionCase{
		{dtype: dtype.F32, batch: 2, heads: 4, kvHeads: 2, queries: 70, keys: 45, dim: 32, causal: true, mask: dtype.Bool},
		{dtype: dtype.F32, batch: 1, heads: 2, kvHeads: 1, queries: 1, keys: 1500, dim: 64, valueDim: 40, lengths: []int{1400}},
		{dtype: dtype.F32, batch: 2, heads: 3, kvHeads: 3, queries: 5, keys: 9, dim: 5, valueDim: 3, layout: gputest.Scrambled, mask: dtype.F32, scale: -1},
		{dtype: dtype.BF16, batch: 4, heads: 6, kvHeads: 2, queries: 1, keys: 96, dim: 128, lengths: []int{0, 1, 33, 96}, pageSize: 32},
		{dtype: dtype.F16, batch: 3, heads: 2, kvHeads: 1, queries: 3, keys: 40, dim: 256, layout: gputest.Misaligned, causal: true, lengths: []int{2, 41, -1}},
		{dtype: dtype.F32, batch: 1, heads: 1, kvHeads: 1, queries: 1, keys: 2048, dim: 128, lengths: []int{50}, pageSize: 4},
		{dtype: dtype.BF16, batch: 1, heads: 2, kvHeads: 1, queries: 17, keys: 900, dim: 96, layout: gputest.Padded, causal: true, mask: dtype.BF16},
		{dtype: dtype.F16, batch: 2, heads: 8, kvHeads: 1, queries: 20, keys: 64, dim: 80, lengths: []int{20, 59}, pageSize: 16},
	} {
		t.Run(fmt.Sprint(i), func(t *testing.T) { c.check(t, backends[i%len(backends)]) })
	}
}

// These reach each tiling of a vendor's own kernels, and are too large to simulate.
func TestAttentionOnARealGPU(t *testing.T) {
	gputest.Real(t)
	for turn, dim := range []int{64, 32, 128, 80, 256, 160} {
		for i, c := range []attentionCase{
			{dtype: dtype.BF16, batch: 3, heads: 16, kvHeads: 8, queries: 300, keys: 300, causal: true},
			{dtype: dtype.F16, batch: 5, heads: 30, kvHeads: 1, queries: 320, keys: 140},
			{dtype: dtype.F16, batch: 2, heads: 3, kvHeads: 3, queries: 200, keys: 333, layout: gputest.Padded},
			{dtype: dtype.BF16, batch: 2, heads: 2, kvHeads: 1, queries: 300, keys: 270, causal: true, mask: dtype.Bool, valueDim: 24},
			{dtype: dtype.F16, batch: 2, heads: 2, kvHeads: 2, queries: 129, keys: 258, mask: dtype.F16},
			{dtype: dtype.BF16, batch: 3, heads: 4, kvHeads: 2, queries: 150, keys: 400, causal: true, lengths: []int{400, 90, 259}},
			{dtype: dtype.F16, batch: 1, heads: 4, kvHeads: 2, queries: 24, keys: 5000, mask: dtype.Bool},
			{dtype: dtype.BF16, batch: 2, heads: 4, kvHeads: 1, queries: 70, keys: 2048, lengths: []int{2000, 70}, pageSize: 32},
			{dtype: dtype.BF16, batch: 5, heads: 9, kvHeads: 3, queries: 1, keys: 2048, lengths: []int{0, 1, 160, 700, 2048}, pageSize: 32},
			{dtype: dtype.F16, batch: 1, heads: 8, kvHeads: 2, queries: 3, keys: 3001, causal: true, mask: dtype.F16, valueDim: 24},
			{dtype: dtype.F32, batch: 1, heads: 8, kvHeads: 2, queries: 1, keys: 3001},
			{dtype: dtype.F32, batch: 2, heads: 4, kvHeads: 2, queries: 200, keys: 210, causal: true},
		} {
			if c.dim = dim; (turn+i)%2 != 0 {
				continue
			}
			t.Run(fmt.Sprintf("%d/%d", dim, i), func(t *testing.T) {
				t.Parallel()
				c.check(t, gputest.Backends()[0])
			})
		}
	}
}

func TestPagedAttentionReportsWhatIsOutOfRange(t *testing.T) {
	d := gputest.Default(t)
	p := attentionCase{dtype: dtype.BF16, batch: 2, heads: 2, kvHeads: 1, queries: 1, keys: 32, dim: 64, lengths: []int{17}, pageSize: 16}.problem()
	const table, lengths = 3, 4
	for _, c := range []struct{ operand, value int }{{table, -1}, {table, 4}, {lengths, -1}, {lengths, 33}} {
		inputs := p.inputs()
		inputs[c.operand] = gputest.NewTensor(dtype.I32, gputest.Dense, inputs[c.operand].Shape...).Fill(func(int) float64 { return float64(c.value) })
		if _, _, fault := p.run(t, d, inputs); fault != faultCode {
			t.Errorf("%+v: the fault is %g, want %d", c, fault, faultCode)
		}
	}
}
