package backendtest

import (
	"context"
	"flag"
	"os"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/internal/casefile"
)

// TestMain seeds the properties, so that a run repeats. The flags -rapid.seed and -rapid.checks explore further.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "500", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

func openWorker(t *testing.T, backend string, options ...core.OpenOption) *worker {
	t.Helper()
	w := &worker{suite: &Suite{Backend: backend, Options: options}}
	t.Cleanup(w.close)
	if err := w.open(t.Context()); err != nil {
		t.Fatal(err)
	}
	return w
}

// drawRecipe returns any sample of any operator, with ordinary values.
func drawRecipe(t *rapid.T) sampleRecipe {
	r := sampleRecipe{laidOut: allInputs, in: dense, out: dense, flavor: ordinary}
	// rapid favours the front of a list, and the seed undoes that.
	r.seed = rapid.Uint64().Draw(t, "seed")
	r.operator = pick(newRandom(r.seed, "operator"), core.Operators())
	r.dtype = pick(newRandom(r.seed, "dtype"), slices.Collect(r.operator.DTypes().Each()))
	r.size = size{rapid.IntRange(1, 20).Draw(t, "rows"), rapid.IntRange(1, 300).Draw(t, "length")}
	samples := r.operator.Samples(r.dtype, r.rows, r.length)
	if len(samples) == 0 {
		t.Skip("the operator has no sample of this size")
	}
	r.variant = rapid.IntRange(0, len(samples)-1).Draw(t, "variant")
	return r
}

// drawView returns a view whose axes lie in any order, each of them perhaps padded, stepped or reversed.
func drawView(t *rapid.T, elements dtype.DType, shape []int) op.View {
	view := op.View{DType: elements, Shape: shape, Strides: make([]int, len(shape)), Offset: rapid.IntRange(0, 9).Draw(t, "offset")}
	axes := make([]int, len(shape))
	for axis := range axes {
		axes[axis] = axis
	}
	span := rapid.IntRange(1, 2).Draw(t, "step")
	for _, axis := range rapid.Permutation(axes).Draw(t, "order") {
		view.Strides[axis] = span
		span *= max(shape[axis], 1) + rapid.IntRange(0, 2).Draw(t, "padding")
		if shape[axis] > 0 && rapid.Bool().Draw(t, "reversed") {
			view = view.Slice(axis, shape[axis]-1, shape[axis], -1)
		}
	}
	return view
}

func TestAnyViewActsAsItsDenseCopy(t *testing.T) {
	w := openWorker(t, "cpu")
	rapid.Check(t, func(t *rapid.T) {
		r := drawRecipe(t)
		sample, _ := r.sample()
		c := r.build(sample)
		outputs, err := evaluate(t.Context(), w.device, c)
		if err != nil {
			t.Fatal(err)
		}
		scatter := func(a *casefile.Array) *casefile.Array { return arrange(a, drawView(t, a.DType, a.Shape)) }
		for i, input := range c.Inputs {
			if input != nil {
				c.Inputs[i] = scatter(input)
			}
		}
		for _, output := range outputs {
			c.Want = append(c.Want, scatter(output))
		}
		if err := w.judge(t.Context(), c); err != nil {
			t.Fatalf("%v\n%v", err, c)
		}
	})
}

func TestFastPathsAgreeWithTheReference(t *testing.T) {
	for _, level := range []string{"", "avx2", "go"} {
		t.Run("TENON_CPU="+level, func(t *testing.T) {
			t.Setenv("TENON_CPU", level)
			w := &worker{suite: &Suite{Backend: "cpu"}}
			defer w.close()
			if err := w.open(t.Context()); err != nil {
				t.Skipf("this processor lacks the level: %v", err)
			}
			rapid.Check(t, func(t *rapid.T) {
				r := drawRecipe(t)
				r.in, r.out = rapid.SampledFrom(inputLayouts).Draw(t, "in"), rapid.SampledFrom(outputLayouts).Draw(t, "out")
				r.laidOut = rapid.IntRange(allInputs, 1).Draw(t, "laidOut")
				if err := r.try(t.Context(), w); err != nil {
					t.Fatalf("%s: %v", r.name(), err)
				}
			})
		})
	}
}

// Any two views of one buffer may overlap, and a write must act as if it had read all its inputs first.
func TestOverlappingWritesReadFirst(t *testing.T) {
	w := openWorker(t, "cpu")
	rapid.Check(t, func(t *rapid.T) {
		side := rapid.IntRange(1, 40).Draw(t, "side")
		c := &casefile.Case{Op: rapid.SampledFrom([]string{"copy", "add", "softmax", "cumsum", "matmul", "tril"}).Draw(t, "op")}
		storage := casefile.NewArray(dtype.F32, 2*(side+2)*(side+2)+10)
		tied.fill(storage, op.SampleInput{}, newRandom(0, c.Op))
		var views []op.View
		for range 3 {
			views = append(views, drawView(t, dtype.F32, []int{side, side}))
		}
		views[1] = views[rapid.IntRange(0, 1).Draw(t, "in place")]
		if c.Op != "add" && c.Op != "matmul" {
			views = views[:2]
		}
		for _, view := range views[1:] {
			c.Inputs = append(c.Inputs, viewOf(storage.Data, view))
		}
		want, err := evaluate(t.Context(), w.device, c)
		if err != nil {
			t.Fatal(err)
		}
		written, err := applyWithin(t.Context(), w.device, c, storage, views)
		if err != nil {
			t.Fatal(err)
		}
		tolerance := 1e-5
		if err := (casefile.Tolerance{RTol: &tolerance}).Compare(viewOf(written, views[0]).Dense(), want[0]); err != nil {
			t.Fatal(err)
		}
	})
}

// applyWithin writes the first view of storage from the others, and returns all of storage.
func applyWithin(ctx context.Context, device *core.Device, c *casefile.Case, storage *casefile.Array, views []op.View) ([]byte, error) {
	call, err := c.Bind()
	if err != nil {
		return nil, err
	}
	r := &run{device: device}
	defer r.free()
	whole, _ := r.place(storage)
	var operands []*core.Tensor
	for _, view := range views {
		operands = append(operands, core.AsStrided(whole, view.Shape, view.Strides, view.Offset))
	}
	r.tensors = append(r.tensors, operands...)
	call.ApplyInto(operands[:1], operands[1:]...)
	return core.ToBytes(ctx, whole)
}
