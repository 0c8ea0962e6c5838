package cpu_test

import (
	"encoding/binary"
	"fmt"
	"slices"
	"testing"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/gonum"

	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/core/quant"
	"github.com/tenon/tenon/internal/gputest"
	"github.com/tenon/tenon/sdk"
	"github.com/tenon/tenon/sdk/reference"
)

// The operands are small integers, so every order of sums gives the reference's bits.
func TestMatMul(t *testing.T) {
	r, d := newRig(t), newDice()
	sides := []int{1, 1, 2, 3, 5, 6, 7, 12, 13, 16, 17, 31, 32, 33, 64, 70, 130, 300, 1100}
	depths := []int{1, 2, 7, 16, 33, 64, 100, 257, 600, 1030, 2051, 40001}
	for cases := 0; cases < 500; {
		batch, m, k, n := oneOf(d, 1, 1, 1, 3), oneOf(d, sides...), oneOf(d, depths...), oneOf(d, sides...)
		if batch*m*k*n > oneOf(d, 1<<18, 1<<18, 1<<20, 1<<22) {
			continue
		}
		cases++
		in := oneOf(d, dtype.F32, dtype.F32, dtype.F64, dtype.BF16, dtype.BF16, dtype.F16, dtype.I8, dtype.F8E4M3, dtype.F8E5M2)
		result, limit := func() dtype.DType { return oneOf(d, in, in.Wide()) }, 3
		if in == dtype.I8 {
			result, limit = in.Wide, 128
		}
		a, b := d.tensor(in, batch, m, k).Fill(d.integers(limit)), d.tensor(in, batch, k, n).Fill(d.integers(limit))
		out, c := d.tensor(result(), batch, m, n), tensor{}
		step := &op.MatMul{A: a.View, B: b.View, Out: out.View, Alpha: 1}
		if in != dtype.I8 && d.IntN(2) == 0 {
			c = d.tensor(result(), 1, oneOf(d, 1, m), oneOf(d, 1, n, n)).Fill(func(i int) float64 { return float64(1 + i%7) })
			c.View, _ = c.Broadcast(out.Shape)
			step.C, step.Alpha, step.Beta = c.View, oneOf(d, 1, 1, 0.5), oneOf(d, 1, 1, -2.0)
		}
		r.matchReference(t, fmt.Sprintf("%+v", []any{a.View, a.Strides, b.View, b.Strides, c.View, c.Strides, out.View, out.Strides}), step, a, b, c, out)
	}
}

func TestMatMulRoundsAlikeOnAnyThreads(t *testing.T) {
	r := newRig(t)
	for _, shape := range [][3]int{{100, 1100, 150}, {1, 700, 900}, {7, 300, 900}, {8, 50000, 8}} {
		for _, in := range []dtype.DType{dtype.F32, dtype.BF16} {
			m, k, n := shape[0], shape[1], shape[2]
			a, b, out := noise(in, 1, m, k), noise(in, 1, n, k), noise(dtype.F32, 1, m, n)
			step, operands := &op.MatMul{A: a.View, B: b.T(), Out: out.View, Alpha: 1 / float64(k)}, []tensor{a, b, {}, out}
			want := runGuarded(t, "reference", reference.Device{}, step, operands)[3].Values()
			r.run(t, fmt.Sprint(in, shape), step, operands, func(name string, got []tensor) {
				gputest.Near(t, name, got[3].Values(), want, 1e-6)
			})
		}
	}
}

// The instructions that multiply pairs of bf16 would take a subnormal operand or product for zero.
func TestMatMulKeepsSubnormals(t *testing.T) {
	r, d := newRig(t), newDice()
	for range 60 {
		m, k, n := oneOf(d, 13, 40, 150), oneOf(d, 2, 33, 64, 1100), oneOf(d, 17, 64, 300)
		a, b, out := d.tensor(dtype.BF16, 1, m, k), d.tensor(dtype.BF16, 1, k, n), d.tensor(dtype.F32, 1, m, n)
		tiny, other := a, b
		if d.IntN(2) == 0 {
			tiny, other = b, a
		}
		place := oneOf(d, 0, d.IntN(tiny.Elements()), tiny.Elements()-1)
		factors := oneOf(d, [2]float64{0x1p-133, 0x1p120}, [2]float64{-0x7fp-133, 0x1p120}, [2]float64{0x1p-70, 0x1p-57})
		tiny.Fill(func(i int) float64 { return map[bool]float64{true: factors[0]}[i == place] })
		other.Fill(func(int) float64 { return factors[1] })
		step := &op.MatMul{A: a.View, B: b.View, Out: out.View, Alpha: 1}
		r.matchReference(t, fmt.Sprint(a.View, a.Strides, b.View, b.Strides, place), step, a, b, tensor{}, out)
	}
}

