package backendtest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/internal/casefile"
)

// A size is what an operator scales its samples by.
type size struct{ rows, length int }

// allInputs stands for every input where one is named.
const allInputs = -1

// A sampleRecipe is one of an operator's samples at some size, layout and values.
type sampleRecipe struct {
	operator *core.Operator
	dtype    dtype.DType
	variant  int
	size
	// The input numbered laidOut, or all of them, has the layout in. The others are dense.
	laidOut int
	in, out layout
	flavor  flavor
	seed    uint64
}

func (r sampleRecipe) name() string {
	name := fmt.Sprintf("%s/%v/%d/%dx%d/%s/%s", r.operator.Name(), r.dtype, r.variant, r.rows, r.length, r.flavor, r.in)
	if r.laidOut != allInputs {
		name += fmt.Sprint("-", r.laidOut)
	}
	if r.out != dense {
		name += "/into-" + string(r.out)
	}
	return name
}

// sample returns the operator's sample, which some sizes do not have.
func (r sampleRecipe) sample() (_ op.Sample, ok bool) {
	samples := r.operator.Samples(r.dtype, r.rows, r.length)
	if r.variant >= len(samples) {
		return op.Sample{}, false
	}
	return samples[r.variant], true
}

func (r sampleRecipe) build(sample op.Sample) *casefile.Case {
	c := &casefile.Case{Name: r.name(), Op: r.operator.Name(), Attrs: json.RawMessage(sample.Attrs)}
	random := newRandom(r.seed, c.Name)
	for i, input := range sample.Inputs {
		var a *casefile.Array
		if input.DType != 0 {
			in := dense
			if r.laidOut == allInputs || r.laidOut == i {
				in = r.in
			}
			a = poisoned(in.view(input.DType, input.Shape))
			r.flavor.fill(a, input, random)
		}
		c.Inputs = append(c.Inputs, a)
	}
	return c
}

func (r sampleRecipe) try(ctx context.Context, w *worker) error {
	sample, ok := r.sample()
	if !ok {
		return errSkipped
	}
	c := r.build(sample)
	outputs, err := evaluate(ctx, w.reference, c)
	if kind, _ := errors.AsType[op.ErrorKind](err); kind == op.ErrShape && r.rows*r.length == 0 {
		c.Error = kind.Error() // as for the largest of nothing
	} else if err != nil {
		return fmt.Errorf("on the reference: %w", err)
	}
	for _, output := range outputs {
		c.Want = append(c.Want, arrange(output, r.out.view(output.DType, output.Shape)))
	}
	return w.judge(ctx, c)
}

func (r sampleRecipe) smaller() []recipe {
	var recipes []recipe
	vary := func(change func(*sampleRecipe)) {
		changed := r
		if change(&changed); changed != r {
			recipes = append(recipes, changed)
		}
	}
	vary(func(s *sampleRecipe) { s.rows = min(s.rows, 1) })
	vary(func(s *sampleRecipe) { s.length = min(s.length, 2) })
	vary(func(s *sampleRecipe) { s.out = dense })
	vary(func(s *sampleRecipe) { s.in, s.laidOut = dense, allInputs })
	for _, divisor := range []int{2, 4, 16} {
		vary(func(s *sampleRecipe) { s.length = shorten(s.length, divisor) })
		vary(func(s *sampleRecipe) { s.rows = shorten(s.rows, divisor) })
	}
	return recipes
}

// shorten takes a fraction off n, or else 1, and stops at 1.
func shorten(n, divisor int) int { return max(n-max(n/divisor, 1), min(n, 1)) }
