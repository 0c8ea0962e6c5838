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

func driverSearch() dl.Search {
	if runtime.GOOS == "windows" {
		return dl.Search{Names: []string{"nvcuda.dll"}}
	}
	return dl.Search{Names: []string{"libcuda.so.1"}}
}

// toolkitSearch finds a library of the toolkit, by formats for its name on Linux and on Windows.
// A driver runs no code from a later major version than its own.
func toolkitSearch(linux, windows string, driverMajor int) dl.Search {
	format := linux
	if runtime.GOOS == "windows" {
		format = windows
	}
	search := dl.Search{Folders: toolkitFolders()}
	for _, major := range toolkitMajors {
		if major <= driverMajor {
			search.Names = append(search.Names, fmt.Sprintf(format, major))
		}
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
