package nvidia

import (
	"fmt"

	"github.com/tenon/tenon/sdk/gpu/dl"
)

// Libraries says which of NVIDIA's libraries the first GPU would use. Without a GPU, it answers for a recent one.
func Libraries() []dl.Finding {
	driver, nvrtc, cublas := dl.Finding{Name: "driver"}, dl.Finding{Name: "NVRTC"}, dl.Finding{Name: "cuBLASLt"}
	capability, driverVersion := hopper, newestDriver
	cuda, err := loadDriver()
	if driver.Err = err; err == nil {
		capability, driverVersion = cuda.capabilities[0], cuda.version
		driver.Found = fmt.Sprintf("%s, for CUDA %v", cuda.path, cuda.version)
	}
	compiler, err := findCompiler(capability, driverVersion)
	if nvrtc.Err = err; err == nil {
		nvrtc.Found = fmt.Sprintf("%s, version %v", compiler.Build, compiler.version)
	}
	api, err := loadCublas(capability, driverVersion)
	if cublas.Err = err; err == nil {
		cublas.Found = api.Path
	}
	return []dl.Finding{driver, nvrtc, cublas}
}
