package nvidia

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/tenon/tenon/sdk/gpu/dl"
)

// toolkitMajors are the CUDA versions whose libraries are bound here.
var toolkitMajors = []int{13, 12}

// newestDriver stands in where there is no driver. It runs the code of all of them.
const newestDriver version = 13990

func driverSearch() dl.Search {
	if runtime.GOOS == "windows" {
		return dl.Search{Names: []string{"nvcuda.dll"}}
	}
	return dl.Search{Names: []string{"libcuda.so.1"}}
}

// A toolkit is the major versions of CUDA whose libraries will do, the best first.
type toolkit []int

// toolkitFor leaves out a version later than the driver's, whose code it does not run, and one that has dropped the chip.
func toolkitFor(capability int, driver version) toolkit {
	return slices.DeleteFunc(slices.Clone(toolkitMajors), func(major int) bool {
		return major > driver.major() || major >= 13 && capability < turing
	})
}

func (t toolkit) howToInstall(pipPackage string) string {
	if t[0] == 12 {
		pipPackage += "-cu12"
	}
	return fmt.Sprintf("run `pip install %s`, or set CUDA_HOME to a CUDA %d toolkit", pipPackage, t[0])
}

// search finds a library by formats for its name on Linux and on Windows.
func (t toolkit) search(linux, windows string) dl.Search {
	format := linux
	if runtime.GOOS == "windows" {
		format = windows
	}
	search := dl.Search{Folders: toolkitFolders()}
	for _, major := range t {
		search.Names = append(search.Names, fmt.Sprintf(format, major))
	}
	return search
}

func toolkitFolders() []string {
	home, _ := os.UserHomeDir() // without one, its places are passed over
	prefixes := []string{os.Getenv("CUDA_HOME"), os.Getenv("CUDA_PATH"), os.Getenv("VIRTUAL_ENV"), os.Getenv("CONDA_PREFIX")}
	prefixes = slices.Concat(prefixes, dl.Glob("/", "usr/local/cuda", "usr/local/cuda-*", "opt/cuda"))
	for _, python := range []string{"python3", "python"} {
		if path, err := exec.LookPath(python); err == nil {
			prefixes = append(prefixes, filepath.Dir(filepath.Dir(path)), filepath.Dir(path))
		}
	}
	var folders []string
	for _, prefix := range append(prefixes, filepath.Join(home, ".local"), "/usr/local") {
		folders = append(folders, dl.Glob(prefix,
			"lib64", "lib", "bin/x64", "bin", "Library/bin", // the toolkit and conda
			"lib/python3*/*-packages/nvidia/*/lib", "Lib/site-packages/nvidia/*/bin", "Lib/site-packages/nvidia/*/bin/x86_64", // pip
		)...)
	}
	return folders
}
