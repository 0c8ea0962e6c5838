package nvidia

import (
	"errors"
	"fmt"
	"slices"
	"structs"
	"sync"

	"github.com/tenon/tenon/backends/internal/driver"
	"github.com/tenon/tenon/backends/nvidia/internal/tensorcore"
	"github.com/tenon/tenon/sdk/gpu/dl"
)

// From cuda.h.
const (
	attributeMaxThreads      = 1
	attributeMaxGridX        = 5
	attributeWarpSize        = 10
	attributeProcessors      = 16
	attributeCapabilityMajor = 75
	attributeCapabilityMinor = 76
	attributeMaxSharedOptIn  = 97

	functionMaxDynamicShared = 8
	launchOverlapsPrevious   = 6
)

// launchConfig is CUlaunchConfig.
type launchConfig struct {
	_              structs.HostLayout
	grid, block    [3]uint32
	sharedBytes    uint32
	stream         driver.Handle
	attributes     *launchAttribute
	attributeCount uint32
}

// launchAttribute is CUlaunchAttribute.
type launchAttribute struct {
	_     structs.HostLayout
	id    int32
	value [8]uint64
}

// cuda is the driver: what it shares with HIP, and its own calls.
type cuda struct {
	driver.API

	RetainContext        func(context *driver.Handle, device int32) driver.Status           `cuda:"cuDevicePrimaryCtxRetain"`
	ReleaseContext       func(device int32) driver.Status                                   `cuda:"cuDevicePrimaryCtxRelease_v2"`
	SetContext           func(context driver.Handle) driver.Status                          `cuda:"cuCtxSetCurrent"`
	SetFunctionAttribute func(function driver.Handle, attribute, value int32) driver.Status `cuda:"cuFuncSetAttribute"`
	EncodeTensorMap      tensorcore.MapEncoder                                              `cuda:"cuTensorMapEncodeTiled"`
	LaunchKernel         dl.Proc                                                            `cuda:"cuLaunchKernelEx"`

	path string
	// version is the newest CUDA that the driver runs.
	version version
	devices driver.Devices
	// capabilities has each device's compute capability, as ten times its major plus its minor.
	capabilities []int
}

// A version of CUDA is a thousand times its major plus ten times its minor.
type version int32

func (v version) major() int { return int(v / 1000) }

func (v version) String() string { return fmt.Sprintf("%d.%d", v/1000, v%1000/10) }

const installDriver = "install NVIDIA's driver, 525 or later"

var loadDriver = sync.OnceValues(func() (*cuda, error) {
	c, err := dl.Load(driverSearch(), startDriver)
	if errors.Is(err, dl.ErrNotFound) {
		return nil, fmt.Errorf("no NVIDIA driver is installed (%w); with an NVIDIA GPU, %s", err, installDriver)
	}
	return c, err
})

func startDriver(library *dl.Library) (_ *cuda, err error) {
	c := &cuda{path: library.Path}
	if library.Bind(&c.API, "cuda") != nil || library.Bind(c, "cuda") != nil {
		return nil, fmt.Errorf("%s is older than CUDA 12; %s", c.path, installDriver)
	}
	if c.devices, err = c.Start(); err != nil {
		return nil, err
	}
	if err := c.Check("reading the driver's version", c.Version((*int32)(&c.version))); err != nil {
		return nil, err
	}
	if c.version.major() < slices.Min(toolkitMajors) {
		return nil, fmt.Errorf("the driver runs CUDA %v, and 12 is needed; %s", c.version, installDriver)
	}
	for i := range c.devices {
		capability, err := c.describe(&c.devices[i])
		if err != nil {
			return nil, err
		}
		c.capabilities = append(c.capabilities, capability)
	}
	return c, nil
}

func (c *cuda) describe(device *driver.Device) (capability int, err error) {
	var major, minor int
	err = c.Attributes(device.ID, map[int32]*int{
		attributeCapabilityMajor: &major,
		attributeCapabilityMinor: &minor,
		attributeWarpSize:        &device.Limits.WarpWidth,
		attributeMaxThreads:      &device.Limits.MaxThreads,
		attributeMaxGridX:        &device.Limits.MaxBlocks,
		attributeMaxSharedOptIn:  &device.Limits.SharedBytes,
		attributeProcessors:      &device.Limits.Processors,
	})
	device.Arch = fmt.Sprintf("sm_%d%d", major, minor)
	return 10*major + minor, err
}
