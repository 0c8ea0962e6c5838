package gpu_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/core/quant"
	"github.com/tenon/tenon/internal/gputest"
	"github.com/tenon/tenon/sdk"
	"github.com/tenon/tenon/sdk/reference"
)

// decoded returns the weights that the format's own description finds in some blocks.
func decoded(t *testing.T, format quant.Format, blocks gputest.Tensor, depth int) []float64 {
	t.Helper()
	weights := gputest.NewTensor(dtype.F32, gputest.Dense, blocks.Shape[0], depth)
	kernel, err := sdk.Compose(reference.Device{}, &op.Call{Inputs: []op.View{blocks.View}, Outputs: []op.View{weights.View}},
		func(b *op.Builder, operands []op.View) {
			l := b.Loop(weights.Shape)
			l.Store(operands[1], format.Decode(operands[0].InsertAxis(1, 1, 0), l.Index(1)))
			l.End()
		})
	gputest.Check(t, err)
	return gputest.RunOn(t, reference.Device{}, kernel, blocks, weights)[1].Values()
}

// randomBlocks draws every byte, and draws a block again until its scales are of a plausible size.
func randomBlocks(t *testing.T, format quant.Format, layout gputest.Layout, outputs, depth int) (gputest.Tensor, []float64) {
	t.Helper()
	random, size, length := rand.New(rand.NewPCG(1, 2)), format.BlockBytes(), format.BlockLength()
	bytes := make([]float64, outputs*depth/length*size)
	draw := func(block int) {
		for i := range size {
			bytes[block*size+i] = float64(random.IntN(256))
		}
	}
	for block := range len(bytes) / size {
		draw(block)
	}
	for {
		blocks := gputest.NewTensor(dtype.U8, layout, outputs, len(bytes)/outputs).Fill(func(i int) float64 { return bytes[i] })
		weights, plausible := decoded(t, format, blocks, depth), true
		for i := 0; i < len(weights); i++ {
			if !(math.Abs(weights[i]) < 1e5) {
				draw(i / length)
				i, plausible = i|(length-1), false
			}
		}
		if plausible {
			return blocks, weights
		}
	}
}

func TestQuantizedLinear(t *testing.T) {
	backends := gputest.Backends()
	for i, c := range []struct {
		format               quant.Format
		dtype                dtype.DType
		rows, outputs, depth int
		layout               gputest.Layout
	}{
		{quant.Q4_0, dtype.F32, 1, 600, 64, gputest.Dense},
		{quant.Q4_1, dtype.F32, 2, 20, 64, gputest.Dense},
		{quant.Q5_0, dtype.F32, 3, 9, 96, gputest.Scrambled},
		{quant.Q5_1, dtype.F32, 1, 6, 64, gputest.Misaligned},
		{quant.Q8_0, dtype.F32, 7, 12, 2240, gputest.Dense},
		{quant.Int8, dtype.F32, 1, 5, 64, gputest.Dense},
		{quant.Q4K, dtype.F32, 1, 11, 512, gputest.Dense},
		{quant.Q5K, dtype.F32, 2, 3, 256, gputest.Padded},
		{quant.Q6K, dtype.F32, 1, 8, 768, gputest.Dense},
		{quant.Q4_0, dtype.BF16, 1, 10, 4096, gputest.Dense},
	} {
		t.Run(c.format.String(), func(t *testing.T) {
			d := gputest.Open(t, backends[i%len(backends)])
			blocks, weights := randomBlocks(t, c.format, c.layout, c.outputs, c.depth)
			x, out := gputest.NewTensor(c.dtype, c.layout, c.rows, c.depth).Normal(1), gputest.NewTensor(c.dtype, gputest.Dense, c.rows, c.outputs)
			var scales gputest.Tensor
			if c.format.Scaled() {
				scales = gputest.NewTensor(dtype.F32, gputest.Scrambled, c.outputs).Normal(2)
				for i, scale := range scales.Values() {
					for j := range c.depth {
						weights[i*c.depth+j] *= scale
					}
				}
			}
			kernel := specialize(t, d, "quantized_linear", fmt.Sprintf(`{"format": %q}`, c.format), out.View, x.View, blocks.View, scales.View)
			xs := x.Values()
			for at, got := range gputest.RunOn(t, d, kernel, x, blocks, scales, out, gputest.Tensor{})[3].Values() {
				var want, norm float64
				for j, weight := range weights[at%c.outputs*c.depth:][:c.depth] {
					want, norm = want+weight*xs[at/c.outputs*c.depth+j], math.Hypot(norm, weight)
				}
				// Each element of x is off by up to 2^-22 of its group's largest, which is about 3.
				tolerance := 0x1p-19 * norm
				if c.dtype == dtype.BF16 {
					tolerance += 0x1p-8 * math.Abs(want)
				}
				if !(math.Abs(got-want) <= tolerance) {
					t.Fatalf("element %d is %g, want %g within %g", at, got, want, tolerance)
				}
			}
		})
	}
}
