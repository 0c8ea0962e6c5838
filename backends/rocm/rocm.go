// Package rocm is the backend for AMD GPUs. Importing it links the backend.
//
// It runs package gpu's kernels, and needs Linux and the HIP runtime of ROCm 6 or 7.
// With hipBLASLt it has faster matrix products. It looks for the libraries under
// ROCM_PATH and HIP_PATH, and in the usual system and conda places.
//
// Its kernels are compiled and its bindings checked in tests, but it has not run on an AMD GPU.
package rocm

import (
	"errors"

	"github.com/hashicorp/go-hclog"

	"github.com/tenon/tenon/backends/internal/blaslt"
	"github.com/tenon/tenon/backends/internal/driver"
	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/sdk"
	"github.com/tenon/tenon/sdk/gpu"
)

func init() { sdk.Register(Backend{}) }

// Backend implements [sdk.Backend].
type Backend struct{}

// Name returns "rocm".
func (Backend) Name() string { return "rocm" }

// Devices implements [sdk.Backend].
func (Backend) Devices() ([]core.DeviceInfo, error) {
	hip, err := startRuntime()
	if err != nil {
		return driver.Unstarted(err)
	}
	return hip.devices.Info(), nil
}

// Open implements [sdk.Backend].
func (Backend) Open(index int, log hclog.Logger) (sdk.Device, error) {
	hip, err := startRuntime()
	if err != nil {
		return nil, err
	}
	chip, err := hip.devices.At(index)
	if err != nil {
		return nil, err
	}
	target, err := Target(chip.Arch, chip.Limits)
	if err != nil {
		return nil, err
	}
	stream, err := hip.open(chip)
	if err != nil {
		return nil, err
	}
	log.Debug("opened", "device", chip.Name, "compiler", target.Compiler.ID())
	d := &device{Device: gpu.New(stream, target, log), Extras: stream}
	d.products = blaslt.New(d, d.Device, stream.Handle, &hipblasNumbers, hip.loadHipblas, log)
	return d, nil
}

// device adds the runtime's extras and hipBLASLt to the shared kernels.
type device struct {
	*gpu.Device
	driver.Extras

	products *blaslt.Products
}

func (d *device) MatMul(m *op.MatMul) (sdk.Kernel, error) { return d.products.MatMul(m) }

func (d *device) Close() error { return errors.Join(d.products.Close(), d.Device.Close()) }
