package accuracy

import (
	"math"
	"testing"

	_ "github.com/tenon/tenon/backends/cpu"
	"github.com/tenon/tenon/core"
)

func TestULPs(t *testing.T) {
	for _, test := range []struct {
		got         float32
		exact, want float64
	}{
		{1, 1, 0},
		{1, 1 + 0x1p-24, 0.5},
		{-1 - 0x1p-22, -1, 2},
		{1, 1 - 0x1p-24, 1},
		{float32(math.Inf(1)), 1e39, 0},
		{float32(math.NaN()), math.NaN(), 0},
		{float32(math.NaN()), 1, math.Inf(1)},
	} {
		if got := ulps(test.got, test.exact); got != test.want {
			t.Errorf("%v is %v ulps from %v, want %v", test.got, got, test.exact, test.want)
		}
	}
}

// The limits are those that docs/accuracy.md promises.
func TestCPUStaysWithinItsLimits(t *testing.T) {
	open := func(level string) *core.Device {
		device, err := core.Open(t.Context(), "cpu", core.WithEnv("TENON_CPU="+level))
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { device.Close() })
		return device
	}
	device, yardstick := open(""), open("reference")
	for _, f := range Functions() {
		limit := max(6, map[string]float64{"gelu": 256}[f.Op])
		if result, err := f.Measure(t.Context(), device, yardstick, 1<<15); err != nil || result.ULPs > limit {
			t.Errorf("got %+v, %v, want at most %v ulps", result, err, limit)
		}
	}
}
