package tensorcore_test

import (
	"fmt"
	"testing"

	"github.com/tenon/tenon/backends/internal/driver"
	"github.com/tenon/tenon/backends/nvidia/internal/tensorcore"
	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/internal/gputest"
	"github.com/tenon/tenon/sdk"
	"github.com/tenon/tenon/sdk/gpu"
)

func dense(t dtype.DType, shape ...int) op.View {
	return op.View{DType: t, Shape: shape, Strides: op.DenseStrides(shape)}
}

func attention(t dtype.DType, queries, dim int, mask op.View) *op.Call {
	q, k := dense(t, 4, 32, queries, dim), dense(t, 4, 8, 512, dim)
	return &op.Call{Operator: "attention", Attrs: []byte("{}"), Inputs: []op.View{q, k, k, mask}, Outputs: []op.View{q}}
}

func pagedAttention(t dtype.DType, queries, dim int) *op.Call {
	q, k := dense(t, 4, 32, queries, dim), dense(t, 64, 32, 8, dim)
	inputs := []op.View{q, k, k, dense(dtype.I32, 4, 16), dense(dtype.I32, 4)}
	return &op.Call{Operator: "paged_attention", Attrs: []byte("{}"), Inputs: inputs, Outputs: []op.View{q}}
}

func encodeNothing(*tensorcore.TensorMap, int32, uint32, sdk.Ptr, *[4]int, *[3]int, *[4]uint32, *[4]uint32, int32, int32, int32, int32) driver.Status {
	return driver.Success
}

// Package gpu's tests check the results, on a real GPU.
func TestEachChipChoosesAKernelThatCompiles(t *testing.T) {
	for _, c := range []struct {
		capability int
		call       *op.Call
		want       string
	}{
		{80, attention(dtype.BF16, 512, 128, op.View{}), "attend_mma"},
		{86, pagedAttention(dtype.F16, 9, 256), "attend_mma"},
		{89, attention(dtype.F16, 2, 64, dense(dtype.Bool, 512)), "attend_decode"},
		{90, pagedAttention(dtype.BF16, 1, 128), "attend_decode"},
		{90, attention(dtype.BF16, 512, 128, op.View{}), "attend_hopper"},
		{90, attention(dtype.F16, 512, 64, dense(dtype.F16, 512)), "attend_hopper"},
		{100, attention(dtype.BF16, 512, 32, dense(dtype.F32, 512)), "attend_mma"},
		{120, attention(dtype.BF16, 1, 256, op.View{}), "attend_decode"},
	} {
		t.Run(fmt.Sprint("sm_", c.capability, "/", c.want), func(t *testing.T) {
			d := gputest.CompileOnly(t, fmt.Sprint("sm_", c.capability))
			chip := tensorcore.Chip{Device: d.(*gpu.Device), Capability: c.capability}
			if c.capability == 90 {
				chip.EncodeMap = encodeNothing
			}
			var kernel sdk.Kernel
			for _, s := range chip.Specializations() {
				if s.Operator == c.call.Operator {
					var err error
					kernel, err = s.Prepare(c.call)
					gputest.Check(t, err)
				}
			}
			if kernel.Name != c.want {
				t.Fatalf("chose %q", kernel.Name)
			}
			gputest.Run(t, d, kernel, make([]sdk.Ptr, len(op.Views(c.call)))...)
		})
	}
}
