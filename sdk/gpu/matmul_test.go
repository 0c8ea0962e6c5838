package gpu_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/internal/gputest"
	"github.com/tenon/tenon/sdk"
	"github.com/tenon/tenon/sdk/reference"
)

// matchReference checks that a step leaves the same bytes in all its operands as on the reference.
func matchReference(t *testing.T, d sdk.Device, name string, prepare func(sdk.Device) (sdk.Kernel, error), operands ...gputest.Tensor) {
	t.Helper()
	for _, x := range operands {
		if _, ok := d.TypeMap().Lookup(x.DType); x.Present() && !ok {
			return
		}
	}
	run := func(d sdk.Device) []gputest.Tensor {
		kernel, err := prepare(d)
		gputest.Check(t, err)
		return gputest.RunOn(t, d, kernel, operands...)
	}
	got, want := run(d), run(reference.Device{})
	for i := range want {
		if !bytes.Equal(got[i].Memory, want[i].Memory) {
			gputest.Near(t, fmt.Sprintf("%s: operand %d", name, i), got[i].Values(), want[i].Values(), 0)
			t.Fatalf("%s: operand %d differs in a sign, a NaN's bits or outside its elements", name, i)
		}
	}
}

// integersBelow draws integers of either sign. Small ones add up exactly in any order.
func integersBelow(limit int) func(int) float64 {
	random := rand.New(rand.NewPCG(uint64(limit), 0))
	return func(int) float64 { return float64(random.IntN(2*limit-1) - limit + 1) }
}

func TestMatMul(t *testing.T) {
	cases := []struct {
		in, out  dtype.DType
		batch    []int
		m, n, k  int
		a, b     gputest.Layout
		addsToIt bool
	}{
		{dtype.F32, dtype.F32, []int{2, 3}, 5, 7, 70, gputest.Dense, gputest.Scrambled, true},
		{dtype.F32, dtype.F32, []int{1}, 3, 20, 700, gputest.Scrambled, gputest.Padded, true},
		{dtype.BF16, dtype.BF16, []int{1}, 260, 259, 19, gputest.Misaligned, gputest.Scrambled, true},
		{dtype.F16, dtype.F32, []int{2}, 70, 65, 300, gputest.Scrambled, gputest.Dense, false},
		{dtype.F8E4M3, dtype.F8E4M3, []int{1}, 9, 2000, 5, gputest.Dense, gputest.Dense, false},
		{dtype.F64, dtype.F64, []int{1}, 1100, 17, 33, gputest.Padded, gputest.Dense, true},
		{dtype.I8, dtype.I32, []int{1}, 17, 18, 400, gputest.Dense, gputest.Scrambled, false},
	}
	gputest.Each(t, func(t *testing.T, d gputest.Device) {
		t.Helper()
		for _, c := range cases {
			matrices := func(t dtype.DType, layout gputest.Layout, rows, columns int) gputest.Tensor {
				return gputest.NewTensor(t, layout, append(slices.Clone(c.batch), rows, columns)...)
			}
			a, b := matrices(c.in, c.a, c.m, c.k).Fill(integersBelow(4)), matrices(c.in, c.b, c.k, c.n).Fill(integersBelow(5))
			out, addend := matrices(c.out, c.a, c.m, c.n), gputest.Tensor{}
			step := op.MatMul{A: a.View, B: b.View, Out: out.View, Alpha: 1}
			if c.addsToIt {
				addend = matrices(c.out, c.b, c.m, c.n).Fill(integersBelow(9))
				step.C, step.Alpha, step.Beta = addend.View, 0.5, -2
			}
			matchReference(t, d, fmt.Sprint(c), func(d sdk.Device) (sdk.Kernel, error) { return d.MatMul(&step) }, a, b, addend, out)
		}
	})
}
