package gpu_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"

	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/internal/gputest"
	"github.com/tenon/tenon/sdk"
	"github.com/tenon/tenon/sdk/gpu"
	"github.com/tenon/tenon/sdk/gpu/sim"
)

// A spy is a compiler and a runtime that only note what they are asked to do.
type spy struct {
	gputest.Idle
	sources  []string
	launches []gpu.Grid
}

func newSpy(t *testing.T, change func(*gpu.Target)) (*spy, *gpu.Device) {
	t.Helper()
	t.Setenv("TENON_CACHE", t.TempDir())
	s, types := new(spy), gpu.StandardTypes()
	target := gpu.Target{Compiler: s, Types: types, Casts: gpu.StandardCasts(types), Policy: gpu.NewPolicy(sim.Warp32.Limits())}
	change(&target)
	d := gpu.New(s, target, hclog.NewNullLogger())
	t.Cleanup(func() { gputest.Check(t, d.Close()) })
	return s, d
}

func (s *spy) ID() string { return "spy" }

func (s *spy) Compile(source, _ string) ([]byte, error) {
	s.sources = append(s.sources, source)
	return nil, nil
}

func (s *spy) Load([]byte, string) (gpu.Function, error) { return s, nil }

func (s *spy) Launch(grid gpu.Grid, _ []byte) error {
	s.launches = append(s.launches, grid)
	return nil
}

// simulate opens a simulated chip that has a target's limits.
func simulate(t *testing.T, target gpu.Target) *gpu.Device {
	t.Helper()
	chip, err := sim.NewRuntime(target.Policy.Limits())
	gputest.Check(t, err)
	d := gpu.New(chip, target, hclog.NewNullLogger())
	t.Cleanup(func() { gputest.Check(t, d.Close()) })
	return d
}

// narrowOnSimulator casts some f32 to bf16 under a changed target, and returns the bits.
func narrowOnSimulator(t *testing.T, change func(*gpu.Target)) ([]uint16, error) {
	t.Helper()
	const n = 4096
	target, err := sim.Warp32.Target()
	gputest.Need(t, err)
	change(&target)
	d := simulate(t, target)

	var b op.Builder
	b.Convert(b.New(dtype.F32, n), dtype.BF16)
	kernel, err := d.Map(b.Plan.Steps[0].(*op.Map))
	gputest.Check(t, err)
	in, out := gputest.Upload(t, d, slices.Repeat([]uint32{0x3f80c000}, n)), gputest.Alloc(t, d, 2*n)
	err = kernel.Run([]sdk.Ptr{in, out}, 0)
	return slices.Compact(gputest.Download[uint16](t, d, out, n)), err
}

func changeType(t dtype.DType, change func(*core.TypeInfo)) func(*gpu.Target) {
	return func(target *gpu.Target) {
		types := gpu.StandardTypes()
		info := types[t]
		change(&info)
		types[t] = info
		target.Types, target.Casts = types, gpu.StandardCasts(types)
	}
}

func TestTheCasterDecidesTheConversion(t *testing.T) {
	for function, want := range map[string]uint16{"sim_round_bf16": 0x3f81, "chop": 0x3f80} {
		got, err := narrowOnSimulator(t, func(target *gpu.Target) {
			target.Dialect += "DEVICE BFloat16 chop(float x) { return {Word<2>(bit_cast<unsigned>(x) >> 16)}; }"
			target.Casts.(gpu.CastTable).SetNative(dtype.F32, dtype.BF16, function)
		})
		if err != nil || !slices.Equal(got, []uint16{want}) {
			t.Errorf("%s gives %#x, %v; want %#x", function, got, err, want)
		}
	}
}

func TestTheTypeMapDecidesTheType(t *testing.T) {
	heldAs := func(definition string) ([]uint16, error) {
		return narrowOnSimulator(t, func(target *gpu.Target) {
			changeType(dtype.BF16, func(info *core.TypeInfo) { info.Name = "Brain" })(target)
			target.Dialect += definition
		})
	}
	if got, err := heldAs("struct Brain { short bits; };"); err != nil || !slices.Equal(got, []uint16{0x3f81}) {
		t.Errorf("a vendor's own type gives %#x, %v", got, err)
	}
	if _, err := heldAs("struct Brain { int bits; };"); !errors.Is(err, core.ErrUnsupported) || !strings.Contains(err.Error(), "misdescribes") {
		t.Errorf("a type of the wrong size gives %v", err)
	}
}

func TestTheTypeMapDecidesTheVectorWidth(t *testing.T) {
	blocks := func(width int) int {
		spy, d := newSpy(t, changeType(dtype.BF16, func(info *core.TypeInfo) { info.VectorWidth = width }))
		runWithoutMemory(t, d, func(b *op.Builder) { b.Clone(b.New(dtype.BF16, 1<<20)) })
		return spy.launches[0].Blocks
	}
	if narrow, wide := blocks(2), blocks(8); wide >= narrow {
		t.Errorf("vectors of 8 take %d blocks, and those of 2 take %d", wide, narrow)
	}
}

func TestNoKernelNamesATypeThatTheDeviceLacks(t *testing.T) {
	if _, err := narrowOnSimulator(t, func(target *gpu.Target) {
		delete(target.Types.(core.TypeTable), dtype.BF16)
	}); !errors.Is(err, core.ErrUnsupported) {
		t.Errorf("got %v", err)
	}
}

// fixedBlocks is a vendor's policy that has its own block size for elementwise kernels.
type fixedBlocks struct {
	core.BlockPolicy
	threads, tile int
}

func (p fixedBlocks) Launch(core.Problem) core.Launch {
	return core.Launch{Threads: p.threads, RowThreads: p.threads, Tile: p.tile, Splits: 1}
}

func TestTheBlockPolicyDecidesTheLaunch(t *testing.T) {
	const n = 1 << 20
	for _, shape := range [][2]int{{64, 8}, {1024, 8}, {128, 32}} {
		threads, tile := shape[0], shape[1]
		change := func(target *gpu.Target) { target.Policy = fixedBlocks{target.Policy, threads, tile} }
		if got, err := narrowOnSimulator(t, change); err != nil || !slices.Equal(got, []uint16{0x3f81}) {
			t.Errorf("%d threads of %d elements give %#x, %v", threads, tile, got, err)
		}
		t.Run("launch", func(t *testing.T) {
			spy, d := newSpy(t, change)
			runWithoutMemory(t, d, func(b *op.Builder) { b.Clone(b.New(dtype.F32, n)) })
			if want := (gpu.Grid{Blocks: n / threads / tile, Threads: threads}); !slices.Equal(spy.launches, []gpu.Grid{want}) {
				t.Errorf("launched %+v, want %+v", spy.launches, want)
			}
		})
	}
}

func TestEveryLaunchKeepsToTheLimits(t *testing.T) {
	for _, profile := range sim.Profiles() {
		limits := profile.Limits()
		limits.MaxBlocks = 1000
		spy, d := newSpy(t, func(target *gpu.Target) { target.Policy = gpu.NewPolicy(limits) })
		runWithoutMemory(t, d, everyKernel)
		for _, grid := range spy.launches {
			if grid.Threads%limits.WarpWidth != 0 || grid.Threads > limits.MaxThreads || grid.Blocks > limits.MaxBlocks || grid.SharedBytes > limits.SharedBytes {
				t.Errorf("%+v is outside %+v", grid, limits)
			}
		}
	}
}
