package cpu_test

import (
	"errors"
	"runtime"
	"slices"
	"testing"

	"github.com/tenon/tenon/backends/cpu"
	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/internal/gputest"
	"github.com/tenon/tenon/sdk"
)

func TestAnUnknownInstructionSetIsAnError(t *testing.T) {
	t.Setenv("TENON_CPU", "avx1024")
	if _, err := (cpu.Backend{}).Devices(); !errors.Is(err, core.ErrArgument) {
		t.Errorf("got %v, want an argument error", err)
	}
}

func TestMoreMemoryThanTheMachineHasIsRefused(t *testing.T) {
	devices, err := cpu.Backend{}.Devices()
	gputest.Check(t, err)
	if _, err := openProcessor(t).Alloc(devices[0].MemoryBytes + 1); !errors.Is(err, core.ErrOutOfMemory) {
		t.Errorf("got %v, want out of memory", err)
	}
}

func TestFreeingABlockLeavesItsNeighbours(t *testing.T) {
	d, sizes := openProcessor(t), slices.Repeat([]int{1, 70_000, 2 << 20, 2<<20 + 1, 1 << 20}, 6)
	blocks := make([]sdk.Ptr, len(sizes))
	content := func(i int) []byte { return slices.Repeat([]byte{byte(i + 1)}, sizes[i]) }
	for i, size := range sizes {
		var err error
		blocks[i], err = d.Alloc(size)
		gputest.Check(t, err)
		gputest.Check(t, d.Write(blocks[i], content(i)))
	}
	for _, first := range []int{0, 1} {
		for i := first; i < len(sizes); i += 2 {
			const overread = 4096
			if got := gputest.Download[byte](t, d, blocks[i], sizes[i]+overread); !slices.Equal(got[:sizes[i]], content(i)) {
				t.Errorf("block %d of %d bytes has changed", i, sizes[i])
			}
			gputest.Check(t, d.Free(blocks[i], sizes[i]))
		}
	}
}

func scaling(n int, factor float64) *op.Map {
	var b op.Builder
	l := b.Loop([]int{n})
	x := l.Load(b.New(dtype.F32, n))
	l.Result(x.Mul(x.Param(factor)), dtype.F32)
	return b.Plan.Steps[0].(*op.Map)
}

func TestOnlyLargeMapsUseThreads(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(3))
	d := openProcessor(t)
	for n, want := range map[int]int{1 << 10: 1, 1 << 24: 3} {
		kernel, err := d.Map(scaling(n, 2))
		if gputest.Check(t, err); kernel.Launch.Threads != want {
			t.Errorf("%d elements get %d threads, want %d", n, kernel.Launch.Threads, want)
		}
	}
}

// The largest of these outputs goes past the cache.
func TestMapsThatLookAlikeKeepTheirOwnValues(t *testing.T) {
	d := openProcessor(t)
	for _, n := range []int{5, 5<<20 + 3} {
		in, out := gputest.Upload(t, d, slices.Repeat([]float32{1.5}, n)), gputest.Alloc(t, d, 4*n)
		for _, factor := range []float32{2, 3, 2} {
			kernel, err := d.Map(scaling(n, float64(factor)))
			gputest.Check(t, err)
			gputest.Check(t, kernel.Run([]sdk.Ptr{in, out}, gputest.Alloc(t, d, kernel.Scratch)))
			if got := gputest.Download[float32](t, d, out, n); slices.Min(got) != 1.5*factor || slices.Max(got) != 1.5*factor {
				t.Errorf("1.5 × %v gave %v to %v", factor, slices.Min(got), slices.Max(got))
			}
			defer kernel.Release()
		}
	}
}
