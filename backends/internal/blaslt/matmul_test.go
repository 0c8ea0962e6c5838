package blaslt_test

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/internal/gputest"
	"github.com/tenon/tenon/sdk"
	"github.com/tenon/tenon/sdk/reference"
)

// A matrices makes an operand of a given shape.
type matrices func(t dtype.DType, shape ...int) gputest.Tensor

func laidOut(layout gputest.Layout) matrices {
	return func(t dtype.DType, shape ...int) gputest.Tensor { return gputest.NewTensor(t, layout, shape...) }
}

var dense, misaligned, padded, scrambled = laidOut(gputest.Dense), laidOut(gputest.Misaligned), laidOut(gputest.Padded), laidOut(gputest.Scrambled)

func transposed(t dtype.DType, shape ...int) gputest.Tensor {
	x := dense(t, op.View{Shape: shape, Strides: shape}.T().Shape...)
	x.View = x.T()
	return x
}

// repeated has one slice along an axis, which stands for all.
func repeated(axis int) matrices {
	return func(t dtype.DType, shape ...int) gputest.Tensor {
		x := dense(t, op.View{Shape: shape, Strides: shape}.Slice(axis, 0, 1, 1).Shape...)
		x.View, _ = x.Broadcast(shape)
		return x
	}
}

type product struct {
	name         string
	in, out      dtype.DType
	shape        []int // the batch axes, then m, k and n
	a, b, c, dst matrices
	alpha, beta  float64
	// misaligned operands may be left to the generic kernel.
	mayDecline bool
}

func products() []product {
	const f16, bf16, f32, f64, e4m3 = dtype.F16, dtype.BF16, dtype.F32, dtype.F64, dtype.F8E4M3
	even, odd, batch := []int{1, 96, 160, 144}, []int{1, 131, 127, 133}, []int{3, 64, 96, 128}
	return []product{
		{"plain", bf16, bf16, even, dense, dense, nil, dense, 1, 0, false},
		{"transposed A", f16, f16, even, transposed, padded, nil, padded, 0.5, 0, false},
		{"transposed B", f32, f32, even, dense, transposed, dense, dense, 2, -1, false},
		{"transposed result", f64, f64, even, transposed, transposed, padded, transposed, 1, 3, false},
		{"wide result", bf16, f32, even, dense, transposed, repeated(1), dense, 1, 1, false},
		{"bias", bf16, bf16, even, dense, transposed, repeated(1), dense, 0.5, 1, false},
		{"bias on odd sides", bf16, bf16, odd, dense, transposed, repeated(1), dense, 1, 1, false},
		{"bias in f64", f64, f64, even, dense, transposed, repeated(1), dense, 1, 1, false},
		{"scaled bias", f16, f16, even, dense, dense, repeated(1), dense, 1, 2, false},
		{"bias down columns", f32, f32, even, dense, dense, repeated(2), dense, 1, 1, false},
		{"scrambled", bf16, bf16, batch, scrambled, scrambled, scrambled, scrambled, 1, 1, false},
		{"odd sides", f16, f16, odd, dense, transposed, dense, dense, 1, 1, false},
		{"long odd sides", bf16, bf16, []int{1, 257, 259, 261}, dense, dense, nil, dense, 1, 0, false},
		{"misaligned", bf16, bf16, even, misaligned, misaligned, misaligned, misaligned, 1, 1, false},
		{"misaligned bias", f32, f32, even, misaligned, dense, repeated(1), misaligned, 1, 1, false},
		{"deep", bf16, bf16, []int{1, 8, 16384, 24}, dense, transposed, nil, dense, 1, 0, false},
		{"batch", f16, f16, batch, dense, transposed, dense, dense, 1, 1, false},
		{"batch that shares A and C", f32, f32, batch, repeated(0), dense, repeated(0), dense, 1, 2, false},
		{"long batch", f32, f32, []int{70000, 2, 4, 4}, dense, dense, nil, dense, 1, 0, false},
		{"grouped batch", bf16, bf16, []int{2, 3, 64, 64, 96}, dense, repeated(1), nil, dense, 1, 0, false},
		{"large grouped batch", bf16, bf16, []int{2, 2, 256, 256, 256}, dense, repeated(1), nil, dense, 1, 0, false},
		{"i8", dtype.I8, dtype.I32, even, dense, transposed, nil, dense, 1, 0, false},
		{"i8 of odd sides", dtype.I8, dtype.I32, odd, transposed, dense, nil, dense, 1, 0, false},
		{"misaligned i8", dtype.I8, dtype.I32, even, misaligned, transposed, nil, dense, 1, 0, true},
		{"fp8", e4m3, f32, even, dense, transposed, repeated(1), dense, 0.25, 1, false},
		{"fp8 result", e4m3, e4m3, odd, dense, dense, dense, dense, 0.25, 1, false},
		{"misaligned fp8", e4m3, f32, even, misaligned, transposed, nil, dense, 1, 0, true},
		{"e5m2", dtype.F8E5M2, f32, even, dense, transposed, nil, dense, 1, 0, false},
	}
}

