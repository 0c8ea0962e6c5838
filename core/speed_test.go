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
			timeQueued(b, dev, func() *core.Tensor {
				calls++
				return call()
			})
		})
	}
}

// BenchmarkCompiled times a chain of ten operators beside one pass over the same memory, and runs of 100 that cannot fuse.
func BenchmarkCompiled(b *testing.B) {
	dev := openDevice(b, *benchBackend)
	large, small := core.Normal(dev, core.F32, 1, 1<<26), core.Normal(dev, core.F32, 1, 32, 32)
	reversed := core.Arange(dev, core.I32, 31, -1, -1)
	for _, test := range []struct {
		name  string
		x     *core.Tensor
		steps int
		step  func(x *core.Tensor) *core.Tensor
	}{
		{"one pass", large, 1, core.Copy},
		{"ten elementwise", large, 5, func(x *core.Tensor) *core.Tensor { return core.Abs(core.AddScalar(x, -0.5)) }},
		{"100 small gathers", small, 100, func(x *core.Tensor) *core.Tensor { return core.Gather(x, reversed, 0) }},
		{"100 small products", small, 100, func(x *core.Tensor) *core.Tensor { return core.MatMul(x, small) }},
		{"100 small softmaxes", small, 100, func(x *core.Tensor) *core.Tensor { return core.Softmax(core.T(x), -1) }},
		{"100 small scans", small, 100, func(x *core.Tensor) *core.Tensor { return core.CumSum(x, 0) }},
		{"100 small norms", small, 100, func(x *core.Tensor) *core.Tensor { return core.RMSNorm(core.T(x), nil, 1e-6) }},
	} {
		compiled := core.Compile(func(in ...*core.Tensor) []*core.Tensor {
			x := in[0]
			for range test.steps {
				x = test.step(x)
			}
			return []*core.Tensor{x}
		})
		b.Run(test.name, func(b *testing.B) { timeQueued(b, dev, func() *core.Tensor { return compiled.Call(test.x)[0] }) })
	}
}

func timeQueued(b *testing.B, dev *core.Device, call func() *core.Tensor) {
	b.Helper()
	for range 3 {
		y := call()
		if err := y.Err(b.Context()); err != nil {
			b.Fatal(err)
		}
		y.Free()
	}
	b.ReportAllocs()
	b.ResetTimer()
	for range b.N { // not b.Loop, since the wait after the loop must be timed
		call().Free()
	}
	if err := dev.Sync(b.Context()); err != nil {
		b.Fatal(err)
	}
}
