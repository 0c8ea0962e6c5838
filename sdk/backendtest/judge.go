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

// The suite's tolerances. Integers and bools must match exactly. A float may differ from the
// result in f64 by one rounding to its dtype, and by as much as that result moves when the inputs
// move by a few roundings of the dtype that sums run in. So a sum that cancels gets the room that
// it needs, and a narrow float must be rounded once.
const (
	// The inputs move by baseRoundings + √n roundings, where n is their longest axis.
	baseRoundings = 16
	// probes is the most times that they move.
	probes = 12
)

func sumRoundings(terms int) float64 { return baseRoundings + math.Sqrt(float64(terms)) }

// judge verifies a case on the worker's device, within these tolerances.
func (w *worker) judge(ctx context.Context, c *casefile.Case) error {
	operator, err := core.LookupOperator(c.Op)
	if err != nil {
		return err
	}
	j := &judge{reference: w.reference, c: c, inputs: operator.Inputs()}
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
	inputs    []string
	// exact is the outputs in f64, and spread how far each element moves.
	// Each probe is slow and can only widen the spread, so it waits for an element that needs it.
	exact  []*casefile.Array
	spread [][]float64
	probed uint64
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
		if want.DType != t && !finite(g) && !finite(w) {
			return true // which parts of an infinite complex number are NaN depends on fused products
		}
		for j.exact == nil || !acceptable(t, g, j.exact[output].Complex(place), j.spread[output][place]) {
			if j.probed > probes || probeErr != nil {
				return false
			}
			probeErr = j.probe(ctx)
		}
		return true
	})
	if probeErr != nil {
		return probeErr
	}
	return err
}

// acceptable reports whether got could be a rounding to t of a value within spread of exact.
func acceptable(t dtype.DType, got, exact complex128, spread float64) bool {
	if finite(exact) {
		spread += baseRoundings * max(roundoff(t.Wide())*cmplx.Abs(exact), smallestNormal(t.Wide()))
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

// probe runs the case on the reference in f64: the first time as it is, and after that with its inputs moved.
func (j *judge) probe(ctx context.Context) error {
	outputs, err := evaluate(ctx, j.reference, j.widened(j.probed))
	if err != nil {
		return err
	}
	if j.probed++; j.exact == nil {
		for _, exact := range outputs {
			var least float64
			if unit := leeways[j.c.Op].unit; unit != nil {
				least = baseRoundings * unit(j.c.Want[0].DType.Real(), exact)
			}
			j.exact, j.spread = append(j.exact, exact), append(j.spread, slices.Repeat([]float64{least}, exact.Len()))
		}
	}
	for output, spread := range j.spread {
		for place := range spread {
			if step := outputs[output].Complex(place) - j.exact[output].Complex(place); finite(step) {
				spread[place] = max(spread[place], cmplx.Abs(step))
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
		name := j.inputs[min(i, len(j.inputs)-1)]
		if input == nil || !input.DType.In(computed) || name == "scales?" { // those of quantized weights are always f32
			continue
		}
		reach := sumRoundings(longest) * roundoff(c.Want[0].DType.Real().Wide())
		if name == leeways[c.Op].narrowed {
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

// smallestNormal is what a step that underflows may lose. The rules' own checks hold backends to keeping subnormals.
func smallestNormal(wide dtype.DType) float64 {
	if wide == dtype.F64 {
		return 0x1p-1022
	}
	return 0x1p-126
}

func finite(z complex128) bool { return !cmplx.IsInf(z) && !cmplx.IsNaN(z) }
