package backendtest

import (
	"context"
	"math"
	"math/cmplx"
	"slices"

	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/internal/casefile"
)

// The suite's only tolerances. Integers and bools must match exactly. A float may differ from the
// result in f64 by one rounding to its dtype, and by as much as that result moves when the inputs
// move by a few roundings of the dtype that sums run in. So a sum that cancels gets the room that
// it needs, a narrow float must be rounded once, and no operator needs a figure of its own.
const (
	// The inputs move by baseRoundings + √n roundings, where n is their longest axis.
	baseRoundings = 16
	// probes is how many times they move.
	probes = 12
)

func sumRoundings(terms int) float64 { return baseRoundings + math.Sqrt(float64(terms)) }

// roundedInputs names, for an operator that may round an intermediate to its own dtype,
// the input whose rounding has the same effect: attention's probabilities multiply v.
var roundedInputs = map[string]int{"attention": 2}

// judge verifies a case on the worker's device, within these tolerances.
func (w *worker) judge(ctx context.Context, c *casefile.Case) error {
	j := &judge{reference: w.reference, c: c}
	compare := j.compare
	if c.Op == "sample" {
		compare = compareDraws(c)
	}
	if err := verify(ctx, w.device, c, compare); err != nil {
		c.Tolerance = j.tolerance()
		return &counterexample{c, err}
	}
	return nil
}

// A judge compares a backend's outputs for one case with the reference's.
type judge struct {
	reference *core.Device
	c         *casefile.Case
	// exact is the outputs in f64, and spread how far each element moves.
	// They are found only when the reference's own outputs do not settle the matter.
	exact  []*casefile.Array
	spread [][]float64
}

func (j *judge) compare(ctx context.Context, output int, got, want *casefile.Array) error {
	t := want.DType.Real()
	if !t.In(dtype.Floats) {
		return casefile.Tolerance{}.Compare(got, want)
	}
	var probeErr error
	err := casefile.Compare(got, want, func(place int) bool {
		g, w := got.Complex(place), want.Complex(place)
		if finite(w) && cmplx.Abs(g-w) <= baseRoundings*roundoff(t.Wide())*cmplx.Abs(w) {
			return true
		}
		if j.exact == nil && probeErr == nil {
			probeErr = j.probe(ctx)
		}
		return probeErr == nil && acceptable(t, g, j.exact[output].Complex(place), j.spread[output][place])
	})
	if probeErr != nil {
		return probeErr
	}
	return err
}

// acceptable reports whether got could be a rounding to t of a value within spread of exact.
func acceptable(t dtype.DType, got, exact complex128, spread float64) bool {
	if finite(exact) {
		spread += baseRoundings * roundoff(t.Wide()) * cmplx.Abs(exact)
	}
	scalar := casefile.NewArray(t)
	round := func(x float64) float64 {
		scalar.SetFloat(0, x)
		return scalar.Float(0)
	}
	near := func(got, exact float64) bool {
		return casefile.Distance(got, exact) == 0 || round(exact-spread) <= got && got <= round(exact+spread)
	}
	return near(real(got), real(exact)) && near(imag(got), imag(exact))
}

// probe runs the case on the reference in f64: as it is, and then with its inputs moved.
func (j *judge) probe(ctx context.Context) (err error) {
	if j.exact, err = evaluate(ctx, j.reference, j.widened(0)); err != nil {
		return err
	}
	for _, exact := range j.exact {
		j.spread = append(j.spread, make([]float64, exact.Len()))
	}
	for probe := range uint64(probes) {
		moved, err := evaluate(ctx, j.reference, j.widened(probe+1))
		if err != nil {
			return err
		}
		for output, spread := range j.spread {
			for place := range spread {
				if step := moved[output].Complex(place) - j.exact[output].Complex(place); finite(step) {
					spread[place] = max(spread[place], cmplx.Abs(step))
				}
			}
		}
	}
	return nil
}

// widened returns the case with the inputs that it computes on in f64 or c128. Any probe but 0 moves them at random.
func (j *judge) widened(probe uint64) *casefile.Case {
	c, random := *j.c, newRandom(probe, j.c.Name)
	c.Inputs = slices.Clone(c.Inputs)
	computed, longest := dtype.Floats|dtype.Complexes, 1
	if c.Want[0].DType.Real() == dtype.F64 {
		computed |= dtype.SetOf(c.Inputs[0].DType) // a real function of integers
	}
	for _, input := range c.Inputs {
		if input != nil {
			longest = slices.Max(append([]int{longest}, input.Shape...))
		}
	}
	for i, input := range c.Inputs {
		if input == nil || !input.DType.In(computed) {
			continue
		}
		reach := sumRoundings(longest) * roundoff(c.Want[0].DType.Real().Wide())
		if rounded, ok := roundedInputs[c.Op]; ok && rounded == i {
			reach += 2 * roundoff(input.DType)
		}
		wide := dtype.F64
		if input.DType.In(dtype.Complexes) {
			wide = dtype.C128
		}
		// Where a view repeats an element, its roundings may add up or may not cancel.
		// So it moves as one in half of the probes, and as many in the others.
		if probe%2 == 1 {
			input = input.Dense()
		}
		moved := *input
		moved.DType, moved.Data = wide, make([]byte, input.Len()*wide.Size())
		c.Inputs[i] = &moved
		from, to := input.Parts(), moved.Parts()
		for place := range to.Len() {
			to.SetFloat(place, from.Float(place)*(1+float64(min(probe, 1))*reach*(2*random.Float64()-1)))
		}
	}
	return &c
}

// tolerance returns what comes nearest to the judge in a case file.
func (j *judge) tolerance() casefile.Tolerance {
	if j.exact == nil || !j.c.Want[0].DType.Real().In(dtype.Floats) {
		return casefile.Tolerance{}
	}
	t := j.c.Want[0].DType.Real()
	rtol := baseRoundings * roundoff(t.Wide())
	atol := slices.Max(append(slices.Concat(j.spread...), 0))
	return casefile.Tolerance{RTol: &rtol, ATol: &atol}
}

// roundoff returns the largest relative error of rounding to a float dtype.
func roundoff(t dtype.DType) float64 { return math.Ldexp(1, -precisions[t]) }

func finite(z complex128) bool { return !cmplx.IsInf(z) && !cmplx.IsNaN(z) }
