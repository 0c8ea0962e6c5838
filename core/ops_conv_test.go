package core_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/tenon/tenon/core"
)

// The transpose of a linear map A is the one for which y·Aᵀx = x·Ay. The CPU folds in one way, and other devices in another.
func TestConvTransposeIsTheTransposeOfConv(t *testing.T) {
	both, large := []string{"cpu", "reference"}, []string{"cpu"}
	for _, c := range []struct {
		backends  []string
		x, weight []int
		geometry  core.Convolution
	}{
		{both, []int{3, 4, 5, 6}, []int{4, 3, 4, 4}, core.Convolution{Stride: []int{2, 2}, Padding: []int{1, 1}}},
		{both, []int{2, 3, 7, 4}, []int{3, 2, 3, 5}, core.Convolution{Stride: []int{4, 3}, Padding: []int{5, 0}, Dilation: []int{6, 2}, Groups: 3}},
		// These have too many terms to unroll.
		{both, []int{1, 2, 3, 2, 5}, []int{2, 2, 3, 3, 15}, core.Convolution{Stride: []int{1, 2, 1}, Dilation: []int{2, 1, 1}}},
		{both, []int{1, 2, 2, 3, 2}, []int{2, 1, 2, 3, 14}, core.Convolution{Stride: []int{2, 2, 2}, Dilation: []int{2, 3, 3}, Groups: 2}},
		{both, []int{1, 2, 9}, []int{2, 1, 64}, core.Convolution{Stride: []int{2}, Groups: 2}},
		// These take several products, of some rows or some images.
		{large, []int{1, 2, 301, 200}, []int{2, 6, 5, 4}, core.Convolution{Stride: []int{3, 2}, Padding: []int{4, 1}, Dilation: []int{2, 1}}},
		{large, []int{5, 2, 100, 100}, []int{2, 12, 2, 4}, core.Convolution{Stride: []int{3, 2}}},
		{large, []int{1, 2, 90_001}, []int{2, 2, 31}, core.Convolution{Stride: []int{2}, Padding: []int{40}}},
		// This has more outputs than f32 can divide.
		{large, []int{1, 1, 70_000}, []int{1, 1, 14 * 31}, core.Convolution{Stride: []int{31}}},
	} {
		for _, backend := range c.backends {
			t.Run(fmt.Sprint(backend, c.x, c.weight), func(t *testing.T) {
				dev := openDevice(t, backend)
				integers := func(seed uint64, shape []int) *core.Tensor {
					return core.Round(core.MulScalar(core.Normal(dev, core.F64, seed, shape...), 9))
				}
				x, weight := integers(1, c.x), integers(2, c.weight)
				spread := core.ConvTranspose(x, weight, nil, c.geometry)
				y := integers(3, spread.Shape())
				want, err := core.ToSlice[float64](t.Context(), core.Sum(core.Mul(x, core.Conv(y, weight, nil, c.geometry))))
				if err != nil || slices.Contains(want, 0) {
					t.Fatal(want, err)
				}
				wantValues(t, core.Sum(core.Mul(y, spread)), want...)
			})
		}
	}
}
