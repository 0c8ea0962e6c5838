package process

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/tenon/tenon/core/op"
)

const executablePrefix = "tenon-backend-"

// An Executable is a program that serves a backend.
type Executable struct {
	Name string
	// Path is empty for a backend that is linked into this program.
	Path string
}

var linked struct {
	sync.Mutex
	names []string
}

// Link notes that this program can serve a backend, and reports whether it was started to do so.
func Link(name string) (serve bool) {
	linked.Lock()
	defer linked.Unlock()
	linked.names = append(linked.names, name)
	return isChild && name == linkedName
}

// Find lists the backends by name. A linked one hides an executable of its
// name, and an executable hides those in later folders.
func Find() []Executable {
	paths := make(map[string]string)
	for _, folder := range slices.Backward(searchPath()) {
		entries, _ := os.ReadDir(folder) // a search path often has folders that are not there
		for _, entry := range entries {
			if !strings.HasPrefix(entry.Name(), executablePrefix) {
				continue
			}
			if found, err := atPath(filepath.Join(folder, entry.Name())); err == nil {
				paths[found.Name] = found.Path
			}
		}
	}
	linked.Lock()
	defer linked.Unlock()
	for _, name := range linked.names {
		paths[name] = ""
	}
	var all []Executable
	for _, name := range slices.Sorted(maps.Keys(paths)) {
		all = append(all, Executable{name, paths[name]})
	}
	return all
}

// Lookup returns the backend of a name, or the one at a path if name has a separator.
func Lookup(name string) (Executable, error) {
	if strings.ContainsAny(name, "/"+string(filepath.Separator)) {
		return atPath(name)
	}
	var others []string
	for _, found := range Find() {
		if found.Name == name {
			return found, nil
		}
		others = append(others, found.Name)
	}
	return Executable{}, op.Errorf(op.ErrUnsupported,
		"no backend %q among %q: import its package, or put %s in a folder of %s", name, others, executablePrefix+name, envPath)
}

func atPath(path string) (Executable, error) {
	path, err := filepath.Abs(path)
	if err == nil {
		path, err = exec.LookPath(path)
	}
	if err != nil {
		return Executable{}, op.Errorf(op.ErrUnsupported, "%v", err)
	}
	name := strings.TrimSuffix(strings.TrimPrefix(filepath.Base(path), executablePrefix), ".exe")
	return Executable{name, path}, nil
}

// searchPath leaves out the entries that stand for the working directory, where anyone may have put a file.
func searchPath() []string {
	folders := slices.DeleteFunc(filepath.SplitList(os.Getenv(envPath)), func(folder string) bool {
		return filepath.Clean(folder) == "."
	})
	if self, err := os.Executable(); err == nil {
		folders = append(folders, filepath.Dir(self))
	}
	return append(folders, slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(folder string) bool {
		return !filepath.IsAbs(folder)
	})...)
}

// file returns the path to run.
func (e Executable) file() (string, error) {
	if e.Path != "" {
		return e.Path, nil
	}
	// This link leads to the running program even after its file is replaced or removed.
	const self = "/proc/self/exe"
	if _, err := os.Stat(self); err == nil {
		return self, nil
	}
	if path, err := os.Executable(); err == nil {
		return path, nil
	}
	return exec.LookPath(os.Args[0]) // Linux, with no /proc
}
