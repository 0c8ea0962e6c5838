// Package driver binds what CUDA and HIP have in common: devices, memory,
// streams, graphs and the run-time compiler. The two differ here only in their
// symbols, which struct tags give under the keys "cuda" and "hip".
package driver

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/sdk"
	"github.com/tenon/tenon/sdk/gpu/dl"
)

// A Status is what a driver call returns: a CUresult or a hipError_t.
type Status int32

// Values that both drivers give the same meaning.
const (
	Success           Status = 0
	OutOfMemory       Status = 2
	NoDevice          Status = 100
	InvalidDevice     Status = 101
	StreamNonBlocking uint32 = 1
	CaptureRelaxed    int32  = 2
)

// A Handle points to something that the driver owns.
type Handle uintptr

// API is a driver library.
type API struct {
	Version      func(version *int32) Status                        `cuda:"cuDriverGetVersion" hip:"hipRuntimeGetVersion"`
	Init         func(flags uint32) Status                          `cuda:"cuInit"               hip:"hipInit"`
	ErrorName    func(status Status, name **byte) Status            `cuda:"cuGetErrorName"       hip:"hipDrvGetErrorName"`
	ErrorString  func(status Status, text **byte) Status            `cuda:"cuGetErrorString"     hip:"hipDrvGetErrorString"`
	DeviceCount  func(count *int32) Status                          `cuda:"cuDeviceGetCount"     hip:"hipGetDeviceCount"`
	Device       func(device *int32, index int32) Status            `cuda:"cuDeviceGet"          hip:"hipDeviceGet"`
	DeviceName   func(name []byte, size, device int32) Status       `cuda:"cuDeviceGetName"      hip:"hipDeviceGetName"`
	DeviceMemory func(bytes *int, device int32) Status              `cuda:"cuDeviceTotalMem_v2"  hip:"hipDeviceTotalMem"`
	Attribute    func(value *int32, attribute, device int32) Status `cuda:"cuDeviceGetAttribute" hip:"hipDeviceGetAttribute"`

	Alloc          func(block *sdk.Ptr, bytes int) Status                         `cuda:"cuMemAlloc_v2"        hip:"hipMalloc"`
	Free           func(block sdk.Ptr) Status                                     `cuda:"cuMemFree_v2"         hip:"hipFree"`
	AllocHost      func(block **byte, bytes int, flags uint32) Status             `cuda:"cuMemHostAlloc"       hip:"hipHostMalloc"`
	FreeHost       func(block []byte) Status                                      `cuda:"cuMemFreeHost"        hip:"hipHostFree"`
	RegisterHost   func(memory []byte, bytes int, flags uint32) Status            `cuda:"cuMemHostRegister_v2" hip:"hipHostRegister"`
	UnregisterHost func(memory []byte) Status                                     `cuda:"cuMemHostUnregister"  hip:"hipHostUnregister"`
	CopyToDevice   func(dst sdk.Ptr, src []byte, bytes int, stream Handle) Status `cuda:"cuMemcpyHtoDAsync_v2" hip:"hipMemcpyHtoDAsync"`
	CopyToHost     func(dst []byte, src sdk.Ptr, bytes int, stream Handle) Status `cuda:"cuMemcpyDtoHAsync_v2" hip:"hipMemcpyDtoHAsync"`

	CreateStream  func(stream *Handle, flags uint32) Status `cuda:"cuStreamCreate"      hip:"hipStreamCreateWithFlags"`
	SyncStream    func(stream Handle) Status                `cuda:"cuStreamSynchronize" hip:"hipStreamSynchronize"`
	DestroyStream func(stream Handle) Status                `cuda:"cuStreamDestroy_v2"  hip:"hipStreamDestroy"`

	CreateEvent  func(event *Handle, flags uint32) Status            `cuda:"cuEventCreate" hip:"hipEventCreateWithFlags"`
	RecordEvent  func(event, stream Handle) Status                   `cuda:"cuEventRecord" hip:"hipEventRecord"`
	ElapsedTime  func(milliseconds *float32, from, to Handle) Status `cuda:"cuEventElapsedTime" hip:"hipEventElapsedTime"`
	DestroyEvent func(event Handle) Status                           `cuda:"cuEventDestroy_v2" hip:"hipEventDestroy"`

	LoadModule   func(module *Handle, image []byte) Status                 `cuda:"cuModuleLoadData"    hip:"hipModuleLoadData"`
	FindFunction func(function *Handle, module Handle, name string) Status `cuda:"cuModuleGetFunction" hip:"hipModuleGetFunction"`
	UnloadModule func(module Handle) Status                                `cuda:"cuModuleUnload"      hip:"hipModuleUnload"`

	BeginCapture      func(stream Handle, mode int32) Status                      `cuda:"cuStreamBeginCapture_v2"     hip:"hipStreamBeginCapture"`
	EndCapture        func(stream Handle, graph *Handle) Status                   `cuda:"cuStreamEndCapture"          hip:"hipStreamEndCapture"`
	DestroyGraph      func(graph Handle) Status                                   `cuda:"cuGraphDestroy"              hip:"hipGraphDestroy"`
	Instantiate       func(executable *Handle, graph Handle, flags uint64) Status `cuda:"cuGraphInstantiateWithFlags" hip:"hipGraphInstantiateWithFlags"`
	LaunchGraph       func(executable, stream Handle) Status                      `cuda:"cuGraphLaunch"               hip:"hipGraphLaunch"`
	DestroyExecutable func(executable Handle) Status                              `cuda:"cuGraphExecDestroy"          hip:"hipGraphExecDestroy"`
}

