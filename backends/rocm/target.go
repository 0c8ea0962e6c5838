package rocm

import (
	_ "embed" // for the dialect

	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/sdk/gpu"
)

//go:embed dialect.cuh
var dialect string

// Target returns the target for an arch, such as "gfx942", and a chip's limits.
// It needs ROCm but no GPU, so that kernels can be compiled anywhere.
func Target(arch string, limits core.BlockLimits) (gpu.Target, error) {
	hip, err := loadRuntime()
	if err != nil {
		return gpu.Target{}, err
	}
	compiler, err := hip.findCompiler(arch)
	if err != nil {
		return gpu.Target{}, err
	}
	types := gpu.StandardTypes()
	half := types[dtype.F16]
	half.Name = "_Float16"
	types[dtype.F16] = half

	// fp8 stays emulated: gfx942's instructions are for the FNUZ kinds, whose bias and NaN are not ours.
	casts := gpu.StandardCasts(types)
	casts.SetNative(dtype.F16, dtype.F32, "plain_cast<float>")
	casts.SetNative(dtype.F32, dtype.F16, "cvt_to_f16")
	casts.SetNative(dtype.F32, dtype.I32, "cvt_to_i32")
	casts.SetNative(dtype.F32, dtype.U32, "cvt_to_u32")
	return gpu.Target{Compiler: compiler, Types: types, Casts: casts, Policy: gpu.NewPolicy(limits), Dialect: dialect}, nil
}
