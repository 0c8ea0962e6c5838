package core_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/tenon/tenon/core"
)

// onHostBackends runs a test on the compositions, and on the CPU's own kernels.
func onHostBackends(t *testing.T, test func(t *testing.T, dev *core.Device)) {
	t.Helper()
	for _, name := range []string{"reference", "cpu"} {
		t.Run(name, func(t *testing.T) { test(t, openDevice(t, name)) })
	}
}

func indices(dev *core.Device, values ...int32) *core.Tensor {
	return core.FromSlice(dev, values, len(values))
}

func TestPagedAttentionIsAttentionOverEachSequence(t *testing.T) {
	onHostBackends(t, func(t *testing.T, dev *core.Device) {
		t.Helper()
		const blockSize, queries = 4, 2
		lengths, table := []int32{9, 2, 4}, []int32{5, 0, 3, 1, -7, 99, 4, 1 << 30, 0}
		k, v := core.Full(dev, core.F32, math.NaN(), 6, blockSize, 2, 16), core.Full(dev, core.F32, math.Inf(1), 6, blockSize, 2, 16)
		q := core.Normal(dev, core.F32, 0, 3, 4, queries, 16)
		var want []*core.Tensor
		for s, length := range lengths {
			var slots []int32
			for i := range length {
				slots = append(slots, table[3*s+int(i/blockSize)]*blockSize+i%blockSize)
			}
			kv := core.Normal(dev, core.F32, uint64(s+1), 2, int(length), 2, 16)
			core.AppendKV(k, core.Select(kv, 0, 0), indices(dev, slots...))
			core.AppendKV(v, core.Select(kv, 0, 1), indices(dev, slots...))
			dense := core.Split(core.Transpose(kv, 0, 2, 1, 3), 0, 1, 1)
			want = append(want, core.Attention(core.Slice(q, 0, s, s+1), dense[0], dense[1], core.AttentionOptions{Causal: true, Scale: 0.3}))
		}
		attend := func(lengths ...int32) *core.Tensor {
			return core.PagedAttention(q, k, v, core.FromSlice(dev, table, 3, 3), indices(dev, lengths...), 0.3)
		}
		wantNear(t, "attention", attend(lengths...), core.Concat(0, want...), 1e-5)
		wantNear(t, "no keys", attend(0, 0, 0), core.Zeros(dev, core.F32, q.Shape()...), 0)
		for _, bad := range [][]int32{{13, 2, 4}, {9, 5, 4}, {9, 2, 5}, {9, -1, 4}} {
			wantKind(t, attend(bad...), core.ErrIndex)
		}
		wantKind(t, attend(9, 2), core.ErrShape)
		wantKind(t, core.AppendKV(k, core.Ones(dev, core.F32, 1, 3, 16), indices(dev, 0)), core.ErrShape)
		wantKind(t, core.AppendKV(k, core.Ones(dev, core.F32, 1, 2, 16), indices(dev, 24)), core.ErrIndex)
	})
}

func TestRoPEAppendKVIsItsParts(t *testing.T) {
	dev := openDevice(t, "cpu")
	qkv, slots := core.Normal(dev, core.F32, 1, 3, 4+2+2, 6), indices(dev, 7, 0, 5)
	parts := core.Split(qkv, 1, 4, 2, 2)
	cos, sin := core.RoPETables(dev, 3, core.RoPEFrequencies(6, 100))
	for interleaved, rope := range map[bool]func(x, cos, sin *core.Tensor) *core.Tensor{false: core.RoPE, true: core.RoPEInterleaved} {
		cache, want := core.Ones(dev, core.F32, 2, 4, 4, 6), core.Ones(dev, core.F32, 2, 4, 4, 6)
		rotation := core.Rotation{Cos: cos, Sin: sin, Interleaved: interleaved}
		wantNear(t, "queries", core.RoPEAppendKV(cache, qkv, slots, rotation), rope(parts[0], cos, sin), 1e-6)
		wantNear(t, "cache", cache, core.AppendKV(want, core.Concat(1, rope(parts[1], cos, sin), parts[2]), slots), 1e-6)
		wantKind(t, core.RoPEAppendKV(cache, qkv, indices(dev, 7, 8, 5), rotation), core.ErrIndex)
	}
}

