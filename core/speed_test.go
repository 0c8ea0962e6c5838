package core_test

import (
	"flag"
	"testing"

	"github.com/tenon/tenon/core"
)

var benchBackend = flag.String("backend", "cpu", "where benchmarks run")

// BenchmarkCall times small calls that find their plan, and those that must make one.
func BenchmarkCall(b *testing.B) {
	dev := openDevice(b, *benchBackend)
	x, long := core.Ones(dev, core.F32, 16), core.Ones(dev, core.F32, 1<<24)
	calls := 0
	for name, call := range map[string]func() *core.Tensor{
		"add":        func() *core.Tensor { return core.Add(x, x) },
		"view":       func() *core.Tensor { return core.Reshape(x, 4, 4) },
		"upload":     func() *core.Tensor { return core.FromSlice(dev, []int32{1}, 1) },
		"new view":   func() *core.Tensor { return core.Slice(long, 0, calls%(1<<23), 1<<23) },
		"new scalar": func() *core.Tensor { return core.MulScalar(x, calls) },
		"new seed":   func() *core.Tensor { return core.Sample(x, core.Sampling{Temperature: 1, Seed: uint64(calls)}) },
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for range b.N { // not b.Loop, since the wait after the loop must be timed
				calls++
				call().Free()
			}
			if err := dev.Sync(b.Context()); err != nil {
				b.Fatal(err)
			}
		})
	}
}
