package backendtest

import (
	"context"
	"errors"
	"hash/fnv"
	"math/rand/v2"

	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/internal/casefile"
)

// A recipe makes a case whose expected result comes from the reference.
type recipe interface {
	name() string
	// try checks the case. A wrong result is a [*counterexample].
	try(context.Context, *worker) error
	// smaller returns simpler recipes, the boldest first.
	smaller() []recipe
}

// A counterexample is a failure with the case that shows it.
type counterexample struct {
	failing *casefile.Case
	error
}

func (c *counterexample) Unwrap() error { return c.error }

// A recipeCheck tries a recipe, and shrinks it if it fails.
type recipeCheck struct{ recipe }

// mostShrinks bounds the tries spent on one failure, since each may compile a kernel.
const mostShrinks = 60

func (c recipeCheck) run(ctx context.Context, w *worker) error {
	failure := c.try(ctx, w)
	if !shrinkable(failure) {
		return failure
	}
	candidates := c.smaller()
	for tries := 0; tries < mostShrinks && len(candidates) > 0; tries++ {
		candidate := candidates[0]
		switch err := candidate.try(ctx, w); {
		case errors.Is(err, core.ErrBackendLost):
			return err
		case shrinkable(err):
			failure, candidates = err, candidate.smaller()
		default:
			candidates = candidates[1:]
		}
	}
	return failure
}

func shrinkable(err error) bool {
	_, shown := errors.AsType[*counterexample](err)
	return shown && !errors.Is(err, core.ErrBackendLost) && !errors.Is(err, errSkipped)
}

func hash(text string) uint64 {
	h := fnv.New64a()
	h.Write([]byte(text))
	return h.Sum64() >> 16 // the low bits of FNV mix poorly
}

// newRandom returns a stream that depends on nothing but its arguments, so that a filter changes no check.
func newRandom(seed uint64, name string) *rand.Rand { return rand.New(rand.NewPCG(seed, hash(name))) }
