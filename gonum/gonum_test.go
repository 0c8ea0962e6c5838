package gonum_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"testing"

	"gonum.org/v1/gonum/mat"

	_ "github.com/tenon/tenon/backends/cpu"
	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/gonum"
)

func Example() {
	ctx := context.Background()
	dev, err := core.Open(ctx, "cpu")
	if err != nil {
		log.Fatal(err)
	}
	defer dev.Close()

	a := gonum.FromMatrix(dev, mat.NewDense(2, 2, []float64{1, 2, 3, 4}))
	square, err := gonum.ToDense(ctx, core.MatMul(a, a))
	fmt.Println(square.RawMatrix().Data, err)
	// Output: [7 10 15 22] <nil>
}

func TestRoundTrips(t *testing.T) {
	dev, err := core.Open(t.Context(), "cpu")
	if err != nil {
		t.Fatal(err)
	}
	defer dev.Close()
	m := mat.NewDense(3, 3, []float64{1, 2, 3, 4, 5, 6, 7, 8, 9})
	for _, want := range []mat.Matrix{m, m.T(), m.Slice(0, 2, 0, 3), m.Slice(1, 3, 1, 2), mat.NewDiagDense(2, []float64{1, 2})} {
		got, err := gonum.ToDense(t.Context(), core.Cast(gonum.FromMatrix(dev, want), core.I16))
		if err != nil || !mat.Equal(got, want) {
			t.Errorf("got %v, %v; want %v", got, err, want)
		}
	}
	if got, err := gonum.ToVecDense(t.Context(), gonum.FromVector(dev, m.ColView(1))); err != nil || !mat.Equal(got, m.ColView(1)) {
		t.Errorf("got %v, %v", got, err)
	}
	for _, x := range []*core.Tensor{core.Ones(dev, core.F32, 3), gonum.FromMatrix(dev, &mat.Dense{})} {
		if _, err := gonum.ToDense(t.Context(), x); !errors.Is(err, core.ErrShape) {
			t.Errorf("shape %v gives %v", x.Shape(), err)
		}
	}
}
