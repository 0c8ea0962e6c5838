package gpu_test

import (
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/core/quant"
	"github.com/tenon/tenon/internal/gputest"
	"github.com/tenon/tenon/sdk"
	"github.com/tenon/tenon/sdk/gpu"
	"github.com/tenon/tenon/sdk/gpu/sim"
)

const (
	bf16 = dtype.BF16
	f16  = dtype.F16
	f32  = dtype.F32
)

type shapes = [][]int

// over makes a case for each shape.
func over(name string, build func(b *mapBuilder, shape ...int), shapes ...[]int) (cases []mapCase) {
	for _, shape := range shapes {
		cases = append(cases, mapCase{fmt.Sprint(name, shape), func(b *mapBuilder) { build(b, shape...) }})
	}
	return cases
}

func elementwiseCases() []mapCase {
	return slices.Concat(
		over("add", func(b *mapBuilder, s ...int) { b.add(b.input(bf16, s...), b.input(bf16, s...)) }, shapes{{1}, {100}, {8192}, {5003}}...),
		over("add misaligned", func(b *mapBuilder, s ...int) { b.add(b.input(f16, s...), b.misaligned(f16, s...)) }, []int{4096}),
		over("add row", func(b *mapBuilder, s ...int) { b.add(b.input(f32, s...), b.input(f32, s[1])) }, shapes{{3, 4}, {50, 64}, {70, 33}}...),
		over("add column", func(b *mapBuilder, s ...int) { b.add(b.input(bf16, s...), b.input(bf16, s[0], 1)) }, []int{50, 64}),
		over("add reversed", func(b *mapBuilder, s ...int) {
			b.add(b.input(f32, s...).Slice(0, s[0]-1, s[0], -1), b.input(f32, s...))
		}, shapes{{2048}, {20, 128}}...),
		over("add transposed", func(b *mapBuilder, s ...int) {
			b.add(b.input(bf16, s...), b.input(bf16, s[2], s[1], s[0]).Permute(2, 1, 0))
		}, shapes{{72, 1, 136}, {67, 3, 35}, {200, 1, 9}, {3, 1, 700}, {700, 1, 3}, {1032, 1, 1024}}...),
		over("copy transposed", func(b *mapBuilder, s ...int) { b.Clone(b.input(dtype.C64, s...).T()) }, []int{70, 36}),
		over("copy permuted", func(b *mapBuilder, s ...int) { b.Clone(b.input(dtype.U8, s...).Permute(5, 3, 1, 4, 2, 0)) }, []int{2, 3, 4, 5, 4, 3}),
		over("cast", func(b *mapBuilder, s ...int) { b.Convert(b.input(f32, s...), dtype.F8E4M3) }, []int{3001}),
		over("swiglu", func(b *mapBuilder, s ...int) { b.swiglu(b.input(bf16, s...), b.input(bf16, s...)) }, []int{3000}),
		over("erfc", func(b *mapBuilder, s ...int) {
			l := b.Loop(s)
			l.Result(l.Load(b.input(bf16, s...)).Times(3).Apply(op.Erfc).Log(), bf16)
		}, []int{3000}),
		over("look up", func(b *mapBuilder, s ...int) {
			b.lookUp(b.input(f16, s[0], s[1]), b.input(dtype.I64, s[2]))
		}, shapes{{16, 64, 40}, {12, 64, 40}, {12, 7, 5}}...),
		over("wide counter", func(b *mapBuilder, s ...int) {
			l := b.Loop(s)
			l.Result(l.Count(-5, []int{1 << 40, 3}).Add(l.Load(b.input(dtype.I64, s...))), dtype.I64)
		}, []int{37, 50}),
	)
}

// teamCases has shapes on either side of each choice that the default policy makes for the simulator.
func teamCases() []mapCase {
	rows := shapes{{3, 5}, {300, 10}, {131, 45}, {70, 8}, {40, 128}, {5, 768}, {3, 1001}, {2, 5120}, {4, 20000}, {5, 9001}, {1, 20003}, {2, 70001}}
	all := slices.Concat(rows, shapes{{3, 5, 2}, {2, 70, 64}, {1, 3000, 16}, {3, 300, 7}, {200, 3, 8}, {1, 600, 33}, {2, 900, 96}})
	return slices.Concat(
		over("sum", func(b *mapBuilder, s ...int) { b.reduce(b.input(f32, s...), 1, op.Expr.ReduceSum) }, all...),
		over("argmax", func(b *mapBuilder, s ...int) { b.reduce(b.input(dtype.I16, s...), 1, op.Expr.ArgMax) }, all...),
		over("softmax", func(b *mapBuilder, s ...int) { b.softmax(b.input(bf16, s...), 1) }, all...),
		over("cumsum", func(b *mapBuilder, s ...int) { b.cumsum(b.input(f32, s...), 1) }, all...),
		over("softmax misaligned", func(b *mapBuilder, s ...int) { b.softmax(b.misaligned(f32, s...), 1) }, shapes{{4, 512}, {300, 10}}...),
		over("causal softmax", func(b *mapBuilder, s ...int) { b.causalSoftmax(b.input(f16, s...)) }, shapes{{2, 40, 64}, {20, 11, 11}}...),
		over("add norm", func(b *mapBuilder, s ...int) {
			b.addRMSNorm(b.input(bf16, s...), b.input(bf16, s...))
		}, shapes{{5, 768}, {3, 1001}, {300, 10}, {4, 20000}}...),
		over("layer norm", func(b *mapBuilder, s ...int) { b.layerNorm(b.input(f32, s...)) }, shapes{{5, 768}, {2, 60000}, {3, 1001}}...),
		over("project", func(b *mapBuilder, s ...int) { b.project(bf16, s[0], s[1]) }, shapes{{24, 576}, {7, 576}, {2, 40000}, {6, 333}, {200, 24}}...),
		over("feed forward", func(b *mapBuilder, s ...int) { b.feedForward(bf16, s[0], s[1]) }, shapes{{24, 576}, {6, 4096}, {2, 20000}}...),
	)
}

