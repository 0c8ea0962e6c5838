package rocm

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tenon/tenon/backends/internal/driver"
	"github.com/tenon/tenon/sdk/gpu/dl"
)

// comgr is the code object manager, in which hiprtc compiles. Its calls return 0 for success.
type comgr struct {
	CountISAs func(count *int) int32             `hip:"amd_comgr_get_isa_count"`
	NameISA   func(index int, name **byte) int32 `hip:"amd_comgr_get_isa_name"`
}

// knownChips returns the chips that the compiler has, such as "gfx942".
func (h *hip) knownChips() ([]string, error) {
	return dl.Load(h.beside("libamd_comgr.so.3", "libamd_comgr.so.2"), func(library *dl.Library) (chips []string, _ error) {
		var api comgr
		if err := library.Bind(&api, "hip"); err != nil {
			return nil, err
		}
		// A failure here leaves a chip out.
		var count int
		api.CountISAs(&count)
		for i := range count {
			var name *byte
			api.NameISA(i, &name)
			chips = append(chips, strings.TrimPrefix(dl.GoString(name), "amdgcn-amd-amdhsa--"))
		}
		return chips, nil
	})
}

// findCompiler returns hiprtc for an arch, which is a chip and perhaps its modes, as in "gfx90a:sramecc+:xnack-".
func (h *hip) findCompiler(arch string) (driver.Compiler, error) {
	// hiprtc crashes on a chip that it does not know.
	chips, err := h.knownChips()
	if err != nil {
		return driver.Compiler{}, fmt.Errorf("no compiler (%w); %s", err, installROCm)
	}
	if chip, _, _ := strings.Cut(arch, ":"); !slices.Contains(chips, chip) {
		return driver.Compiler{}, fmt.Errorf("HIP %v cannot compile for %q; install a later ROCm", h.version, chip)
	}
	compiler, err := dl.Load(h.beside(fmt.Sprintf("libhiprtc.so.%d", h.version.major())), func(library *dl.Library) (driver.Compiler, error) {
		rtc := new(driver.RTC)
		return driver.Compiler{
			// hiprtc reports the same version in every release.
			RTC: rtc, Build: fmt.Sprintf("%s, version %v", library.Path, h.version),
			Options: []string{"-std=c++17", "-O3", "--offload-arch=" + arch},
		}, library.Bind(rtc, "hip")
	})
	if err != nil {
		return driver.Compiler{}, fmt.Errorf("no hiprtc (%w); %s", err, installROCm)
	}
	return compiler, nil
}
