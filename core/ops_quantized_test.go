package core_test

import (
	"math"
	"slices"
	"testing"

	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/core/quant"
)

// Package gguf's tests hold the GGUF formats against llama.cpp's Python package.

func floatsOf(t *testing.T, x *core.Tensor) []float32 {
	t.Helper()
	values, err := core.ToSlice[float32](t.Context(), core.Cast(x, core.F32))
	if err != nil {
		t.Fatal(err)
	}
	return values
}

func wantNear(t *testing.T, what string, got, want *core.Tensor, fraction float64) {
	t.Helper()
	if g, w := floatsOf(t, got), floatsOf(t, want); !slices.Equal(got.Shape(), want.Shape()) || !near(g, w, fraction) {
		t.Errorf("%s: got %v%v, want %v%v", what, got.Shape(), g[:min(len(g), 8)], want.Shape(), w[:min(len(w), 8)])
	}
}

func padded(length int, values ...float32) []float32 {
	return append(values, make([]float32, length-len(values))...)
}

// The values are worked from the OCP Microscaling specification and NVIDIA's definition of NVFP4.
func TestQuantizeRoundsAsSpecified(t *testing.T) {
	dev := openDevice(t, "cpu")
	for _, c := range []struct {
		format   quant.Format
		in, want []float32
	}{
		// The scale is 2^(floor(log2 30) - 2) = 4. Ties go to even, and 7.5 saturates at 6.
		{quant.MXFP4, padded(32, 30, 1, 3, 5, 7, 10, 14, -20, 1.1), padded(32, 24, 0, 4, 4, 8, 8, 16, -16, 2)},
		// The scale is 2^(0 - 8), under which 1.9 saturates at 448.
		{quant.MXFP8, padded(32, 1.9, 1.0625, 1.1875, -0x1p-17, 0x1p-18), padded(32, 1.75, 1, 1.25, -0x1p-17, 0)},
		// The tensor's scale is 1. The second group's is 100/6, which rounds to 16.
		{
			quant.NVFP4,
			padded(64, slices.Concat(padded(16, 2688, 448, -700), []float32{100, 40, 9})...),
			padded(64, slices.Concat(padded(16, 2688, 448, -672), []float32{96, 32, 8})...),
		},
		{quant.Int8, []float32{-254, 3.2, 0.9, 100}, []float32{-254, 4, 0, 100}},
		{quant.FP8, []float32{896, 34, 38, -3}, []float32{896, 32, 40, -3}},
	} {
		t.Run(c.format.String(), func(t *testing.T) {
			wantValues(t, core.Dequantize(core.Quantize(vector(dev, c.in...), c.format), core.F32), c.want...)
		})
	}
}

func TestMicroscaledNaNSpoilsItsBlock(t *testing.T) {
	dev := openDevice(t, "cpu")
	in := slices.Concat(padded(32, 1, float32(math.NaN())), padded(32, 3))
	for _, format := range []quant.Format{quant.MXFP4, quant.MXFP8} {
		got := floatsOf(t, core.Dequantize(core.Quantize(vector(dev, in...), format), core.F32))
		if !math.IsNaN(float64(got[0])) || got[32] != 3 {
			t.Errorf("%v: the blocks begin with %v and %v, want NaN and 3", format, got[0], got[32])
		}
	}
}

func TestQuantizedLinearAndEmbedding(t *testing.T) {
	dev := openDevice(t, "cpu")
	plain, bias := core.Normal(dev, core.F32, 1, 21, 128), core.Normal(dev, core.F32, 2, 21)
	ids := core.FromSlice(dev, []int32{20, 0, 7, 7}, 2, 2)
	for _, format := range quant.Formats() {
		if !format.Writable() {
			continue
		}
		weight := core.Quantize(plain, format)
		decoded := core.Dequantize(weight, core.F32)
		wantNear(t, format.String(), decoded, plain, 0.25)
		wantNear(t, format.String()+" rows", core.Embedding(weight, ids, core.F32), core.Gather(decoded, ids, 0), 0)
		for _, shape := range [][]int{{128}, {3, 128}, {2, 5, 128}, {0, 128}} {
			x := core.Normal(dev, core.F32, 3, shape...)
			wantNear(t, format.String()+" linear", core.Linear(x, weight, nil), core.Linear(x, decoded, nil), 1e-5)
			wantNear(t, format.String()+" layer", core.ActivatedLinear(x, weight, bias, core.ActivationSiLU),
				core.ActivatedLinear(x, decoded, bias, core.ActivationSiLU), 1e-5)
		}
	}
}

func TestQuantizedErrors(t *testing.T) {
	dev := openDevice(t, "cpu")
	x := core.Ones(dev, core.F32, 2, 32)
	weight := core.Quantize(x, quant.Q4_0)
	wantKind(t, core.Quantize(x, quant.NVFP4).Blocks, core.ErrShape)
	wantKind(t, core.Quantize(x, quant.Q4K).Blocks, core.ErrUnsupported)
	wantKind(t, core.Quantize(x, 0).Blocks, core.ErrArgument)
	wantKind(t, core.Dequantize(weight, core.I8), core.ErrDType)
	wantKind(t, core.Dequantize(nil, core.F32), core.ErrArgument)
	wantKind(t, core.Linear(x, nil, nil), core.ErrArgument)
	wantKind(t, core.Linear(core.T(x), weight, nil), core.ErrShape)
	wantKind(t, core.Linear(x, &core.Quantized{Format: quant.Q8_0, Blocks: weight.Blocks}, nil), core.ErrShape)
	wantKind(t, core.Linear(x, &core.Quantized{Format: quant.Int8, Blocks: weight.Blocks}, nil), core.ErrArgument)
	wantKind(t, core.Linear(x, &core.Quantized{Format: quant.Q4_0, Blocks: x}, nil), core.ErrDType)
	wantKind(t, core.Embedding(weight, core.Full(dev, core.I64, 2, 1), core.F32), core.ErrIndex)
}