func packedCases() (cases []mapCase) {
	for _, format := range quant.Formats() {
		k := max(3*format.BlockLength(), 288/format.BlockLength()*format.BlockLength())
		cases = append(cases,
			mapCase{fmt.Sprint("project ", format), func(b *mapBuilder) { b.packedProject(format, 6, k) }},
			mapCase{fmt.Sprint("unpack ", format), func(b *mapBuilder) { b.unpack(format, 5, k) }})
	}
	return cases
}

func setPolicy(d sdk.Device, policy core.BlockPolicy) {
	d.(interface{ SetPolicy(core.BlockPolicy) }).SetPolicy(policy)
}

// The profiles take turns at the cases, unless TENON_FULL asks for all on each.
func TestMapsAndScansMatchTheReference(t *testing.T) {
	backends := gputest.Backends()
	for turn, backend := range backends {
		t.Run(backend.Name(), func(t *testing.T) {
			t.Parallel()
			d := gputest.Open(t, backend)
			// A real chip would take nearly all of these for small problems.
			limits := d.BlockPolicy().Limits()
			limits.Processors = sim.Warp32.Limits().Processors
			setPolicy(d, gpu.NewPolicy(limits))
			for i, c := range slices.Concat(elementwiseCases(), teamCases(), packedCases()) {
				if i%len(backends) == turn || os.Getenv("TENON_FULL") != "" {
					c.check(t, d)
				}
			}
		})
	}
}

func TestAGridThatIsTooLargeComesInParts(t *testing.T) {
	target, err := sim.Warp32.Target()
	gputest.Need(t, err)
	limits := target.Policy.Limits()
	limits.MaxBlocks = 5
	target.Policy = gpu.NewPolicy(limits)
	d := simulate(t, target)
	for _, c := range slices.Concat(
		over("add", func(b *mapBuilder, s ...int) { b.add(b.input(bf16, s...), b.input(bf16, s...)) }, []int{30003}),
		over("softmax", func(b *mapBuilder, s ...int) { b.softmax(b.input(bf16, s...), 1) }, shapes{{1500, 10}, {4, 60000}}...),
	) {
		c.check(t, d)
	}
}

func TestNewLengthsNeedFewKernels(t *testing.T) {
	compiled := func(build func(b *mapBuilder, n int)) int {
		spy, d := newSpy(t, func(target *gpu.Target) {
			target.Policy = gpu.NewPolicy(core.BlockLimits{WarpWidth: 32, MaxThreads: 1024, MaxBlocks: 1 << 30, SharedBytes: 227 << 10, Processors: 132})
		})
		for n := 1; n <= 2048; n++ {
			for _, step := range (mapCase{build: func(b *mapBuilder) { build(b, n) }}).plan(t).Plan.Steps {
				gputest.Check(t, prepareStep(t, d, step).Run(make([]sdk.Ptr, op.MaxOperands), 0))
			}
		}
		return len(spy.sources)
	}
	for name, c := range map[string]struct {
		build func(b *mapBuilder, n int)
		most  int
	}{
		"add":             {func(b *mapBuilder, n int) { b.add(b.input(bf16, n, 77), b.input(bf16, n, 77)) }, 2},
		"a norm's rows":   {func(b *mapBuilder, n int) { b.rmsNorm(b.input(bf16, n+1, 4096)) }, 1},
		"a softmax's row": {func(b *mapBuilder, n int) { b.softmax(b.input(f32, 32, n), 1) }, 4},
	} {
		if got := compiled(c.build); got > c.most {
			t.Errorf("2048 lengths of %s compile %d kernels, want at most %d", name, got, c.most)
		}
	}
}

func TestTensorsPastTwoToTheThirtyFirst(t *testing.T) {
	const rows, length = 3, 1<<30 + 16
	d := gputest.Real(t)
	var b mapBuilder
	x := b.New(dtype.U8, rows, length)
	l := b.Loop(x.Shape)
	l.Store(x, l.Count(0, []int{length, 1}).Eq(l.Param(op.ScalarOf(rows*length-2), dtype.I64)).Cast(dtype.I32).Plus(1))
	l.End()
	all, columns := b.Reshape(x, 1, rows*length), b.Reshape(x, rows*length/16, 16)
	sum := func(x op.Expr) op.Expr { return x.Cast(dtype.I64).ReduceSum() }
	results := []op.View{b.reduce(all, 1, op.Expr.ArgMax), b.reduce(all, 1, sum), b.reduce(columns, 0, sum).At(1, 14)}

	var origins []sdk.Ptr
	for _, buffer := range b.Plan.Buffers {
		origins = append(origins, gputest.Alloc(t, d, buffer.Bytes))
	}
	for _, step := range b.Plan.Steps {
		gputest.Run(t, d, prepareStep(t, d, step), addresses(step, origins)...)
	}
	for i, want := range []int64{rows*length - 2, rows*length + 1, rows*length/16 + 1} {
		if got := gputest.Download[int64](t, d, origins[results[i].Buffer].Add(8*results[i].Offset), 1); got[0] != want {
			t.Errorf("result %d is %d, want %d", i, got[0], want)
		}
	}
}
