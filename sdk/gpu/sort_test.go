package gpu_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/internal/gputest"
	"github.com/tenon/tenon/sdk"
)

func TestSort(t *testing.T) {
	patterns := map[string]func(int) float64{
		"distinct": integersBelow(1 << 20),
		"ties":     integersBelow(20),
		"constant": func(int) float64 { return math.NaN() },
		"rising":   func(i int) float64 { return float64(i) },
		"special": func(i int) float64 {
			return []float64{0, math.NaN(), -1, math.Inf(1), math.Copysign(0, -1), math.Inf(-1), -math.NaN()}[i*i%11%7]
		},
		// A few piles of a selection hold all the large values, which overflows its pool.
		"clumped": func(i int) float64 { return float64((i%128)<<16 + i) },
	}
	cases := []struct {
		dtype   dtype.DType
		rows    []int
		n, k    int
		layout  gputest.Layout
		pattern string
	}{
		{dtype.F32, []int{3}, 1, 1, gputest.Dense, "distinct"},
		{dtype.F32, []int{5, 60}, 7, 7, gputest.Scrambled, "special"},
		{dtype.F32, []int{9}, 300, 8, gputest.Padded, "ties"},
		{dtype.F32, []int{2}, 2049, 2049, gputest.Dense, "special"},
		{dtype.F32, []int{2}, 11000, 11000, gputest.Misaligned, "distinct"},
		{dtype.F32, []int{2}, 11000, 300, gputest.Scrambled, "ties"},
		{dtype.F32, []int{1}, 9000, 2500, gputest.Dense, "rising"},
		{dtype.F32, []int{2, 2}, 8200, 50, gputest.Scrambled, "distinct"},
		{dtype.F32, []int{1}, 20000, 1, gputest.Dense, "special"},
		{dtype.F32, []int{1}, 9000, 128, gputest.Dense, "constant"},
		{dtype.F32, []int{1}, 8192, 64, gputest.Dense, "clumped"},
		{dtype.F32, []int{2}, 33000, 50, gputest.Dense, "distinct"},
		{dtype.F32, []int{1}, 9000, 9, gputest.Dense, "rising"},
		{dtype.F32, []int{3}, 8200, 12, gputest.Scrambled, "ties"},
		{dtype.BF16, []int{2}, 600, 100, gputest.Misaligned, "distinct"},
		{dtype.I64, []int{1}, 40000, 128, gputest.Dense, "distinct"},
		{dtype.F64, []int{2}, 2500, 2500, gputest.Padded, "special"},
		{dtype.U8, []int{4}, 33, 33, gputest.Dense, "ties"},
		{dtype.Bool, []int{4}, 33, 20, gputest.Dense, "ties"},
	}
	gputest.Each(t, func(t *testing.T, d gputest.Device) {
		t.Helper()
		for _, c := range cases {
			rowsOf := func(t dtype.DType, length int) gputest.Tensor {
				return gputest.NewTensor(t, c.layout, append(slices.Clone(c.rows), length)...)
			}
			in, values, indices := rowsOf(c.dtype, c.n).Fill(patterns[c.pattern]), rowsOf(c.dtype, c.k), rowsOf(dtype.I64, c.k)
			for _, descending := range []bool{false, true} {
				step := op.Sort{In: in.View, Values: values.View, Indices: indices.View, Descending: descending}
				matchReference(t, d, fmt.Sprint(c, descending), func(d sdk.Device) (sdk.Kernel, error) { return d.Sort(&step) }, in, values, indices)
			}
		}
	})
}
