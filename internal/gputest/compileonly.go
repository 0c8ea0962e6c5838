package gputest

import (
	"math"
	"strconv"
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"

	"github.com/tenon/tenon/backends/nvidia"
	"github.com/tenon/tenon/backends/rocm"
	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/sdk"
	"github.com/tenon/tenon/sdk/gpu"
)

// CompileOnly returns a device that compiles for a chip, such as "sm_90" or "gfx942",
// with its vendor's compiler, and runs nothing. TENON_GPU_DUMP shows the code.
func CompileOnly(tb testing.TB, arch string) Device {
	tb.Helper()
	target, err := targetFor(arch)
	Need(tb, err)
	device := gpu.New(&Idle{}, target, hclog.NewNullLogger())
	tb.Cleanup(func() { Check(tb, device.Close()) })
	return device
}

func targetFor(arch string) (gpu.Target, error) {
	limits := core.BlockLimits{WarpWidth: 32, MaxThreads: 1024, MaxBlocks: math.MaxInt32, SharedBytes: 64 << 10, Processors: 132}
	if strings.HasPrefix(arch, "gfx") {
		if strings.HasPrefix(arch, "gfx9") {
			limits.WarpWidth = 64
		}
		return rocm.Target(arch, limits)
	}
	capability, err := strconv.Atoi(strings.TrimPrefix(arch, "sm_"))
	if err != nil {
		return gpu.Target{}, err
	}
	if capability == 90 {
		limits.SharedBytes = 227 << 10
	}
	return nvidia.Target(capability, limits)
}

// Idle is a [gpu.Runtime] that has no memory and runs nothing.
type Idle struct{ allocated int }

// Alloc returns an address that nothing else has.
func (r *Idle) Alloc(bytes int) (sdk.Ptr, error) {
	block := sdk.Ptr(r.allocated + sdk.Alignment)
	r.allocated += (bytes/sdk.Alignment + 1) * sdk.Alignment
	return block, nil
}

// Load returns a function that does nothing.
func (r *Idle) Load([]byte, string) (gpu.Function, error) { return r, nil }

// Launch does nothing.
func (*Idle) Launch(gpu.Grid, []byte) error { return nil }

// Free does nothing.
func (*Idle) Free(sdk.Ptr, int) error { return nil }

// Write does nothing.
func (*Idle) Write(sdk.Ptr, []byte) error { return nil }

// Read does nothing.
func (*Idle) Read([]byte, sdk.Ptr) error { return nil }

// Sync does nothing.
func (*Idle) Sync() error { return nil }

// Close does nothing.
func (*Idle) Close() error { return nil }