func TestSampleRowsFollowsEachRowsSettings(t *testing.T) {
	onHostBackends(t, func(t *testing.T, dev *core.Device) {
		t.Helper()
		const draws = 2000
		cases := []struct {
			temperature, topP float32
			topK              int32
			want              []float64
		}{
			{1, 1, 0, []float64{0.1, 0.4, 0.2, 0.3}},
			{0.5, 0, 0, []float64{1. / 30, 16. / 30, 4. / 30, 9. / 30}},
			{0, 0.9, 3, []float64{0, 1, 0, 0}},
			{1, 1, 2, []float64{0, 4. / 7, 0, 3. / 7}},
			{1, 0.75, 0, []float64{0, 4. / 9, 2. / 9, 3. / 9}},
			{1, 0.75, 3, []float64{0, 4. / 7, 0, 3. / 7}}, // top-p sees what top-k left: 4/9 + 3/9
		}
		var temperatures, topPs []float32
		var topKs []int32
		for _, c := range slices.Repeat(cases, draws) {
			temperatures, topPs, topKs = append(temperatures, c.temperature), append(topPs, c.topP), append(topKs, c.topK)
		}
		logits := core.BroadcastTo(core.Log(vector(dev, 1, 4, 2, 3)), len(topKs), 4)
		seeds := core.Arange(dev, core.I64, 0, len(topKs), 1)
		tokens, err := core.ToSlice[int64](t.Context(), core.SampleRows(logits, core.RowSampling{
			Temperature: vector(dev, temperatures...), TopK: indices(dev, topKs...), TopP: vector(dev, topPs...), Seed: seeds,
		}))
		if err != nil {
			t.Fatal(err)
		}
		for i, c := range cases {
			got := make([]float64, 4)
			for row := i; row < len(tokens); row += len(cases) {
				got[tokens[row]] += 1. / draws
			}
			if !slices.EqualFunc(got, c.want, func(g, w float64) bool { return math.Abs(g-w) <= 4.5*math.Sqrt(w*(1-w)/draws)+1e-9 }) {
				t.Errorf("%+v: got the shares %.3f", c, got)
			}
		}

		for row := 0; row < 10*len(cases); row += len(cases) {
			alone := core.RowSampling{Temperature: vector(dev, 1), Seed: core.Select(seeds, 0, row)}
			wantValues(t, core.SampleRows(core.Slice(logits, 0, 0, 1), alone), tokens[row])
		}
		wantKind(t, core.SampleRows(logits, core.RowSampling{Temperature: vector(dev, -1), Seed: seeds}), core.ErrArgument)
		wantKind(t, core.SampleRows(logits, core.RowSampling{Temperature: vector(dev, 1), TopP: vector(dev, 2), Seed: seeds}), core.ErrArgument)
	})
}

func TestRouteExperts(t *testing.T) {
	dev := openDevice(t, "cpu")
	logits := core.Log(vector(dev, 1, 4, 2, 3))
	for renormalize, want := range map[bool][]float32{false: {0.4, 0.3}, true: {4. / 7, 3. / 7}} {
		weights, experts := core.RouteExperts(logits, 2, renormalize)
		wantNear(t, "weights", weights, vector(dev, want...), 1e-6)
		wantValues[int64](t, experts, 1, 3)
	}
	weights, _ := core.RouteExperts(logits, 5, false)
	wantKind(t, weights, core.ErrArgument)
}

// With 4 experts, many rows are multiplied by every one. With 20 they are dealt into tiles.
func TestGroupedMatMul(t *testing.T) {
	dev := openDevice(t, "cpu")
	for _, experts := range []int{4, 20} {
		layouts := []*core.Tensor{core.Normal(dev, core.F32, 1, experts, 9, 5), core.T(core.Normal(dev, core.F32, 1, experts, 5, 9))}
		for _, tokens := range []int{0, 3, 13, 70, 1000} {
			// A token has two experts, or two rows.
			for _, counts := range [][2]int{{1, 2}, {2, 1}} {
				x := core.Normal(dev, core.F32, 2, tokens, counts[0], 9)
				even := core.MulScalar(core.Uniform(dev, core.F32, 3, tokens, counts[1]), float64(experts))
				for name, choices := range map[string]*core.Tensor{"even": even, "skewed": core.ClampMin(even, 2.5), "one": core.ClampMax(even, 0)} {
					groups := core.Cast(choices, core.I32)
					for _, weights := range layouts {
						want := core.Squeeze(core.MatMul(core.Unsqueeze(x, 2), core.Gather(weights, groups, 0)), 2)
						wantNear(t, fmt.Sprint(experts, tokens, counts, name), core.GroupedMatMul(x, weights, groups), want, 1e-5)
					}
				}
				if tokens > 0 {
					wantKind(t, core.GroupedMatMul(x, layouts[0], core.Full(dev, core.I64, experts, tokens, 2)), core.ErrIndex)
				}
			}
		}
	}
}
