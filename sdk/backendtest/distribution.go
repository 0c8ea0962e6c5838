package backendtest

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"slices"

	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/internal/casefile"
)

// A sampling is the attributes of sample. Backends agree on its distribution, and not on the token that a seed draws.
type sampling struct {
	Temperature float64 `json:"temperature"`
	TopK        int     `json:"top_k"`
	TopP        float64 `json:"top_p"`
	Seed        uint64  `json:"seed"`
}

// chances returns the probability of each token that is kept.
func (s sampling) chances(logits []float64) map[int]float64 {
	order := make([]int, len(logits))
	for token := range order {
		order[token] = token
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(logits[b], logits[a]) })
	if s.Temperature == 0 {
		return map[int]float64{order[0]: 1}
	}
	if s.TopK > 0 {
		order = order[:min(s.TopK, len(order))]
	}
	weight := func(token int) float64 { return math.Exp((logits[token] - logits[order[0]]) / s.Temperature) }
	var total, kept float64
	for _, token := range order {
		total += weight(token)
	}
	chances := make(map[int]float64)
	for _, token := range order {
		chances[token] = weight(token)
		if kept += weight(token); kept >= s.TopP*total {
			break
		}
	}
	for token := range chances {
		chances[token] /= kept
	}
	return chances
}

// compareDraws returns a comparison that accepts, for a case of sample, any token that has a chance.
func compareDraws(c *casefile.Case) comparison {
	return func(_ context.Context, _ int, got, want *casefile.Array) error {
		s := sampling{Temperature: 1, TopP: 1}
		if len(c.Attrs) > 0 {
			if err := json.Unmarshal(c.Attrs, &s); err != nil {
				return err
			}
		}
		logits := c.Inputs[0].Floats()
		length := c.Inputs[0].View().Length(-1)
		s.TopP += sumRoundings(length) * roundoff(dtype.F32)
		return casefile.Compare(got, want, func(row int) bool {
			return s.chances(logits[row*length : (row+1)*length])[int(got.Bits(row))] > 0
		})
	}
}

// A distributionCheck draws from one row of logits many times, and holds the counts to a chi-squared test.
type distributionCheck struct {
	tokens int
	sampling
}

const draws = 4096

func distributionChecks(seed uint64) group {
	return group{
		distributionCheck{12, sampling{Temperature: 1, TopP: 1, Seed: seed}},
		distributionCheck{90, sampling{Temperature: 1, TopK: 9, TopP: 1, Seed: seed}},
		distributionCheck{40, sampling{Temperature: 1.5, TopP: 0.7, Seed: seed}},
		distributionCheck{150, sampling{Temperature: 0.7, TopK: 20, TopP: 0.8, Seed: seed}},
	}
}

func (d distributionCheck) name() string {
	return fmt.Sprintf("distribution/sample/top-k-%d/top-p-%g", d.TopK, d.TopP)
}

func (d distributionCheck) run(ctx context.Context, w *worker) error {
	logits, random := casefile.NewArray(dtype.F32, d.tokens), newRandom(d.Seed, d.name())
	for token := range d.tokens {
		logits.SetFloat(token, 3*random.Float64())
	}
	chances := d.chances(logits.Floats())
	logits.Shape, logits.Strides = []int{draws, d.tokens}, []int{0, 1}
	attrs, err := json.Marshal(d.sampling)
	if err != nil {
		return err
	}
	outputs, err := evaluate(ctx, w.device, &casefile.Case{Op: "sample", Attrs: attrs, Inputs: []*casefile.Array{logits}})
	if err != nil {
		return err
	}
	counts := make(map[int]float64)
	for draw := range draws {
		token := int(outputs[0].Bits(draw))
		if chances[token] == 0 {
			return fmt.Errorf("drew token %d, which top-k and top-p leave out", token)
		}
		counts[token]++
	}
	var statistic float64
	for token, chance := range chances {
		excess := counts[token] - draws*chance
		statistic += excess * excess / (draws * chance)
	}
	if limit := chiSquaredLimit(len(chances) - 1); statistic > limit {
		return fmt.Errorf("chi-squared over %d tokens is %.1f, and should be under %.1f", len(chances), statistic, limit)
	}
	return nil
}

// chiSquaredLimit returns what the statistic passes once in a million times, by the Wilson-Hilferty approximation.
func chiSquaredLimit(degrees int) float64 {
	const deviations = 4.75
	variance := 2 / (9 * float64(degrees))
	return float64(degrees) * math.Pow(1-variance+deviations*math.Sqrt(variance), 3)
}
