package nvidia

import (
	_ "embed" // for the dialect

	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/sdk/gpu"
)

//go:embed dialect.cuh
var dialect string

// nativeCasts lists the dialect's conversions, with the first capability that has each.
var nativeCasts = []struct {
	from, to dtype.DType
	function string
	since    int
}{
	{dtype.F32, dtype.I32, "cvt_to_i32", 0},
	{dtype.F32, dtype.U32, "cvt_to_u32", 0},
	{dtype.F16, dtype.F32, "cvt_from_f16", 0},
	{dtype.F32, dtype.F16, "cvt_to_f16", 0},
	{dtype.BF16, dtype.F32, "cvt_from_bf16", 0},
	{dtype.F32, dtype.BF16, "cvt_to_bf16", 80},
	{dtype.F8E4M3, dtype.F32, "cvt_from_e4m3", 89},
	{dtype.F32, dtype.F8E4M3, "cvt_to_e4m3", 89},
	{dtype.F8E5M2, dtype.F32, "cvt_from_e5m2", 0},
	{dtype.F32, dtype.F8E5M2, "cvt_to_e5m2", 89},
}

// Target returns the target for a compute capability, such as 90, and a chip's limits.
// It needs NVRTC but no GPU, so that kernels can be compiled anywhere.
func Target(capability int, limits core.BlockLimits) (gpu.Target, error) {
	compiler, err := findCompiler(capability, newestDriver)
	if err != nil {
		return gpu.Target{}, err
	}
	return newTarget(compiler, limits), nil
}

func newTarget(compiler compiler, limits core.BlockLimits) gpu.Target {
	types := gpu.StandardTypes()
	casts := gpu.StandardCasts(types)
	capability := compiler.arch.capability
	if capability == 89 && compiler.version < 12010 {
		capability = 86 // CUDA 12.0 has the fp8 instructions only for Hopper
	}
	for _, cast := range nativeCasts {
		if capability >= cast.since {
			casts.SetNative(cast.from, cast.to, cast.function)
		}
	}
	return gpu.Target{Compiler: compiler, Types: types, Casts: casts, Policy: gpu.NewPolicy(limits), Dialect: dialect}
}
