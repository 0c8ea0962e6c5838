package must

import (
	"slices"
	"testing"

	_ "github.com/tenon/tenon/backends/cpu" // for Device
	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/formats/tensorfile"
)

// Device opens the CPU until the test ends.
func Device(t testing.TB) *core.Device {
	t.Helper()
	device, err := core.Open(t.Context(), "cpu")
	OK(t, err)
	Close(t, device)
	return device
}

// Load returns one of the loader's tensors.
func Load(t testing.TB, loader *tensorfile.Loader, name string) *core.Tensor {
	t.Helper()
	x, err := loader.Tensor(t.Context(), name)
	OK(t, err)
	return x
}

// Match fails the test unless two tensors have one dtype and shape, and equal elements.
func Match(t testing.TB, what string, got, want *core.Tensor) {
	t.Helper()
	if got.DType() != want.DType() || !slices.Equal(got.Shape(), want.Shape()) {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
	same, err := core.ToSlice[bool](t.Context(), core.All(core.Eq(got, want)))
	if OK(t, err); !same[0] {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}