// randomBlocks returns rows of any codes but NaN, with scales that keep weights below about 1.
func randomBlocks(d dice, f quant.Format, rows, length int) tensor {
	halvesAt := map[quant.Format][]int{
		quant.Q4_0: {0}, quant.Q4_1: {0, 2}, quant.Q5_0: {0}, quant.Q5_1: {0, 2}, quant.Q8_0: {0},
		quant.Q4K: {0, 2}, quant.Q5K: {0, 2}, quant.Q6K: {208},
	}[f]
	blocks := gputest.NewTensor(dtype.U8, gputest.Dense, rows, length/f.BlockLength()*f.BlockBytes())
	for i := range blocks.Memory {
		blocks.Memory[i] = byte(d.Uint32())
		if e4m3 := f == quant.FP8 || f == quant.MXFP8 || f == quant.NVFP4 && i%f.BlockBytes() < 4; e4m3 && blocks.Memory[i]&0x7f == 0x7f {
			blocks.Memory[i]--
		}
	}
	for block := range slices.Chunk(blocks.Memory, f.BlockBytes()) {
		for _, offset := range halvesAt {
			binary.LittleEndian.PutUint16(block[offset:], uint16(d.Uint32())&0x83ff|0x1000)
		}
		if largest, ok := map[quant.Format]byte{quant.MXFP4: 124, quant.MXFP8: 118}[f]; ok {
			block[0] = largest - block[0]%4
		}
	}
	return blocks
}

// dequantized evaluates the format's own definition on the reference.
func dequantized(t *testing.T, f quant.Format, blocks tensor, length int) tensor {
	t.Helper()
	weights := gputest.NewTensor(dtype.F32, gputest.Dense, blocks.Length(0), length)
	step := &op.Call{Inputs: []op.View{blocks.View}, Outputs: []op.View{weights.View}}
	kernel, err := sdk.Compose(reference.Device{}, step, func(b *op.Builder, operands []op.View) {
		loop := b.Loop(weights.Shape)
		loop.Store(operands[1], f.Decode(operands[0].InsertAxis(1, 1, 0), loop.Index(1)))
		loop.End()
	})
	gputest.Check(t, err)
	return gputest.RunOn(t, reference.Device{}, kernel, blocks, weights, tensor{})[1]
}

func TestDequantizeGivesTheDefinitionsBits(t *testing.T) {
	r, d := newRig(t), newDice()
	for _, f := range slices.DeleteFunc(quant.Formats(), func(f quant.Format) bool { return f == quant.MXFP4 || f == quant.NVFP4 }) {
		for _, length := range []int{256, 4096 + 512} {
			// Any bytes at all give scales from the ends of their range, too.
			blocks, scales := randomBlocks(d, f, 23, length), tensor{}
			for i := range blocks.Memory {
				blocks.Memory[i] = byte(d.Uint32())
			}
			want := dequantized(t, f, blocks, length)
			if f.Scaled() {
				scales = gputest.NewTensor(dtype.F32, gputest.Scrambled, 23).Normal(1)
				weights, factors := want.Values(), scales.Values()
				want.Fill(func(i int) float64 { return weights[i] * factors[i/length] })
			}
			call, operands := callOf("dequantize", fmt.Sprintf(`{"format": %q}`, f), gputest.NewTensor(dtype.F32, gputest.Dense, 23, length), blocks, scales)
			r.run(t, fmt.Sprint(f, length), call, operands, func(name string, got []tensor) {
				// Reciprocals tell the zeros apart.
				gputest.Near(t, name, got[2].Values(), want.Values(), 0)
				gputest.Near(t, name+", inverted", reciprocals(got[2].Values()), reciprocals(want.Values()), 0)
			})
		}
	}
}

func reciprocals(xs []float64) []float64 {
	for i, x := range xs {
		xs[i] = 1 / x
	}
	return xs
}

func TestQuantizedLinear(t *testing.T) {
	r, d := newRig(t), newDice()
	for _, f := range quant.Formats() {
		for _, rows := range []int{1, 2, 5, 13, 70} {
			unit := max(f.BlockLength(), 32)
			outputs, length := oneOf(d, 1, 4, 23, 130), unit*oneOf(d, 1, 3, 768/unit)
			in, blocks := oneOf(d, dtype.F32, dtype.F32, dtype.F16), randomBlocks(d, f, outputs, length)
			if outputs > 1 && (f == quant.FP8 || f == quant.MXFP8) {
				blocks.Memory[5] = oneOf[byte](d, 0x7f, 0xff) // NaN
			}
			x, out := d.tensor(in, 1, rows, length).Normal(3), gputest.NewTensor(in, gputest.Dense, 1, rows, outputs)
			wide, weights := noise(dtype.F32, x.Shape...), dequantized(t, f, blocks, length)
			values := x.Values()
			wide.Fill(func(i int) float64 { return values[i] })
			exact := noise(dtype.F32, out.Shape...)
			product := &op.MatMul{A: wide.View, B: weights.T().InsertAxis(0, 1, 0), Out: exact.View, Alpha: 1}
			want := runGuarded(t, "reference", reference.Device{}, product, []tensor{wide, weights, {}, exact})[3].Values()

			var scales tensor
			if f.Scaled() {
				scales = gputest.NewTensor(dtype.F32, oneOf(d, gputest.Dense, gputest.Scrambled), outputs).Fill(func(int) float64 { return d.Float64() / 1000 })
				for i, scale := range slices.Repeat(scales.Values(), rows) {
					want[i] *= scale
				}
			}
			x.View, out.View = x.At(0, 0), out.At(0, 0)
			call, operands := callOf("quantized_linear", fmt.Sprintf(`{"format": %q}`, f), out, x, blocks, scales)
			r.run(t, fmt.Sprint(f, x.View, outputs), call, operands, func(name string, got []tensor) {
				gputest.Near(t, name, got[3].Values(), want, map[dtype.DType]float64{dtype.F32: 5e-5, dtype.F16: 6e-4}[in])
			})
		}
	}
}