// smallIntegers add up exactly in any order.
func smallIntegers(seed uint64) func(int) float64 {
	random := rand.New(rand.NewPCG(seed, 0))
	return func(int) float64 { return float64(random.IntN(7) - 3) }
}

// check holds a device to the reference, in every byte of every operand.
func (p product) check(t *testing.T, d sdk.Device) (kernelName string) {
	t.Helper()
	batch, sides := p.shape[:len(p.shape)-3:len(p.shape)-3], p.shape[len(p.shape)-3:]
	m, k, n := sides[0], sides[1], sides[2]
	a, b := p.a(p.in, append(batch, m, k)...).Fill(smallIntegers(1)), p.b(p.in, append(batch, k, n)...).Fill(smallIntegers(2))
	c, out := gputest.Tensor{}, p.dst(p.out, append(batch, m, n)...)
	if p.c != nil {
		c = p.c(p.out, out.Shape...).Fill(smallIntegers(3))
	}
	step := &op.MatMul{A: a.View, B: b.View, C: c.View, Out: out.View, Alpha: p.alpha, Beta: p.beta, TF32: p.in == dtype.F8E4M3}
	run := func(d sdk.Device) []gputest.Tensor {
		kernel, err := d.MatMul(step)
		gputest.Check(t, err)
		if kernelName = kernel.Name; kernel.Release != nil {
			defer kernel.Release()
		}
		return gputest.RunOn(t, d, kernel, a, b, c, out)
	}
	want, got := run(reference.Device{}), run(d)
	gputest.Near(t, "the result", got[3].Values(), want[3].Values(), 0)
	for i := range want {
		// A zero's sign depends on the order of the sum.
		got[i].Fill(func(int) float64 { return 0 })
		if want[i].Fill(func(int) float64 { return 0 }); !bytes.Equal(got[i].Memory, want[i].Memory) {
			t.Errorf("operand %d changed outside its elements", i)
		}
	}
	return kernelName
}

// replaying is a GPU that runs each product from a recording.
type replaying struct{ gputest.Device }

func (d replaying) MatMul(m *op.MatMul) (sdk.Kernel, error) {
	kernel, err := d.Device.MatMul(m)
	run := kernel.Run
	kernel.Run = func(operands []sdk.Ptr, scratch sdk.Ptr) error {
		recording, err := d.Device.(sdk.Recorder).Record(func() error { return run(operands, scratch) })
		if err != nil {
			return err
		}
		defer recording.Release()
		return recording.Replay()
	}
	return kernel, err
}

func TestProductsOnTheGPU(t *testing.T) {
	gputest.Real(t)
	for _, p := range products() {
		t.Run(p.name, func(t *testing.T) {
			d := gputest.Real(t)
			if name := p.check(t, d); !p.mayDecline && !strings.Contains(name, "blaslt") {
				t.Errorf("the library was passed over for %q", name)
			}
			p.check(t, replaying{d})
		})
	}
}

// Tensor cores may keep fewer bits than f32 has, which only a wide result shows.
func TestSumsKeepTheirBitsOnTheGPU(t *testing.T) {
	d := gputest.Real(t)
	for _, c := range []struct {
		in           dtype.DType
		tf32         bool
		least, worst float64
	}{
		{dtype.F32, false, 0, 2e-6}, {dtype.F32, true, 1e-5, 2e-3}, {dtype.BF16, false, 0, 1e-5}, {dtype.F16, false, 0, 1e-5},
		{dtype.F8E4M3, false, 0, 1e-5}, {dtype.F8E4M3, true, 0, 1e-3},
	} {
		a, b, out := dense(c.in, 1, 128, 2048).Normal(1), transposed(c.in, 1, 2048, 128).Normal(2), dense(dtype.F32, 1, 128, 128)
		run := func(d sdk.Device) []float64 {
			kernel, err := d.MatMul(&op.MatMul{A: a.View, B: b.View, Out: out.View, Alpha: 1, TF32: c.tf32})
			gputest.Check(t, err)
			return gputest.RunOn(t, d, kernel, a, b, gputest.Tensor{}, out)[3].Values()
		}
		var difference, size float64
		got := run(d)
		for i, want := range run(reference.Device{}) {
			difference, size = math.Hypot(difference, got[i]-want), math.Hypot(size, want)
		}
		if relative := difference / size; !(relative >= c.least && relative <= c.worst) {
			t.Errorf("%+v: the relative error is %g", c, relative)
		}
	}
}

