// Command newbackend is a whole backend for a CUDA-like device, with every operator.
// The simulator stands in for the vendor's driver and compiler.
//
//	go build -o plugins/tenon-backend-demo ./examples/newbackend
//	TENON_BACKEND_PATH=$PWD/plugins TENON_SIM_WARP=64 tenon conform --backend demo
package main

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"

	"github.com/hashicorp/go-hclog"

	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/sdk"
	"github.com/tenon/tenon/sdk/gpu"
	"github.com/tenon/tenon/sdk/gpu/sim"
)

func main() { sdk.Serve(backend{}) }

// dialect gives the shared kernels the chip's warp instructions, and whatever the type map and the casts name.
const dialect = `
using LaneMask = unsigned __int128;
DEVICE LaneMask ballot(bool vote) { return __sim_ballot(vote); }
DEVICE unsigned shuffle_word(unsigned word, int lane) { return __sim_exchange(word)[lane & (WARP - 1)]; }
DEVICE void sync_warp() { __sim_exchange(0); }
DEVICE void backoff() { __sim_backoff(); }

struct demo_bfloat16 { unsigned short high_half; };
DEVICE float demo_widen(demo_bfloat16 x) { return bit_cast<float>(unsigned(x.high_half) << 16); }
`

type backend struct{}

func (backend) Name() string { return "demo" }

func (backend) Devices() ([]core.DeviceInfo, error) {
	limits, err := askChip()
	if err != nil {
		return nil, err
	}
	return []core.DeviceInfo{{
		Name:        "Demo GPU",
		Arch:        fmt.Sprint("demo", limits.WarpWidth),
		MemoryBytes: sim.MemoryBytes,
		Rank:        core.RankSimulated, // a real chip has core.RankAccelerator, so that "auto" takes it
	}}, nil
}

func (backend) Open(_ int, log hclog.Logger) (sdk.Device, error) {
	limits, err := askChip()
	if err != nil {
		return nil, err
	}
	// A vendor binds its own compiler and driver here, with package dl.
	compiler, err := sim.NewCompiler()
	if err != nil {
		return nil, err
	}
	runtime, err := sim.NewRuntime(limits)
	if err != nil {
		return nil, err
	}

	// The chip has a bf16 type of its own, which it can widen. Rounding to it is left to emulation.
	types := gpu.StandardTypes()
	bf16 := types[core.BF16]
	bf16.Name = "demo_bfloat16"
	types[core.BF16] = bf16
	casts := gpu.StandardCasts(types)
	casts.SetNative(core.BF16, core.F32, "demo_widen")

	target := gpu.Target{Compiler: compiler, Types: types, Casts: casts, Policy: gpu.NewPolicy(limits), Dialect: dialect}
	return gpu.New(runtime, target, log), nil
}

// askChip stands in for a driver's query of its device.
func askChip() (core.BlockLimits, error) {
	setting := cmp.Or(os.Getenv("TENON_SIM_WARP"), "32")
	warp, err := strconv.Atoi(setting)
	if err != nil || !slices.Contains([]int{32, 64, 128}, warp) {
		return core.BlockLimits{}, fmt.Errorf("TENON_SIM_WARP is %q, and not 32, 64 or 128", setting)
	}
	return core.BlockLimits{WarpWidth: warp, MaxThreads: 1024, MaxBlocks: math.MaxInt32, SharedBytes: 64 << 10, Processors: 4}, nil
}
