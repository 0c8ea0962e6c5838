package nvidia

import (
	"errors"
	"fmt"
	"path/filepath"

	"github.com/tenon/tenon/backends/internal/driver"
	"github.com/tenon/tenon/sdk/gpu/dl"
)

// An arch is an instruction set to compile for.
type arch struct {
	capability int
	// portable is PTX, which the driver compiles again for a later chip.
	portable bool
	// exact says that the chip is of this very capability, and so has the instructions that no other has.
	exact bool
}

const (
	turing = 75
	hopper = 90
)

func (a arch) String() string {
	switch {
	case a.portable:
		return fmt.Sprintf("compute_%d", a.capability)
	case a.isHopper():
		return "sm_90a"
	default:
		return fmt.Sprintf("sm_%d", a.capability)
	}
}

// isHopper reports whether code may use the instructions of sm_90a.
func (a arch) isHopper() bool { return a.capability == hopper && a.exact }

// overlapsKernels reports whether the dialect's await_inputs waits.
func (a arch) overlapsKernels() bool { return a.capability >= hopper }

// chooseArch returns the best that runs on a chip among what a compiler supports.
// Machine code runs on the later chips of its major version, and PTX on all later chips.
func chooseArch(capability int, supported []int32) (_ arch, ok bool) {
	best := 0
	for _, candidate := range supported {
		if int(candidate) <= capability {
			best = max(best, int(candidate))
		}
	}
	return arch{capability: best, portable: best/10 != capability/10, exact: best == capability}, best != 0
}

const emptyKernel = `extern "C" __global__ void empty() {}`

type compiler struct {
	driver.Compiler
	arch    arch
	version version
}

// nvrtcArchs is what NVRTC has beyond [driver.RTC].
type nvrtcArchs struct {
	Count func(count *int32) int32  `cuda:"nvrtcGetNumSupportedArchs"`
	List  func(archs []int32) int32 `cuda:"nvrtcGetSupportedArchs"`
}

// findCompiler returns an NVRTC whose code runs on a chip under a driver.
func findCompiler(capability int, driver version) (compiler, error) {
	toolkit := toolkitFor(capability, driver)
	found, err := dl.Load(toolkit.search("libnvrtc.so.%d", "nvrtc64_%d0_0.dll"), func(library *dl.Library) (compiler, error) {
		return newCompiler(library, capability, driver)
	})
	if err != nil {
		return compiler{}, fmt.Errorf("no NVRTC suits sm_%d under a CUDA %v driver (%w); %s",
			capability, driver, err, toolkit.howToInstall("nvidia-cuda-nvrtc"))
	}
	return found, nil
}

func newCompiler(library *dl.Library, capability int, driverVersion version) (compiler, error) {
	rtc, archs := new(driver.RTC), new(nvrtcArchs)
	if err := errors.Join(library.Bind(rtc, "cuda"), library.Bind(archs, "cuda")); err != nil {
		return compiler{}, err
	}
	// A failure here leaves the list empty.
	var count, major, minor int32
	archs.Count(&count)
	supported := make([]int32, count)
	archs.List(supported)
	chosen, ok := chooseArch(capability, supported)
	if !ok {
		return compiler{}, fmt.Errorf("%s compiles only for %v", library.Path, supported)
	}
	rtc.Version(&major, &minor)
	own := version(1000*major + 10*minor)
	if chosen.portable {
		// Within a major version a driver takes a later compiler's machine code, but not its PTX.
		if own > driverVersion {
			return compiler{}, fmt.Errorf("%s has no machine code for the chip, and its PTX needs a CUDA %v driver", library.Path, own)
		}
		if err := library.Bind(rtc, "ptx"); err != nil {
			return compiler{}, err
		}
	}

	// NVRTC opens this library by name, so in a folder that the loader does not search it must be open already.
	builtins := []string{fmt.Sprintf("libnvrtc-builtins.so.%d.%d", major, minor), fmt.Sprintf("nvrtc-builtins64_%d%d.dll", major, minor)}
	for _, path := range dl.Glob(filepath.Dir(library.Path), builtins...) {
		if _, err := dl.Open(path); err != nil {
			return compiler{}, err
		}
	}

	options := []string{"--std=c++17", "--device-as-default-execution-space", "--gpu-architecture=" + chosen.String()}
	if own >= 12040 {
		options = append(options, "--minimal") // parsing what it leaves out takes 10 ms
	}
	if own >= 12090 {
		options = append(options, "--no-cache") // its own cache would repeat ours
	}
	return compiler{driver.Compiler{RTC: rtc, Build: library.Path, Options: options}, chosen, own}, nil
}
