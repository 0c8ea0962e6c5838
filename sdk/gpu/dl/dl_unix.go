//go:build unix

package dl

import (
	"strings"

	"github.com/ebitengine/purego"
)

func open(path string) (uintptr, error) {
	return purego.Dlopen(path, purego.RTLD_NOW|purego.RTLD_LOCAL)
}

func lookup(library uintptr, symbol string) (uintptr, error) { return purego.Dlsym(library, symbol) }

// absent reports whether the loader found no library of a name, as opposed to a broken one. It says so only in words.
func absent(name string, err error) bool {
	return strings.Contains(err.Error(), name) && strings.Contains(strings.ToLower(err.Error()), "no such file")
}