// A kernel that rounds the product before it adds C gets a quarter of its results wrong. A sum's own error tips far fewer.
func TestAnAddendIsRoundedWithItsProductOnTheGPU(t *testing.T) {
	d := gputest.Real(t)
	for _, c := range []struct {
		m, k, n int
		layout  matrices
	}{
		{131, 512, 40, dense}, {16, 8192, 64, dense}, {2, 2048, 1024, dense}, {512, 256, 512, dense}, {1000, 72, 1000, padded},
		{131, 515, 40, dense}, {131, 516, 44, dense}, {131, 512, 41, dense}, {16, 8191, 63, dense}, {257, 259, 261, dense}, {131, 512, 40, misaligned},
	} {
		for _, narrow := range []dtype.DType{dtype.BF16, dtype.F16} {
			for name, addend := range map[string]matrices{"a bias": repeated(1), "a matrix": c.layout} {
				a, b := c.layout(narrow, 1, c.m, c.k).Normal(1), transposed(narrow, 1, c.k, c.n).Normal(2)
				plus, out := addend(narrow, 1, c.m, c.n).Normal(3), c.layout(narrow, 1, c.m, c.n)
				run := func(d sdk.Device) []float64 {
					kernel, err := d.MatMul(&op.MatMul{A: a.View, B: b.View, C: plus.View, Out: out.View, Alpha: 1, Beta: 1})
					gputest.Check(t, err)
					return gputest.RunOn(t, d, kernel, a, b, plus, out)[3].Values()
				}
				got, wrong := run(d), 0
				for i, want := range run(reference.Device{}) {
					if got[i] != want {
						wrong++
					}
				}
				if wrong > len(got)/20 {
					t.Errorf("%v %dx%dx%d from element %d with %s: %d of %d results differ", narrow, c.m, c.k, c.n, a.Offset, name, wrong, len(got))
				}
			}
		}
	}
}

func BenchmarkLinear(b *testing.B) {
	gputest.Real(b) // keeps the context between runs
	for _, c := range []struct {
		in, out dtype.DType
		m, k, n int
		tf32    bool
	}{
		{dtype.BF16, dtype.BF16, 128, 128, 128, false}, {dtype.BF16, dtype.BF16, 64, 128, 128, false}, {dtype.BF16, dtype.BF16, 16, 4096, 14336, false},
		{dtype.BF16, dtype.BF16, 8192, 8192, 8192, false}, {dtype.BF16, dtype.BF16, 4095, 4097, 4099, false},
		{dtype.BF16, dtype.BF16, 4095, 4096, 4096, false}, {dtype.BF16, dtype.BF16, 4096, 4097, 4096, false}, {dtype.BF16, dtype.BF16, 1024, 768, 50257, false},
		{dtype.F32, dtype.F32, 4096, 4096, 4096, false}, {dtype.F32, dtype.F32, 4096, 4096, 4096, true},
		{dtype.F64, dtype.F64, 4096, 4096, 4096, false},
		{dtype.I8, dtype.I32, 8192, 8192, 8192, false}, {dtype.F8E4M3, dtype.F32, 8192, 8192, 8192, true},
	} {
		b.Run(fmt.Sprintf("%v %dx%dx%d tf32=%t", c.in, c.m, c.k, c.n, c.tf32), func(b *testing.B) {
			d := gputest.Real(b)
			matrix := func(t dtype.DType, rows, columns int) (op.View, sdk.Ptr) {
				sample := dense(t, 1<<16+1).Normal(1).Memory
				memory := bytes.Repeat(sample, rows*columns>>16+1)
				return op.View{DType: t, Shape: []int{1, rows, columns}, Strides: []int{0, columns, 1}}, gputest.Upload(b, d, memory)
			}
			x, xAt := matrix(c.in, c.m, c.k)
			w, wAt := matrix(c.in, c.n, c.k)
			y, yAt := matrix(c.out, c.m, c.n)
			kernel, err := d.MatMul(&op.MatMul{A: x, B: w.T(), Out: y, Alpha: 1, TF32: c.tf32})
			gputest.Check(b, err)
			operands, scratch := []sdk.Ptr{xAt, wAt, 0, yAt}, gputest.Alloc(b, d, kernel.Scratch)
			gputest.Time(b, d, func() error { return kernel.Run(operands, scratch) })
			b.ReportMetric(2e-12*float64(c.m*c.k*c.n*b.N)/b.Elapsed().Seconds(), "TFLOP/s")
		})
	}
}
