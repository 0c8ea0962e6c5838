package cpu_test

import (
	"fmt"
	"math"
	"math/cmplx"
	"slices"
	"testing"

	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/internal/gputest"
)

// complexRows returns a tensor of normal numbers, and those numbers. The step is that between a row's elements.
func complexRows(d dice, t dtype.DType, rows, length, step int) (tensor, []complex128) {
	parts := gputest.NewTensor(t.Real(), gputest.Dense, rows, length, step, 2)
	parts.View = parts.At(2, 0)
	values := asComplex(parts.Normal(d.Uint64()).Values())
	parts.DType, parts.Shape, parts.Strides = t, []int{rows, length}, []int{length * step, step}
	return parts, values
}

func asComplex(parts []float64) (zs []complex128) {
	for z := range slices.Chunk(parts, 2) {
		zs = append(zs, complex(z[0], z[1]))
	}
	return zs
}

// bySums returns the parts of a row's unscaled transform, from its definition.
func bySums(operator string, n int, row []complex128) (parts []float64) {
	sign, terms, roots := -1.0, n, make([]complex128, n)
	switch operator {
	case "ifft":
		sign = 1
	case "rfft":
		terms = n/2 + 1
	case "irfft":
		sign, row = 1, append(slices.Clone(row), make([]complex128, n)...)[:n]
		for k := n/2 + 1; k < n; k++ {
			row[k] = cmplx.Conj(row[n-k])
		}
	}
	for k := range roots {
		roots[k] = cmplx.Rect(1, sign*2*math.Pi*float64(k)/float64(n))
	}
	for k := range terms {
		var sum complex128
		for j, z := range row {
			sum += z * roots[j*k%n]
		}
		if parts = append(parts, real(sum)); operator != "irfft" {
			parts = append(parts, imag(sum))
		}
	}
	return parts
}

func TestFourier(t *testing.T) {
	r, d := newRig(t), newDice()
	for _, n := range []int{63, 64, 100, 128, 129, 130, 135, 147, 250, 251, 343, 400, 441, 502, 625, 1000, 1001, 1024, 2311, 3360} {
		for _, operator := range []string{"fft", "ifft", "rfft", "irfft"} {
			for result, tolerance := range map[dtype.DType]float64{dtype.C64: 3e-6, dtype.C128: 3e-14} {
				rows, inputs := oneOf(d, 1, 2, 5), n
				if operator == "irfft" {
					inputs = n/2 + oneOf(d, 1, 1, -5, 9)
				}
				x, values := complexRows(d, result, rows, inputs, oneOf(d, 1, 1, 3))
				if operator == "rfft" || operator != "irfft" && d.IntN(3) == 0 {
					in := map[dtype.DType]dtype.DType{dtype.C64: oneOf(d, dtype.F32, dtype.BF16), dtype.C128: dtype.F64}[result]
					x = d.tensor(in, rows, n).Normal(d.Uint64())
					for i, v := range x.Values() {
						values[i] = complex(v, 0)
					}
				}
				var want []float64
				for row := range slices.Chunk(values, inputs) {
					want = append(want, bySums(operator, n, row)...)
				}
				parts := gputest.NewTensor(result.Real(), gputest.Dense, rows, len(want)/rows)
				out := parts
				if operator != "irfft" {
					out, _ = complexRows(d, result, rows, len(want)/rows/2, 1)
				}
				call, operands := callOf(operator, "{}", out, x)
				r.run(t, fmt.Sprint(operator, n, x.View, x.Strides), call, operands, func(name string, got []tensor) {
					parts.Memory = got[1].Memory
					// Terms reach about four times the root of n, and may be off by a few roundings of the largest.
					scale := map[bool]float64{false: 1, true: float64(n)}[operator[0] == 'i']
					errors := parts.Values()
					for i := range errors {
						errors[i] = (errors[i]*scale - want[i]) / math.Sqrt(float64(n))
					}
					gputest.Near(t, name, errors, make([]float64, len(want)), tolerance)
				})
			}
		}
	}
}

func TestAPrimeLengthOverflowsNoSoonerThanItsResult(t *testing.T) {
	x := gputest.NewTensor(dtype.F32, gputest.Dense, 1, 1009).Fill(func(int) float64 { return 1e35 })
	out, _ := complexRows(newDice(), dtype.C64, 1, 1009, 1)
	call, operands := callOf("fft", "{}", out, x)
	newRig(t).run(t, "fft", call, operands, func(name string, got []tensor) {
		got[1].View = got[1].Part(0)
		gputest.Near(t, name, got[1].Values(), []float64{1009e35}, 1e-6)
	})
}
