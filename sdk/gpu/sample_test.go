package gpu_test

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/internal/gputest"
	"github.com/tenon/tenon/sdk"
)

// drawTokens samples a row of logits some number of times.
func drawTokens(t *testing.T, d sdk.Device, row gputest.Tensor, draws int, attrs string) []float64 {
	t.Helper()
	row.View = row.InsertAxis(0, draws, 0)
	out := gputest.NewTensor(dtype.I64, gputest.Dense, draws)
	return gputest.RunOn(t, d, specialize(t, d, "sample", attrs, out.View, row.View), row, out, gputest.Tensor{})[1].Values()
}

// probabilities applies the definition of sample.
func probabilities(logits []float64, temperature float64, topK int, topP float64) map[float64]float64 {
	order := make([]int, len(logits))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(i, j int) int { return cmp.Compare(logits[j], logits[i]) })
	order = order[:cmp.Or(topK, len(order))]
	weight := func(token int) float64 { return math.Exp((logits[token] - logits[order[0]]) / temperature) }
	var total, kept float64
	for _, token := range order {
		total += weight(token)
	}
	shares := map[float64]float64{}
	for _, token := range order {
		if kept < topP*total && weight(token) > 0 {
			shares[float64(token)] = weight(token)
			kept += weight(token)
		}
	}
	for token := range shares {
		shares[token] /= kept
	}
	return shares
}

func TestSampleDrawsTheDistribution(t *testing.T) {
	backends := gputest.Backends()
	for i, c := range []struct {
		dtype             dtype.DType
		layout            gputest.Layout
		length, draws     int
		temperature, topP float64
		topK              int
	}{
		{dtype.F32, gputest.Dense, 20000, 120, 1, 0.7, 0},
		{dtype.BF16, gputest.Misaligned, 600, 400, 2, 0.8, 7},
		{dtype.F16, gputest.Scrambled, 13, 2000, 0.7, 1, 0},
		{dtype.F32, gputest.Misaligned, 40000, 40, 1, 0.5, 0},
		{dtype.F32, gputest.Dense, 24, 3000, 3, 0.45, 0},
	} {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			d := gputest.Open(t, backends[i%len(backends)])
			if len(backends) == 1 {
				c.draws *= 200 // a real GPU can afford a sharper test
			}
			// A dozen likely tokens, some of them tied, are spread over the row.
			row := gputest.NewTensor(c.dtype, c.layout, c.length).Fill(func(i int) float64 {
				if gap := c.length / 12; i%gap == gap-1 {
					return 100 + float64(i/gap*5%7)/4
				}
				return math.Inf(-1)
			})
			want, counts := probabilities(row.Values(), c.temperature, c.topK, c.topP), map[float64]float64{}
			attrs := fmt.Sprintf(`{"temperature": %g, "top_k": %d, "top_p": %g, "seed": 5}`, c.temperature, c.topK, c.topP)
			tokens := drawTokens(t, d, row, c.draws, attrs)
			for _, token := range tokens {
				if counts[token]++; want[token] == 0 {
					t.Fatalf("drew token %g, which is not kept", token)
				}
			}
			chiSquared := 0.0
			for token, share := range want {
				expected := share * float64(c.draws)
				chiSquared += (counts[token] - expected) * (counts[token] - expected) / expected
			}
			// With up to 12 degrees of freedom, chance passes this less than once in 10,000 seeds.
			if chiSquared > 40 {
				t.Errorf("chi-squared is %g: drew %v, want shares %v", chiSquared, counts, want)
			}
			if first, again := drawTokens(t, d, row, 8, attrs), drawTokens(t, d, row, 8, attrs); !slices.Equal(first, again) {
				t.Errorf("one seed drew %v and then %v", first, again)
			}
		})
	}
}

func TestSampleWhereOneTokenIsForced(t *testing.T) {
	d, inf := gputest.Default(t), math.Inf(1)
	for _, c := range []struct {
		logits []float64
		attrs  string
		want   float64
	}{
		{[]float64{1, 3, 3}, `{"top_p": 0}`, 1},
		{[]float64{1, 3, 3}, `{"top_k": 2, "top_p": 0.4}`, 1},
		{[]float64{-3e38, 3e38, 2e38}, `{"temperature": 1e-300}`, 1},
		{[]float64{-inf, -inf, -5}, `{"temperature": 1e300}`, 2},
		{[]float64{9, inf, 9}, `{}`, 1},
		{[]float64{9, 9, math.NaN()}, `{"top_p": 0.5}`, 2},
		{[]float64{-inf, -inf, -inf}, `{}`, 0},
	} {
		row := gputest.NewTensor(dtype.F32, gputest.Dense, len(c.logits)).Fill(func(i int) float64 { return c.logits[i] })
		gputest.Near(t, fmt.Sprint(c), drawTokens(t, d, row, 20, c.attrs), slices.Repeat([]float64{c.want}, 20), 0)
	}
}
