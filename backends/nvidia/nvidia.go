// Package nvidia is the backend for NVIDIA GPUs. Importing it links the backend.
//
// It runs package gpu's kernels, and needs the driver and NVRTC, of CUDA 12 or
// 13. With cuBLASLt it has faster matrix products. It looks for the libraries
// under CUDA_HOME and CUDA_PATH, and in the usual system, conda and pip places.
package nvidia

import (
	"errors"
	"sync"

	"github.com/hashicorp/go-hclog"

	"github.com/tenon/tenon/backends/internal/blaslt"
	"github.com/tenon/tenon/backends/internal/driver"
	"github.com/tenon/tenon/backends/nvidia/internal/tensorcore"
	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/sdk"
	"github.com/tenon/tenon/sdk/gpu"
)

func init() { sdk.Register(Backend{}) }

// Backend implements [sdk.Backend].
type Backend struct{}

// Name returns "nvidia".
func (Backend) Name() string { return "nvidia" }

// Devices implements [sdk.Backend].
func (Backend) Devices() ([]core.DeviceInfo, error) {
	cuda, err := loadDriver()
	if err != nil {
		return driver.Unstarted(err)
	}
	return cuda.devices.Info(), nil
}

// Open implements [sdk.Backend].
func (Backend) Open(index int, log hclog.Logger) (sdk.Device, error) {
	cuda, err := loadDriver()
	if err != nil {
		return nil, err
	}
	chip, err := cuda.devices.At(index)
	if err != nil {
		return nil, err
	}
	compiler, err := findCompiler(cuda.capabilities[index], cuda.version)
	if err != nil {
		return nil, err
	}
	// The first use of each library is slow, and creating the context takes longer still.
	cublas := sync.OnceValues(func() (*blaslt.API, error) { return loadCublas(cuda.capabilities[index], cuda.version) })
	var warming sync.WaitGroup
	warming.Go(func() { _, _ = cublas() })
	warming.Go(func() { _, _ = compiler.Compile(emptyKernel, "empty") })
	defer warming.Wait()
	context, err := cuda.open(chip, compiler.arch.overlapsKernels())
	if err != nil {
		return nil, err
	}
	log.Debug("opened", "device", chip.Name, "compiler", compiler.ID())
	d := &device{Device: gpu.New(context, newTarget(compiler, chip.Limits), log), Extras: context, context: context, arch: compiler.arch}
	d.products = blaslt.New(d, d.Device, context.Handle, &cublasNumbers, cublas, log)
	return d, nil
}

// device adds to the shared kernels what only NVIDIA has.
type device struct {
	*gpu.Device
	driver.Extras

	context  *context
	arch     arch
	products *blaslt.Products
}

func (d *device) MatMul(m *op.MatMul) (sdk.Kernel, error) { return d.products.MatMul(m) }

func (d *device) Specializations() []sdk.Specialization {
	chip := tensorcore.Chip{Device: d.Device, Capability: d.arch.capability}
	if d.arch.isHopper() {
		chip.EncodeMap = d.context.cuda.EncodeTensorMap
	}
	return append(chip.Specializations(), d.Device.Specializations()...)
}

func (d *device) Close() error { return errors.Join(d.products.Close(), d.Device.Close()) }
