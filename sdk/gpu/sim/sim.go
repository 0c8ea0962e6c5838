// Package sim is a simulated GPU. It builds package gpu's kernels, unchanged,
// with the host's C++ compiler, and runs them with true blocks, shared memory,
// barriers and shuffles at any warp width. It runs on Linux.
//
// It is stricter than a real chip. New memory and shared memory hold NaNs, an
// access past the end of either faults, and a misaligned vector, a divergent
// barrier or an argument of the wrong size fails the launch.
package sim

import (
	_ "embed" // for the dialect
	"fmt"
	"math"

	"github.com/hashicorp/go-hclog"

	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/sdk"
	"github.com/tenon/tenon/sdk/gpu"
)

//go:embed dialect.cuh
var dialect string

// A Profile is a kind of chip to simulate. It is an [sdk.Backend] with one device.
type Profile struct {
	// WarpWidth is 32, 64 or 128, and MaxThreads at most 2048.
	WarpWidth, MaxThreads int
	SharedBytes           int
	Lacks                 dtype.Set
	EmulatesBF16          bool
}

// The profiles that tenon is tested on.
var (
	Warp32      = Profile{WarpWidth: 32, MaxThreads: 1024, SharedBytes: 99 << 10}
	Warp64      = Profile{WarpWidth: 64, MaxThreads: 2048, SharedBytes: 64 << 10}
	Warp64Small = Profile{WarpWidth: 64, MaxThreads: 256, SharedBytes: 32 << 10, EmulatesBF16: true}
	Warp128     = Profile{WarpWidth: 128, MaxThreads: 1024, SharedBytes: 48 << 10, Lacks: dtype.SetOf(dtype.F64, dtype.C128)}
)

// Profiles returns the four above.
func Profiles() []Profile { return []Profile{Warp32, Warp64, Warp64Small, Warp128} }

// Name returns "sim" with the warp width and the largest block, such as "sim32x1024".
func (p Profile) Name() string { return fmt.Sprintf("sim%dx%d", p.WarpWidth, p.MaxThreads) }

// Devices implements [sdk.Backend].
func (p Profile) Devices() ([]core.DeviceInfo, error) {
	if _, err := NewCompiler(); err != nil {
		return nil, err
	}
	return []core.DeviceInfo{{Name: "Simulated GPU", Arch: p.Name(), MemoryBytes: MemoryBytes, Rank: core.RankSimulated}}, nil
}

// Open implements [sdk.Backend].
func (p Profile) Open(_ int, log hclog.Logger) (sdk.Device, error) {
	target, err := p.Target()
	if err != nil {
		return nil, err
	}
	runtime, err := NewRuntime(target.Policy.Limits())
	if err != nil {
		return nil, err
	}
	return gpu.New(runtime, target, log), nil
}

// Limits returns the profile's hardware.
func (p Profile) Limits() core.BlockLimits {
	return core.BlockLimits{
		WarpWidth: p.WarpWidth, MaxThreads: p.MaxThreads, MaxBlocks: math.MaxInt32, SharedBytes: p.SharedBytes, Processors: 4,
	}
}

// Target returns the profile's compiler, types, casts and block policy.
func (p Profile) Target() (gpu.Target, error) {
	compiler, err := NewCompiler()
	if err != nil {
		return gpu.Target{}, err
	}
	types := gpu.StandardTypes()
	for t := range p.Lacks.Each() {
		delete(types, t)
	}
	casts := gpu.StandardCasts(types)
	if !p.EmulatesBF16 {
		casts.SetNative(dtype.F32, dtype.BF16, "sim_round_bf16")
		casts.SetNative(dtype.BF16, dtype.F32, "sim_widen_bf16")
	}
	return gpu.Target{Compiler: compiler, Types: types, Casts: casts, Policy: gpu.NewPolicy(p.Limits()), Dialect: dialect}, nil
}
