// Package gputest gives tests of GPU kernels a device: the simulator, or with
// TENON_TEST_GPU=nvidia or rocm, a real one.
package gputest

import (
	"errors"
	"os"
	"runtime"
	"testing"
	"unsafe"

	"github.com/hashicorp/go-hclog"

	"github.com/tenon/tenon/backends/nvidia"
	"github.com/tenon/tenon/backends/rocm"
	"github.com/tenon/tenon/sdk"
	"github.com/tenon/tenon/sdk/gpu"
	"github.com/tenon/tenon/sdk/gpu/sim"
)

// A Device is a device of package gpu, or a vendor's that embeds one.
type Device interface {
	sdk.Device
	Compile(gpu.Program) (gpu.Function, error)
}

// Need skips a test for want of a toolchain, or in CI fails it.
func Need(tb testing.TB, err error) {
	tb.Helper()
	switch {
	case err == nil:
	case os.Getenv("CI") != "":
		tb.Fatal(err)
	default:
		tb.Skip(err)
	}
}

// Check ends a test on an error.
func Check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// NeedGPU skips a test unless a real GPU is asked for.
func NeedGPU(tb testing.TB) {
	tb.Helper()
	if os.Getenv("TENON_TEST_GPU") == "" {
		tb.Skip("this needs a GPU; set TENON_TEST_GPU to nvidia or rocm")
	}
}

// Real opens the real GPU, under [NeedGPU].
func Real(tb testing.TB) Device {
	tb.Helper()
	NeedGPU(tb)
	return Default(tb)
}

// Backends returns the real GPU if one is asked for, and else the simulator's profiles.
func Backends() []sdk.Backend {
	for _, backend := range []sdk.Backend{nvidia.Backend{}, rocm.Backend{}} {
		if backend.Name() == os.Getenv("TENON_TEST_GPU") {
			return []sdk.Backend{backend}
		}
	}
	var backends []sdk.Backend
	for _, profile := range sim.Profiles() {
		backends = append(backends, profile)
	}
	return backends
}

// Open opens a backend's first device until the test ends. A real device
// belongs to the calling goroutine, so a subtest opens its own.
func Open(tb testing.TB, backend sdk.Backend) Device {
	tb.Helper()
	runtime.LockOSThread()
	tb.Cleanup(runtime.UnlockOSThread)
	_, err := backend.Devices()
	Need(tb, err)
	device, err := backend.Open(0, hclog.NewNullLogger())
	Check(tb, err)
	tb.Cleanup(func() { Check(tb, device.Close()) })
	return device.(Device)
}

// Default opens the first of [Backends].
func Default(tb testing.TB) Device {
	tb.Helper()
	return Open(tb, Backends()[0])
}

// Each runs a subtest on each of [Backends].
func Each(t *testing.T, test func(*testing.T, Device)) {
	t.Helper()
	for _, backend := range Backends() {
		t.Run(backend.Name(), func(t *testing.T) { test(t, Open(t, backend)) })
	}
}

// Alloc returns device memory that lasts until the test ends.
func Alloc(tb testing.TB, d sdk.Device, bytes int) sdk.Ptr {
	tb.Helper()
	bytes = max(bytes, 1)
	block, err := d.Alloc(bytes)
	Check(tb, err)
	tb.Cleanup(func() {
		Check(tb, d.Sync())
		Check(tb, d.Free(block, bytes))
	})
	return block
}

// Upload copies values to new device memory.
func Upload[T any](tb testing.TB, d sdk.Device, values []T) sdk.Ptr {
	tb.Helper()
	block := Alloc(tb, d, len(bytesOf(values)))
	Check(tb, d.Write(block, bytesOf(values)))
	return block
}

// Download copies n values from the device.
func Download[T any](tb testing.TB, d sdk.Device, from sdk.Ptr, n int) []T {
	tb.Helper()
	values := make([]T, n)
	Check(tb, d.Read(bytesOf(values), from))
	return values
}

// Run runs a kernel once, with new scratch, and waits for it.
func Run(tb testing.TB, d sdk.Device, kernel sdk.Kernel, operands ...sdk.Ptr) {
	tb.Helper()
	Check(tb, kernel.Run(operands, Alloc(tb, d, kernel.Scratch)))
	Check(tb, d.Sync())
}

func bytesOf[T any](values []T) []byte {
	var element T
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), len(values)*int(unsafe.Sizeof(element)))
}

// Time runs a benchmark of work that is queued, after one run to warm up. The time includes one wait at the end.
func Time(b *testing.B, d sdk.Device, queue func() error) {
	b.Helper()
	Check(b, errors.Join(queue(), d.Sync()))
	b.ResetTimer()
	for range b.N {
		if err := queue(); err != nil {
			b.Fatal(err)
		}
	}
	Check(b, d.Sync())
	b.StopTimer()
}
