package cpu_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/internal/gputest"
)

func TestSort(t *testing.T) {
	r, d := newRig(t), newDice()
	special := []float64{math.NaN(), math.Inf(1), math.Inf(-1), 0, math.Copysign(0, -1), 1, 1 + 1e-12, -1}
	draws := []func(int) float64{
		func(int) float64 { return 100 * d.NormFloat64() },
		func(int) float64 { return oneOf(d, special...) },
		func(i int) float64 { return float64(i) },
		d.integers(1 << 40),
	}
	for in := range dtype.Reals.Each() {
		for _, length := range []int{1, 5, 40, 300, 300, 5000, 70000} {
			rows, kept := min(oneOf(d, 1, 7, 30), 1+9000/length), min(oneOf(d, 1, 3, 50, length), length, 5000)
			x := d.tensor(in, rows, length).Fill(oneOf(d, draws...))
			values, places := d.tensor(in, rows, kept), d.tensor(dtype.I64, rows, kept)
			step := &op.Sort{In: x.View, Values: values.View, Indices: places.View, Descending: d.IntN(2) == 0}
			r.matchReference(t, fmt.Sprint(x.View, x.Strides, kept, step.Descending), step, x, values, places)
		}
	}
}

func TestScatterAdd(t *testing.T) {
	r, d := newRig(t), newDice()
	for in := range (dtype.Integers | dtype.Floats).Each() {
		for _, inner := range []int{1, 5, 37, 2100} {
			outer, slots, count := oneOf(d, 1, 3), oneOf(d, 1, 9), 40
			indices := gputest.NewTensor(oneOf(d, dtype.I32, dtype.I64), gputest.Scrambled, count).Fill(func(int) float64 { return float64(d.IntN(slots+2) - 1) })
			updates, into := d.tensor(in, outer, count, inner).Fill(d.integers(200)), d.tensor(in.Wide(), outer, slots, inner).Normal(2)
			step := &op.ScatterAdd{Indices: indices.View, Updates: updates.View, Into: into.View}
			r.matchReference(t, fmt.Sprint(updates.View, updates.Strides, into.Strides), step, indices, updates, into)
		}
	}
}

func TestSample(t *testing.T) {
	const draws = 3000
	r, ln := newRig(t), math.Log
	for _, c := range []struct {
		attrs string
		// The logits lie evenly in a row of -inf.
		logits, want []float64
	}{
		{`{}`, []float64{ln(1), ln(2), ln(5)}, []float64{0.125, 0.25, 0.625}},
		{`{"temperature": 0.5, "seed": 9}`, []float64{ln(1), ln(3)}, []float64{0.1, 0.9}},
		{`{"top_p": 0.6}`, []float64{ln(1), ln(3), ln(2), ln(4)}, []float64{0, 3.0 / 7, 0, 4.0 / 7}},
		{`{"top_p": 0.6}`, []float64{1, 1, 1, 1}, []float64{1.0 / 3, 1.0 / 3, 1.0 / 3, 0}},
		{`{"top_k": 2}`, []float64{0, 0, ln(3), 0}, []float64{0.25, 0, 0.75, 0}},
		{`{"top_k": 3, "top_p": 0.75}`, []float64{ln(1), ln(3), ln(2), ln(4)}, []float64{0, 3.0 / 7, 0, 4.0 / 7}},
		{`{"top_p": 1e-9, "temperature": 1e30}`, []float64{1, 2, 3, 3}, []float64{0, 0, 1, 0}},
		{`{"temperature": 1e-300}`, []float64{1, 2, 1}, []float64{0, 1, 0}},
		{`{}`, []float64{1, math.Inf(1), 2}, []float64{0, 1, 0}},
		{`{}`, []float64{1, math.Inf(1), math.NaN()}, []float64{0, 0, 1}},
		{`{}`, []float64{math.Inf(-1), math.Inf(-1)}, []float64{1, 0}},
	} {
		for gap, in := range map[int]dtype.DType{1: dtype.F16, 1501: dtype.F32} {
			row := noise(in, gap*len(c.logits)).Fill(func(i int) float64 { return map[bool]float64{true: c.logits[i/gap], false: math.Inf(-1)}[i%gap == 0] })
			rows := map[bool]int{true: draws, false: draws / 10}[gap == 1]
			row.View = row.InsertAxis(0, rows, 0)
			call, operands := callOf("sample", c.attrs, noise(dtype.I64, rows), row)
			r.run(t, fmt.Sprint(c, in), call, operands, func(name string, got []tensor) {
				counts := make([]float64, row.Length(1))
				for _, pick := range got[1].Values() {
					counts[int(pick)]++
				}
				for i, p := range c.want {
					mean := p * float64(rows)
					if math.Abs(counts[i*gap]-mean) > 4*math.Sqrt(mean*(1-p)) {
						t.Errorf("%s: logit %d came %v times of %d, want about %v", name, i, counts[i*gap], rows, mean)
					}
					counts[i*gap] = 0
				}
				if slices.Max(counts) > 0 {
					t.Errorf("%s: drew a logit of -inf", name)
				}
			})
		}
	}
}

func BenchmarkSort(b *testing.B) {
	for _, c := range []struct {
		t                  dtype.DType
		rows, length, kept int
	}{
		{dtype.F32, 64, 131072, 50}, {dtype.BF16, 1, 131072, 40}, {dtype.F32, 16384, 64, 8}, {dtype.F32, 64, 131072, 2000},
		{dtype.F32, 64, 16384, 16384}, {dtype.F32, 16384, 32, 32}, {dtype.F64, 1, 1 << 17, 1 << 17},
	} {
		b.Run(fmt.Sprintf("%v/%dx%d/kept=%d", c.t, c.rows, c.length, c.kept), func(b *testing.B) {
			x, values, places := noise(c.t, c.rows, c.length), noise(c.t, c.rows, c.kept), noise(dtype.I64, c.rows, c.kept)
			timeStep(b, &op.Sort{In: x.View, Values: values.View, Indices: places.View, Descending: true}, 0, x, values, places)
		})
	}
}

func BenchmarkSample(b *testing.B) {
	for _, attrs := range []string{`{"top_p":0.9}`, `{"top_p":0.1}`, `{"top_k":50}`, `{}`} {
		b.Run(attrs, func(b *testing.B) {
			call, operands := callOf("sample", attrs, noise(dtype.I64, 64), noise(dtype.F32, 64, 131072))
			timeStep(b, call, 0, operands...)
		})
	}
}
