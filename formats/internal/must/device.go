package must

import (
	"slices"
	"testing"

	_ "github.com/tenon/tenon/backends/cpu" // for Device
	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/formats/tensorfile"
)

// Device opens the CPU until the test ends.
func Device(tb testing.TB) *core.Device {
	tb.Helper()
	device, err := core.Open(tb.Context(), "cpu")
	OK(tb, err)
	Close(tb, device)
	return device
}

// Load returns one of the loader's tensors.
func Load(tb testing.TB, loader *tensorfile.Loader, name string) *core.Tensor {
	tb.Helper()
	x, err := loader.Tensor(tb.Context(), name)
	OK(tb, err)
	return x
}

// Match fails the test unless two tensors have one dtype and shape, and equal elements.
func Match(tb testing.TB, what string, got, want *core.Tensor) {
	tb.Helper()
	if got.DType() != want.DType() || !slices.Equal(got.Shape(), want.Shape()) {
		tb.Fatalf("%s: got %v, want %v", what, got, want)
	}
	same, err := core.ToSlice[bool](tb.Context(), core.All(core.Eq(got, want)))
	if OK(tb, err); !same[0] {
		tb.Errorf("%s: got %v, want %v", what, got, want)
	}
}
