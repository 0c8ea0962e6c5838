package gpu_test

import (
	"fmt"
	"math"
	"math/cmplx"
	"testing"

	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/internal/gputest"
)

// directTransform returns the parts of a row's first terms, by the definition. An element has one or two parts.
func directTransform(row []float64, parts, terms int) (out []float64) {
	length := len(row) / parts
	for k := range terms {
		var sum complex128
		for at, part := range row {
			sum += cmplx.Rect(part, math.Pi*(float64(at%parts)/2-2*float64(at/parts*k%length)/float64(length)))
		}
		out = append(out, real(sum), imag(sum))
	}
	return out
}

// Each radix comes first and last, some lengths have a large factor, and there are rows enough for a block to take several turns.
func TestFourier(t *testing.T) {
	cases := []struct{ rows, points int }{
		{5, 2}, {9, 3}, {3, 4}, {7, 7}, {9001, 8}, {4, 12}, {1, 15}, {3, 16}, {2, 25}, {5, 32}, {3, 35}, {2, 63}, {600, 64},
		{3, 200}, {2, 210}, {70, 512}, {3, 256}, {1, 960}, {700, 11}, {3, 13}, {2, 53}, {40, 143}, {1, 251},
	}
	gputest.Each(t, func(t *testing.T, d gputest.Device) {
		t.Helper()
		for _, c := range cases {
			for operator, input := range map[string]dtype.DType{"fft": dtype.C64, "rfft": dtype.F32} {
				parts := input.Size() / dtype.F32.Size()
				length, terms := 2*c.points/parts, c.points+2-parts
				x := gputest.NewTensor(dtype.F32, gputest.Dense, c.rows, 2*c.points).Normal(1)
				out := gputest.NewTensor(dtype.F32, gputest.Dense, c.rows, 2*terms)
				kernel := specialize(t, d, operator, `{}`,
					op.View{DType: dtype.C64, Shape: []int{c.rows, terms}, Strides: []int{terms, 1}},
					op.View{DType: input, Shape: []int{c.rows, length}, Strides: []int{length, 1}})
				got, values := gputest.RunOn(t, d, kernel, x, out)[1].Values(), x.Values()
				for row := c.rows - 1; row >= 0; row -= c.rows/4 + 1 {
					want := directTransform(values[row*2*c.points:][:2*c.points], parts, terms)
					gputest.Near(t, fmt.Sprint(operator, c, row), got[row*2*terms:][:2*terms], want, 1e-6*math.Sqrt(float64(length)))
				}
			}
		}
	})
}
