package rocm

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"structs"
	"sync"

	"github.com/tenon/tenon/backends/internal/driver"
	"github.com/tenon/tenon/sdk/gpu/dl"
)

// From hip_runtime_api.h.
const (
	attributeMaxThreads = 56
	attributeProcessors = 63
	attributeMaxShared  = 74
	attributeWarpSize   = 87
)

// properties is hipDeviceProp_t, the one place that names a device's instruction set.
type properties struct {
	_    structs.HostLayout
	_    [145]uint64
	arch [256]byte
	_    [7]uint64
}

// hip is the runtime: what it shares with CUDA, and its own calls.
type hip struct {
	driver.API

	SetDevice    func(device int32) driver.Status                         `hip:"hipSetDevice"`
	Properties   func(properties *properties, device int32) driver.Status `hip:"hipGetDevicePropertiesR0600"`
	LaunchKernel dl.Proc                                                  `hip:"hipModuleLaunchKernel"`

	path    string
	version version
	devices driver.Devices
}

// A version of HIP is ten million times its major, plus a hundred thousand times its minor, plus its build.
type version int32

func (v version) major() int { return int(v / 1e7) }

func (v version) String() string { return fmt.Sprintf("%d.%d.%d", v/1e7, v/1e5%100, v%1e5) }

const installROCm = "install ROCm 6 or 7 (AMD's package rocm-hip-runtime), or set ROCM_PATH to it"

// loadRuntime needs no GPU.
var loadRuntime = sync.OnceValues(func() (*hip, error) {
	prefixes := []string{os.Getenv("ROCM_PATH"), os.Getenv("HIP_PATH"), os.Getenv("CONDA_PREFIX")}
	search := dl.Search{Names: []string{"libamdhip64.so.7", "libamdhip64.so.6"}}
	for _, prefix := range slices.Concat(prefixes, dl.Glob("/", "opt/rocm", "opt/rocm-*")) {
		search.Folders = append(search.Folders, dl.Glob(prefix, "lib", "lib64")...)
	}
	h, err := dl.Load(search, func(library *dl.Library) (*hip, error) {
		h := &hip{path: library.Path}
		if err := errors.Join(library.Bind(&h.API, "hip"), library.Bind(h, "hip")); err != nil {
			return nil, err
		}
		return h, h.Check("reading the runtime's version", h.Version((*int32)(&h.version)))
	})
	if err != nil {
		return nil, fmt.Errorf("no usable HIP runtime (%w); with an AMD GPU on Linux, %s", err, installROCm)
	}
	return h, nil
})

var startRuntime = sync.OnceValues(func() (*hip, error) {
	h, err := loadRuntime()
	if err != nil {
		return nil, err
	}
	if h.devices, err = h.Start(); errors.Is(err, driver.ErrNoDevice) {
		return nil, fmt.Errorf("%w; an AMD GPU needs the amdgpu module, and access to /dev/kfd and /dev/dri (the group render)", err)
	}
	for i := 0; i < len(h.devices) && err == nil; i++ {
		err = h.describe(&h.devices[i])
	}
	return h, err
})

// beside finds a library of the same installation as the runtime.
func (h *hip) beside(names ...string) dl.Search {
	return dl.Search{Names: names, Folders: []string{filepath.Dir(h.path)}}
}

func (h *hip) describe(device *driver.Device) error {
	var all properties
	if err := h.Check("describing a device", h.Properties(&all, device.ID)); err != nil {
		return err
	}
	device.Arch = dl.GoString(&all.arch[0])
	err := h.Attributes(device.ID, map[int32]*int{
		attributeWarpSize:   &device.Limits.WarpWidth,
		attributeMaxThreads: &device.Limits.MaxThreads,
		attributeMaxShared:  &device.Limits.SharedBytes,
		attributeProcessors: &device.Limits.Processors,
	})
	// HIP counts a launch's threads in 32 bits.
	device.Limits.MaxBlocks = math.MaxUint32 / max(device.Limits.MaxThreads, 1)
	return err
}
