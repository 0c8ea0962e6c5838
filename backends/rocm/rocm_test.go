package rocm_test

import (
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tenon/tenon/backends/rocm"
	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/internal/gputest"
	"github.com/tenon/tenon/sdk/gpu"
)

//go:embed testdata/runtime.cc
var standIn string

func headerFlags(t *testing.T) []string {
	t.Helper()
	return []string{gputest.Includes(t, "ROCM_PATH", "hip/hip_runtime_api.h"), "-D__HIP_PLATFORM_AMD__", "-D__HIP_DISABLE_CPP_FUNCTIONS__"}
}

func TestBindingsMatchTheHeaders(t *testing.T) {
	const headers = "#include <hip/hip_runtime_api.h>\n#include <hip/library_types.h>\n#include <hipblas-common/hipblas-common.h>"
	gputest.Bindings{Key: "hip", APIs: rocm.APIs, Values: rocm.Values}.Check(t, headers, headerFlags(t)...)
}

func TestAnUnknownChipIsRefused(t *testing.T) {
	_, err := rocm.RuntimePath()
	gputest.Need(t, err)
	if _, err := rocm.Target("gfx9999:xnack-", core.BlockLimits{}); err == nil || !strings.Contains(err.Error(), "install a later ROCm") {
		t.Errorf("got %v", err)
	}
}

func TestWithoutAGPUTheBackendSaysWhy(t *testing.T) {
	if _, err := os.Stat("/dev/kfd"); err == nil {
		t.Skip("this machine may have an AMD GPU")
	}
	if _, err := (rocm.Backend{}).Devices(); err == nil || !strings.Contains(err.Error(), "AMD GPU") {
		t.Errorf("got %v", err)
	}
}

// A process loads one runtime, so the stand-in is used in a child. The compiler is the real one.
func TestADeviceOpensAndLaunches(t *testing.T) {
	if os.Getenv("TENON_TEST_CHILD") != "" {
		useStandIn(t)
		return
	}
	runtime, err := rocm.RuntimePath()
	gputest.Need(t, err)
	folder := filepath.Join(t.TempDir(), "lib")
	gputest.Check(t, os.Mkdir(folder, 0o755))
	gputest.CompileC(t, standIn, append(headerFlags(t),
		"-shared", "-fPIC", "-DVERSION="+filepath.Ext(runtime)[1:]+"0000000", "-o", filepath.Join(folder, filepath.Base(runtime)))...)

	child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), "TENON_TEST_CHILD=1", "ROCM_PATH="+filepath.Dir(folder), "LD_LIBRARY_PATH="+filepath.Dir(runtime))
	output, err := child.CombinedOutput()
	const want = "[{Stand-in gfx942:sramecc+:xnack- 8589934592 100}] {64 1024 4194303 65536 304}\n" +
		"tenon_nothing<<<(2 3 1), (128 1 1), 16>>>(42)\n"
	if err != nil || !strings.HasPrefix(string(output), want) {
		t.Errorf("%v: the child said\n%s\nwant\n%s", err, output, want)
	}
}

func useStandIn(t *testing.T) {
	t.Helper()
	d := gputest.Open(t, rocm.Backend{})
	devices, _ := rocm.Backend{}.Devices()
	fmt.Println(devices, d.BlockPolicy().Limits())

	values := []int{1, 2, 3}
	if got := gputest.Download[int](t, d, gputest.Upload(t, d, values), len(values)); !slices.Equal(got, values) {
		t.Errorf("memory holds %v", got)
	}
	if _, err := d.Alloc(1 << 40); !errors.Is(err, core.ErrOutOfMemory) {
		t.Errorf("a vast allocation gives %v", err)
	}
	function, err := d.Compile(gpu.Program{Name: "nothing", Source: "DEVICE void nothing(const i64&) {}", Entry: "nothing", MaxThreads: 128})
	gputest.Check(t, err)
	gputest.Check(t, function.Launch(gpu.Grid{Blocks: 2, BlocksY: 3, Threads: 128, SharedBytes: 16}, gpu.Bytes(new(42))))
}
