package gpu_test

import (
	"math/bits"
	"testing"

	"pgregory.net/rapid"

	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/sdk/gpu"
	"github.com/tenon/tenon/sdk/gpu/sim"
)

func TestAnyProblemGetsALaunchThatTheKernelsCanRun(t *testing.T) {
	kinds := []core.KernelKind{core.KernelElementwise, core.KernelTranspose, core.KernelRows, core.KernelColumns, core.KernelMatVec, core.KernelScan, "unknown"}
	size := rapid.OneOf(rapid.IntRange(-1, 300), rapid.IntRange(1, 1<<20), rapid.Int())
	problems := rapid.Custom(func(t *rapid.T) core.Problem {
		return core.Problem{
			Kind: rapid.SampledFrom(kinds).Draw(t, "kind"), DType: core.DType(rapid.IntRange(0, 20).Draw(t, "dtype")),
			Rows: size.Draw(t, "rows"), Length: size.Draw(t, "length"), Interleaved: rapid.OneOf(rapid.Just(0), size).Draw(t, "interleaved"),
			Vector: size.Draw(t, "vector"), Passes: rapid.IntRange(0, 4).Draw(t, "passes"), Streams: size.Draw(t, "streams"),
		}
	})
	powerOfTwo := func(n int) bool { return bits.OnesCount(uint(n)) == 1 }
	rapid.Check(t, func(t *rapid.T) {
		limits := rapid.SampledFrom(sim.Profiles()).Draw(t, "profile").Limits()
		limits.Processors = rapid.IntRange(1, 304).Draw(t, "processors")
		for _, problem := range rapid.SliceOfN(problems, 50, 50).Draw(t, "problems") {
			l := gpu.NewPolicy(limits).Launch(problem)
			waits := problem.Passes > 1 || problem.Kind == core.KernelScan
			if l.Threads%limits.WarpWidth != 0 || l.Threads > limits.MaxThreads || l.Threads%l.RowThreads != 0 ||
				!powerOfTwo(l.RowThreads) && l.RowThreads%limits.WarpWidth != 0 || !powerOfTwo(l.Tile) || !powerOfTwo(max(l.RowTile, 1)) ||
				l.Splits < 1 || waits && l.Splits > limits.Processors {
				t.Fatalf("%+v gets %+v", problem, l)
			}
		}
	})
}
