package gpu_test

import (
	"fmt"
	"testing"

	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/internal/gputest"
	"github.com/tenon/tenon/sdk"
)

// About half of the indices are out of range, on both sides.
func TestScatterAdd(t *testing.T) {
	cases := []struct {
		index, update              dtype.DType
		outer, count, inner, limit int
		layout                     gputest.Layout
	}{
		{dtype.I32, dtype.F32, 2, 9, 3, 4, gputest.Scrambled},
		{dtype.I32, dtype.F32, 1, 3000, 1, 3, gputest.Dense},
		{dtype.I32, dtype.BF16, 3, 200, 5, 40, gputest.Padded},
		{dtype.I64, dtype.I8, 1, 129, 70, 2, gputest.Misaligned},
	}
	gputest.Each(t, func(t *testing.T, d gputest.Device) {
		t.Helper()
		for _, c := range cases {
			indices := gputest.NewTensor(c.index, c.layout, c.count).Fill(integersBelow(c.limit + 1))
			updates := gputest.NewTensor(c.update, c.layout, c.outer, c.count, c.inner).Fill(integersBelow(100))
			into := gputest.NewTensor(c.update.Wide(), c.layout, c.outer, c.limit, c.inner).Fill(integersBelow(10))
			step := op.ScatterAdd{Indices: indices.View, Updates: updates.View, Into: into.View}
			matchReference(t, d, fmt.Sprint(c), func(d sdk.Device) (sdk.Kernel, error) { return d.ScatterAdd(&step) }, indices, updates, into)
		}
	})
}
