package gpu_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/internal/gputest"
	"github.com/tenon/tenon/sdk"
)

// BenchmarkBlockPolicy times the same kernels under the device's policy, and with a block of 256 threads for every row.
func BenchmarkBlockPolicy(b *testing.B) {
	gputest.Real(b) // while it is open, the others open quickly
	sum := func(axis int) func(*mapBuilder, ...int) {
		return func(b *mapBuilder, s ...int) { b.reduce(b.input(f32, s...), axis, op.Expr.ReduceSum) }
	}
	for _, c := range slices.Concat(
		over("add", func(b *mapBuilder, s ...int) { b.add(b.input(bf16, s...), b.input(bf16, s...)) }, []int{16384, 4096}),
		over("rms_norm", func(b *mapBuilder, s ...int) { b.rmsNorm(b.input(bf16, s...)) }, shapes{{16384, 4096}, {524288, 128}}...),
		over("layer_norm", func(b *mapBuilder, s ...int) { b.layerNorm(b.input(bf16, s...)) }, []int{65536, 768}),
		over("softmax", func(b *mapBuilder, s ...int) { b.softmax(b.input(f32, s...), -1) }, shapes{{3000017, 10}, {512, 131072}, {1, 131072}}...),
		over("sum_last", sum(1), []int{16384, 4096}),
		over("sum_first", sum(0), []int{4194304, 16}),
		over("linear", func(b *mapBuilder, s ...int) { b.project(bf16, s[0], s[1]) }, []int{14336, 4096}),
	) {
		b.Run(c.name+"/policy", func(b *testing.B) { c.time(b, gputest.Real(b)) })
		b.Run(c.name+"/fixed", func(b *testing.B) {
			d := gputest.Real(b)
			setPolicy(d, fixedBlocks{d.BlockPolicy(), 256, 16})
			c.time(b, d)
		})
	}
}

// time benchmarks a case of one step.
func (c mapCase) time(b *testing.B, d sdk.Device) {
	b.Helper()
	const patternBytes = 1 << 20
	built := c.plan(b)
	var origins []sdk.Ptr
	for _, buffer := range built.Plan.Buffers {
		origins = append(origins, gputest.Alloc(b, d, buffer.Bytes))
	}
	for _, input := range built.inputs {
		pattern := randomElements(input.DType, patternBytes/input.DType.Size(), rand.New(rand.NewPCG(1, 2)))
		for at, bytes := 0, built.Plan.Buffers[input.Buffer].Bytes; at < bytes; at += patternBytes {
			gputest.Check(b, d.Write(origins[input.Buffer].Add(at), pattern[:min(patternBytes, bytes-at)]))
		}
	}
	step := built.Plan.Steps[0]
	kernel, operands := prepareStep(b, d, step), addresses(step, origins)
	scratch := gputest.Alloc(b, d, kernel.Scratch)
	gputest.Time(b, d, func() error { return kernel.Run(operands, scratch) })
}
