package sim

import (
	"bytes"
	"cmp"
	_ "embed" // for the machine's source
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/tenon/tenon/sdk/gpu"
	"github.com/tenon/tenon/sdk/gpu/internal/cache"
)

var (
	//go:embed machine/machine.h
	machineHeader string
	//go:embed machine/builtins.h
	builtinsHeader string
	//go:embed machine/machine.cc
	machineSource string
)

var commonFlags = []string{"-std=c++17", "-shared", "-fPIC", "-pipe", "-fno-exceptions", "-fno-rtti", "-fno-threadsafe-statics", "-fcf-protection=none"}

// Nothing links the system's C++ library, which would shut out the newer one that a vendor's library may bring.
var machineFlags = []string{"-O2", "-nodefaultlibs", "-lgcc", "-lc"}

// Kernels are many and their inputs small, so these flags favour compile time.
var kernelFlags = []string{
	"-O0", "-w", "-nostdinc", "-nostdlib", "-fvisibility=hidden", "-fwrapv", "-fno-strict-aliasing", "-ffp-contract=off",
	"-fno-asynchronous-unwind-tables", "-fno-stack-protector", "-s", "-lgcc", "-lm",
}

// hostCompiler is the host's C++ compiler.
type hostCompiler struct{ path, id string }

// NewCompiler returns the host's C++ compiler, which is $CXX or c++, as a compiler for the simulated chip.
func NewCompiler() (gpu.Compiler, error) { return findCompiler() }

var findCompiler = sync.OnceValues(func() (*hostCompiler, error) {
	if runtime.GOOS != "linux" {
		return nil, fmt.Errorf("the simulator runs on Linux, not %s", runtime.GOOS)
	}
	path := cmp.Or(os.Getenv("CXX"), "c++")
	version, err := exec.Command(path, "--version").Output()
	if err != nil {
		return nil, fmt.Errorf("the simulator needs a C++17 compiler; install g++ or set CXX: %w", err)
	}
	settings := fmt.Sprint(string(version), runtime.GOARCH, commonFlags, machineFlags, kernelFlags)
	return &hostCompiler{path: path, id: "sim " + cache.NewKey(settings, machineHeader+builtinsHeader).String()}, nil
})

func (c *hostCompiler) ID() string { return c.id }

func (c *hostCompiler) Compile(source, name string) ([]byte, error) {
	return c.sharedObject(machineHeader+builtinsHeader+source+"DEFINE_MODULE("+name+")\n", kernelFlags...)
}

func (c *hostCompiler) sharedObject(source string, flags ...string) ([]byte, error) {
	folder, err := os.MkdirTemp("", "tenon-sim")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(folder)
	object := filepath.Join(folder, "object.so")
	command := exec.Command(c.path, slices.Concat(commonFlags, []string{"-o", object, "-x", "c++", "-"}, flags)...)
	command.Stdin = strings.NewReader(source)
	if output, err := command.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("%s: %w\n%s", c.path, err, bytes.TrimSpace(output))
	}
	return os.ReadFile(object)
}
