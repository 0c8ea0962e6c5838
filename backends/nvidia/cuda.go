package nvidia

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"structs"
	"sync"

	"github.com/tenon/tenon/backends/internal/driver"
	"github.com/tenon/tenon/core"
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
	*driver.API

	Version              func(version *int32) driver.Status                                 `cuda:"cuDriverGetVersion"`
	RetainContext        func(context *driver.Handle, device int32) driver.Status           `cuda:"cuDevicePrimaryCtxRetain"`
	ReleaseContext       func(device int32) driver.Status                                   `cuda:"cuDevicePrimaryCtxRelease_v2"`
	SetContext           func(context driver.Handle) driver.Status                          `cuda:"cuCtxSetCurrent"`
	SetFunctionAttribute func(function driver.Handle, attribute, value int32) driver.Status `cuda:"cuFuncSetAttribute"`
	LaunchKernel         dl.Proc                                                            `cuda:"cuLaunchKernelEx"`

	// major is the newest major version of CUDA that the driver runs.
	major int
	chips []chip
}

type chip struct {
	driver.Device
	// capability is the compute capability as ten times its major plus its minor.
	capability int
	limits     core.BlockLimits
}

var loadDriver = sync.OnceValues(func() (*cuda, error) {
	c, err := dl.Load(driverSearch(), startDriver)
	if errors.Is(err, dl.ErrNotFound) {
		return nil, fmt.Errorf("no NVIDIA driver is installed (%w); with an NVIDIA GPU, install driver 525 or later", err)
	}
	return c, err
})

func startDriver(library *dl.Library) (*cuda, error) {
	api, err := driver.Start(library, "cuda")
	if err != nil {
		return nil, err
	}
	c := &cuda{API: api}
	var version int32
	if library.Bind(c, "cuda") != nil || c.Version(&version) != driver.Success || int(version/1000) < slices.Min(toolkitMajors) {
		return nil, errors.New("the NVIDIA driver is older than CUDA 12; install driver 525 or later")
	}
	c.major = int(version / 1000)

	devices, err := api.Devices()
	if err != nil || len(devices) == 0 {
		return nil, cmp.Or(err, errors.New("the NVIDIA driver has no GPU"))
	}
	for _, device := range devices {
		described, err := c.describe(device)
		if err != nil {
			return nil, err
		}
		c.chips = append(c.chips, described)
	}
	return c, nil
}

func (c *cuda) describe(device driver.Device) (chip, error) {
	var major, minor int
	var limits core.BlockLimits
	err := c.Attributes(device.ID, map[int32]*int{
		attributeCapabilityMajor: &major,
		attributeCapabilityMinor: &minor,
		attributeWarpSize:        &limits.WarpWidth,
		attributeMaxThreads:      &limits.MaxThreads,
		attributeMaxGridX:        &limits.MaxBlocks,
		attributeMaxSharedOptIn:  &limits.SharedBytes,
		attributeProcessors:      &limits.Processors,
	})
	device.Arch = fmt.Sprintf("sm_%d%d", major, minor)
	return chip{Device: device, capability: 10*major + minor, limits: limits}, err
}
