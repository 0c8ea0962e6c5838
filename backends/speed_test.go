package backends_test

import (
	"testing"

	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/internal/gputest"
)

// BenchmarkFirstResult times an operator's first call on a device that has just opened, with an empty cache.
func BenchmarkFirstResult(b *testing.B) {
	gputest.NeedGPU(b)
	for _, first := range []struct {
		name  string
		apply func(x *core.Tensor) *core.Tensor
	}{
		{"add", func(x *core.Tensor) *core.Tensor { return core.Add(x, x) }},
		{"rms_norm", func(x *core.Tensor) *core.Tensor { return core.RMSNorm(x, nil, 1e-6) }},
		{"softmax", func(x *core.Tensor) *core.Tensor { return core.Softmax(x, -1) }},
		{"matmul", func(x *core.Tensor) *core.Tensor { return core.MatMul(x, x) }},
	} {
		b.Run(first.name, func(b *testing.B) {
			const side = 4096
			for range b.N {
				b.StopTimer()
				b.Setenv("TENON_CACHE", b.TempDir())
				dev := open(b, underTest.Name())
				x := core.FromSlice(dev, make([]core.BFloat16, side*side), side, side)
				gputest.Check(b, x.Err(b.Context()))
				b.StartTimer()
				gputest.Check(b, first.apply(x).Err(b.Context()))
				b.StopTimer()
				dev.Close()
			}
		})
	}
}