func BenchmarkMatMul(b *testing.B) {
	for _, c := range []struct {
		t              dtype.DType
		batch, m, k, n int
		linear         bool // b is the transpose of a dense matrix
	}{
		{dtype.F32, 1, 2048, 2048, 2048, false},
		{dtype.F64, 1, 1024, 1024, 1024, false},
		{dtype.BF16, 1, 2048, 2048, 2048, false},
		{dtype.F16, 1, 1024, 1024, 1024, false},
		{dtype.I8, 1, 1024, 1024, 1024, false},
		{dtype.F32, 1, 1500, 384, 1536, true},
		{dtype.F32, 1, 1500, 1536, 384, true},
		{dtype.F32, 1, 200, 384, 384, true},
		{dtype.F32, 1, 32, 2048, 2560, true},
		{dtype.BF16, 1, 16, 4096, 4096, true},
		{dtype.BF16, 1, 24, 3072, 5000, true},
		{dtype.F32, 1, 6, 2048, 2560, true},
		{dtype.F32, 1, 6, 2048, 2560, false},
		{dtype.BF16, 1, 1, 4096, 14336, true},
		{dtype.F16, 1, 1, 576, 1536, true},
		{dtype.F32, 1, 1, 4096, 4096, false},
		{dtype.F32, 512, 64, 64, 64, false},
		{dtype.F32, 20000, 4, 4, 4, false},
		{dtype.F32, 1, 32, 500000, 32, false},
	} {
		b.Run(fmt.Sprintf("%v/%dx%dx%dx%d/linear=%v", c.t, c.batch, c.m, c.k, c.n, c.linear), func(b *testing.B) {
			x, y, out := noise(c.t, c.batch, c.m, c.k), noise(c.t, c.batch, c.k, c.n), noise(c.t, c.batch, c.m, c.n)
			if c.linear {
				y.Strides = []int{c.k * c.n, 1, c.k}
			}
			if c.t == dtype.I8 {
				out = noise(dtype.I32, out.Shape...)
			}
			timeStep(b, &op.MatMul{A: x.View, B: y.View, Out: out.View, Alpha: 1}, 2*c.batch*c.m*c.k*c.n, x, y, tensor{}, out)
		})
	}
}

// BenchmarkGonum is the peer of the first two of BenchmarkMatMul.
func BenchmarkGonum(b *testing.B) {
	b.Run("f32/2048", func(b *testing.B) { timeGonum(b, 2048, gonum.Implementation{}.Sgemm) })
	b.Run("f64/1024", func(b *testing.B) { timeGonum(b, 1024, gonum.Implementation{}.Dgemm) })
}

func timeGonum[T float32 | float64](b *testing.B, n int, gemm func(_, _ blas.Transpose, m, n, k int, alpha T, a []T, lda int, b []T, ldb int, beta T, c []T, ldc int)) {
	b.Helper()
	d, x, out := newDice(), make([]T, n*n), make([]T, n*n)
	for i := range x {
		x[i] = T(d.NormFloat64())
	}
	for b.Loop() {
		gemm(blas.NoTrans, blas.NoTrans, n, n, n, 1, x, n, x, n, 0, out, n)
	}
}

func BenchmarkQuantizedLinear(b *testing.B) {
	for _, f := range []quant.Format{quant.Q4_0, quant.Q5_0, quant.Q8_0, quant.Q4K, quant.Q5K, quant.Q6K} {
		for _, shape := range [][3]int{{1, 576, 960}, {1, 2048, 2048}, {4, 2048, 2048}, {32, 2048, 2048}} {
			rows, length, outputs := shape[0], shape[1], shape[2]
			if length%f.BlockLength() != 0 {
				continue
			}
			b.Run(fmt.Sprintf("%v/%dx%dx%d", f, rows, length, outputs), func(b *testing.B) {
				call, operands := callOf("quantized_linear", fmt.Sprintf(`{"format": %q}`, f), noise(dtype.F32, rows, outputs),
					noise(dtype.F32, rows, length), randomBlocks(newDice(), f, outputs, length))
				timeStep(b, call, 2*rows*length*outputs, operands...)
			})
		}
	}
}
