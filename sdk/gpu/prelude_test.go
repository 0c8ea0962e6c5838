package gpu_test

import (
	_ "embed"
	"testing"

	"github.com/tenon/tenon/internal/gputest"
	"github.com/tenon/tenon/sdk/gpu"
)

//go:embed testdata/prelude.cu
var preludeKernels string

func TestThreadsSeeEachOther(t *testing.T) {
	type observation struct{ mirrored, above, below, across, oddLanesBelow, fromStatic, fromDynamic int }
	const blocks, threads = 3, 256
	gputest.Each(t, func(t *testing.T, d gputest.Device) {
		t.Helper()
		function, err := d.Compile(gpu.Program{Name: "observe", Source: preludeKernels, Entry: "observe", MaxThreads: threads})
		gputest.Check(t, err)
		out := gputest.Upload(t, d, make([]observation, blocks*threads))
		gputest.Check(t, function.Launch(gpu.Grid{Blocks: blocks, Threads: threads, SharedBytes: 8 * threads}, gpu.Bytes(&out)))

		warp := d.BlockPolicy().Limits().WarpWidth
		for i, got := range gputest.Download[observation](t, d, out, blocks*threads) {
			thread, lane := i%threads, i%warp
			of := func(thread int) int { return thread<<32 | i/threads }
			want := observation{
				mirrored: of(thread ^ (warp - 1)), above: of(thread), below: of(thread), across: of(thread ^ warp/2),
				oddLanesBelow: lane / 2, fromStatic: of(threads - 1 - thread), fromDynamic: of((thread + warp) % threads),
			}
			if lane >= 3 {
				want.above = of(thread - 3)
			}
			if lane+3 < warp {
				want.below = of(thread + 3)
			}
			if got != want {
				t.Fatalf("thread %d saw %x, want %x", i, got, want)
			}
		}
	})
}
