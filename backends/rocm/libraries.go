package rocm

import (
	"fmt"

	"github.com/tenon/tenon/sdk/gpu/dl"
)

// Libraries says which of AMD's libraries the first GPU would use. Without a GPU, it answers for a recent one.
func Libraries() []dl.Finding {
	hip, err := loadRuntime()
	if err != nil {
		return []dl.Finding{{Name: "HIP", Err: err}}
	}
	hiprtc, hipblas := dl.Finding{Name: "hiprtc"}, dl.Finding{Name: "hipBLASLt"}
	arch := "gfx942"
	if started, err := startRuntime(); err == nil {
		arch = started.devices[0].Arch
	}
	compiler, err := hip.findCompiler(arch)
	hiprtc.Found, hiprtc.Err = compiler.Build, err
	api, err := hip.loadHipblas()
	if hipblas.Err = err; err == nil {
		hipblas.Found = api.Path
	}
	return []dl.Finding{{Name: "HIP", Found: fmt.Sprintf("%s, version %v", hip.path, hip.version)}, hiprtc, hipblas}
}
