package nvidia_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/tenon/tenon/backends/nvidia"
	"github.com/tenon/tenon/internal/gputest"
)

func TestBindingsMatchTheHeaders(t *testing.T) {
	const headers = "#include <cuda.h>\n#include <nvrtc.h>\n#include <cublasLt.h>"
	include := gputest.Includes(t, "CUDA_HOME", "cublasLt.h")
	gputest.Bindings{Key: "cuda", APIs: nvidia.APIs, Values: nvidia.Values}.Check(t, headers, include)
	gputest.Bindings{Key: "ptx", APIs: nvidia.APIs}.Check(t, headers, include)
}

// needNVRTC13 skips a test whose answers are those of NVRTC 13.0.
func needNVRTC13(t *testing.T) {
	t.Helper()
	if nvrtc := nvidia.Libraries()[1]; !strings.HasSuffix(nvrtc.Found, "version 13.0") {
		gputest.Need(t, fmt.Errorf("this needs NVRTC 13.0, and has %+v", nvrtc))
	}
}

func TestEachChipGetsCodeThatItRuns(t *testing.T) {
	needNVRTC13(t)
	const machineCode, ptx = "\x7fELF", ".target sm_121"
	for _, c := range []struct {
		capability int
		arch, code string
	}{
		{75, "sm_75", machineCode},
		{90, "sm_90a", machineCode},
		{91, "sm_90", machineCode}, // what is particular to one chip runs on no other
		{107, "sm_103", machineCode},
		{130, "compute_121", ptx},
	} {
		arch, code, err := nvidia.CompileFor(c.capability, 13000)
		if err != nil || arch != c.arch+" by 13.0" || !bytes.Contains(code, []byte(c.code)) {
			t.Errorf("sm_%d gets %s, %v; want %s", c.capability, arch, err, c.arch)
		}
	}
}

func TestAnOlderDriverOrChipGetsAnOlderCompiler(t *testing.T) {
	needNVRTC13(t)
	for _, c := range []struct {
		capability int
		driver     int32
	}{{90, 12080}, {70, 13000}} {
		arch, _, err := nvidia.CompileFor(c.capability, c.driver)
		if err == nil && !strings.Contains(arch, "12.") {
			t.Errorf("%+v gets %s", c, arch)
		} else if err != nil && !strings.Contains(err.Error(), "pip install nvidia-cuda-nvrtc-cu12") {
			t.Errorf("%+v: the error does not say what to install: %v", c, err)
		}
	}
}
