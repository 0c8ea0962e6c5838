package core_test

import (
	"errors"
	"math"
	"slices"
	"testing"

	_ "github.com/tenon/tenon/backends/cpu"
	"github.com/tenon/tenon/core"
	_ "github.com/tenon/tenon/sdk/backendtest" // links the reference
)

func openDevice(tb testing.TB, name string, options ...core.OpenOption) *core.Device {
	tb.Helper()
	dev, err := core.Open(tb.Context(), name, options...)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { dev.Close() })
	return dev
}

func vector(owner core.Owner, values ...float32) *core.Tensor {
	return core.FromSlice(owner, values, len(values))
}

func wantValues[T core.Element](t *testing.T, x *core.Tensor, want ...T) {
	t.Helper()
	got, err := core.ToSlice[T](t.Context(), x)
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v; want %v", got, err, want)
	}
}

func wantKind(t *testing.T, x *core.Tensor, kind error) {
	t.Helper()
	if err := x.Err(t.Context()); !errors.Is(err, kind) {
		t.Errorf("got %v, want an error of kind %v", err, kind)
	}
}

func wantNothingInUse(t *testing.T, dev *core.Device) {
	t.Helper()
	if stats, err := dev.Memory(t.Context()); err != nil || stats.InUse != 0 {
		t.Errorf("memory is %+v, %v; want none in use", stats, err)
	}
}

// near reports whether two lists agree within a fraction of their largest finite value.
func near(got, want []float32, fraction float64) bool {
	largest := 1.0
	for _, w := range want {
		if size := math.Abs(float64(w)); size < math.Inf(1) {
			largest = max(largest, size)
		}
	}
	return slices.EqualFunc(got, want, func(g, w float32) bool {
		return g == w || math.IsNaN(float64(g)) && math.IsNaN(float64(w)) || math.Abs(float64(g-w)) <= fraction*largest
	})
}
