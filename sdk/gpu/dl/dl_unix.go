//go:build unix

package dl

import "github.com/ebitengine/purego"

func open(path string) (uintptr, error) {
	return purego.Dlopen(path, purego.RTLD_NOW|purego.RTLD_LOCAL)
}

func lookup(library uintptr, symbol string) (uintptr, error) { return purego.Dlsym(library, symbol) }
