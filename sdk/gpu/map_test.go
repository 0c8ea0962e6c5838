package gpu_test

import (
	"fmt"
	"os"
	"testing"

	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/core/quant"
	"github.com/tenon/tenon/internal/gputest"
)

const (
	bf16 = dtype.BF16
	f16  = dtype.F16
	f32  = dtype.F32
)

// over makes a case for each shape.
func over(name string, build func(b *mapBuilder, shape ...int), shapes ...[]int) (cases []mapCase) {
	for _, shape := range shapes {
		cases = append(cases, mapCase{fmt.Sprint(name, shape), func(b *mapBuilder) { build(b, shape...) }})
	}
	return cases
}

// kernelCases returns shapes on either side of each choice that the default policy makes for the simulator.
func kernelCases() [][]mapCase {
	type shapes = [][]int
	rows := shapes{{3, 5}, {300, 10}, {70, 8}, {40, 128}, {5, 768}, {3, 1001}, {2, 5120}, {2, 20000}, {1, 9001}, {1, 40000}}
	columns := shapes{{3, 5, 2}, {2, 70, 64}, {1, 3000, 16}, {3, 300, 7}, {200, 3, 8}, {1, 600, 33}}
	return [][]mapCase{
		over("add", func(b *mapBuilder, s ...int) { b.add(b.input(bf16, s...), b.input(bf16, s...)) }, shapes{{1}, {100}, {8192}, {5003}}...),
		over("add misaligned", func(b *mapBuilder, s ...int) { b.add(b.input(f16, s...), b.misaligned(f16, s...)) }, []int{4096}),
		over("add row", func(b *mapBuilder, s ...int) { b.add(b.input(f32, s...), b.input(f32, s[1])) }, shapes{{3, 4}, {50, 64}, {70, 33}}...),
		over("add column", func(b *mapBuilder, s ...int) { b.add(b.input(bf16, s...), b.input(bf16, s[0], 1)) }, []int{50, 64}),
		over("add reversed", func(b *mapBuilder, s ...int) {
			b.add(b.input(f32, s...).Slice(0, s[0]-1, s[0], -1), b.input(f32, s...))
		}, shapes{{2048}, {20, 128}}...),
		over("add transposed", func(b *mapBuilder, s ...int) {
			b.add(b.input(bf16, s...), b.input(bf16, s[2], s[1], s[0]).Permute(2, 1, 0))
		}, shapes{{72, 1, 136}, {67, 3, 35}}...),
		over("copy transposed", func(b *mapBuilder, s ...int) { b.Clone(b.input(dtype.C64, s...).T()) }, []int{70, 36}),
		over("copy permuted", func(b *mapBuilder, s ...int) { b.Clone(b.input(dtype.U8, s...).Permute(5, 3, 1, 4, 2, 0)) }, []int{2, 3, 4, 5, 4, 3}),
		over("cast", func(b *mapBuilder, s ...int) { b.Convert(b.input(f32, s...), dtype.F8E4M3) }, []int{3001}),
		over("swiglu", func(b *mapBuilder, s ...int) { b.swiglu(b.input(bf16, s...), b.input(bf16, s...)) }, []int{3000}),
		over("look up", func(b *mapBuilder, s ...int) {
			b.lookUp(b.input(f16, s[0], s[1]), b.input(dtype.I64, s[2]))
		}, shapes{{16, 64, 40}, {12, 64, 40}, {12, 7, 5}}...),

		over("sum", func(b *mapBuilder, s ...int) { b.reduce(b.input(f32, s...), 1, op.Expr.ReduceSum) }, append(rows, columns...)...),
		over("argmax", func(b *mapBuilder, s ...int) { b.reduce(b.input(dtype.I16, s...), 1, op.Expr.ArgMax) }, append(rows, columns...)...),
		over("softmax", func(b *mapBuilder, s ...int) { b.softmax(b.input(bf16, s...), 1) }, append(rows, columns...)...),
		over("softmax misaligned", func(b *mapBuilder, s ...int) { b.softmax(b.misaligned(f32, s...), 1) }, shapes{{4, 512}, {300, 10}}...),
		over("causal softmax", func(b *mapBuilder, s ...int) { b.causalSoftmax(b.input(f16, s...)) }, []int{2, 40, 64}),
		over("add norm", func(b *mapBuilder, s ...int) { b.addRMSNorm(b.input(bf16, s...), b.input(bf16, s...)) }, shapes{{5, 768}, {3, 1001}, {300, 10}}...),
		over("layer norm", func(b *mapBuilder, s ...int) { b.layerNorm(b.input(f32, s...)) }, shapes{{5, 768}, {2, 20000}, {3, 1001}}...),
		over("project", func(b *mapBuilder, s ...int) { b.project(bf16, s[0], s[1]) }, shapes{{24, 576}, {7, 576}, {2, 40000}}...),
		over("feed forward", func(b *mapBuilder, s ...int) { b.feedForward(bf16, s[0], s[1]) }, shapes{{24, 576}, {6, 4096}, {2, 20000}}...),
		packedCases(),
		over("cumsum", func(b *mapBuilder, s ...int) { b.cumsum(b.input(f32, s...), 1) }, append(rows, columns...)...),
	}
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

// Each family of cases runs on one profile, in turn, unless TENON_FULL asks for all.
func TestKernelsMatchTheReference(t *testing.T) {
	backends := gputest.Backends()
	for i, backend := range backends {
		t.Run(backend.Name(), func(t *testing.T) {
			d := gputest.Open(t, backend)
			for family, cases := range kernelCases() {
				if family%len(backends) != i && os.Getenv("TENON_FULL") == "" {
					continue
				}
				for _, c := range cases {
					c.check(t, d)
				}
			}
		})
	}
}