// Check returns nil for success, and otherwise an error that says what was being done.
func (api *API) Check(doing string, status Status) error {
	if status == Success {
		return nil
	}
	// Both stay nil for a status that the driver does not know.
	var name, text *byte
	api.ErrorName(status, &name)
	api.ErrorString(status, &text)
	err := fmt.Errorf("%s: %s (%s, %d)", doing, dl.GoString(text), dl.GoString(name), status)
	if status == OutOfMemory {
		return op.Errorf(op.ErrOutOfMemory, "%v", err)
	}
	return err
}

// A Device is one of a driver's devices. Its Arch and Limits are for the vendor to fill in.
type Device struct {
	core.DeviceInfo
	ID     int32
	Limits core.BlockLimits
}

// Devices are all of a driver's.
type Devices []Device

// Info describes the devices for [sdk.Backend].
func (devices Devices) Info() []core.DeviceInfo {
	var infos []core.DeviceInfo
	for _, device := range devices {
		infos = append(infos, device.DeviceInfo)
	}
	return infos
}

// Unstarted is what a backend lists when its driver does not start. One that is installed and
// broken most likely has a GPU, which is listed so that opening it fails with the cause, in plain sight.
func Unstarted(cause error) ([]core.DeviceInfo, error) {
	if errors.Is(cause, dl.ErrNotFound) || errors.Is(cause, ErrNoDevice) {
		return nil, cause
	}
	return []core.DeviceInfo{{Name: "unidentified GPU", Rank: core.RankAccelerator}}, nil
}

// At returns a device by its index.
func (devices Devices) At(index int) (Device, error) {
	if index < 0 || index >= len(devices) {
		return Device{}, op.Errorf(op.ErrUnsupported, "there is no GPU %d among the %d present", index, len(devices))
	}
	return devices[index], nil
}

// ErrNoDevice says that a driver works, and has no GPU that this process may use.
var ErrNoDevice = errors.New("the driver finds no GPU")

// Start initializes the driver, and lists its devices.
func (api *API) Start() (Devices, error) {
	var count int32
	status := api.Init(0)
	if status == Success {
		status = api.DeviceCount(&count)
	}
	if status == NoDevice || status == InvalidDevice || status == Success && count == 0 {
		return nil, ErrNoDevice
	}
	if err := api.Check("starting the driver", status); err != nil {
		return nil, err
	}
	devices := make([]Device, count)
	for i := range devices {
		d, name := &devices[i], make([]byte, 256)
		status := cmp.Or(api.Device(&d.ID, int32(i)), api.DeviceName(name, int32(len(name)-1), d.ID), api.DeviceMemory(&d.MemoryBytes, d.ID))
		if err := api.Check("describing a device", status); err != nil {
			return nil, err
		}
		d.Name, d.Rank = dl.GoString(&name[0]), core.RankAccelerator
	}
	return devices, nil
}

// Attributes reads some of a device's attributes, each into its place.
func (api *API) Attributes(device int32, places map[int32]*int) error {
	for attribute, place := range places {
		var value int32
		if err := api.Check("reading a device's attributes", api.Attribute(&value, attribute, device)); err != nil {
			return err
		}
		*place = int(value)
	}
	return nil
}
