// Package dl loads a vendor's shared libraries at run time, without cgo.
package dl

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"

	"github.com/ebitengine/purego"
)

// A Library is a shared library. It stays loaded until the process ends.
type Library struct {
	// Path is the name or path by which it was loaded.
	Path   string
	handle uintptr
}

// Open loads a library by path, or by name from where the system looks.
func Open(path string) (*Library, error) {
	handle, err := open(path)
	if err != nil {
		return nil, err
	}
	return &Library{Path: path, handle: handle}, nil
}

// A Proc is the address of a C function, for [purego.SyscallN] where a call must not allocate.
type Proc uintptr

// Bind fills the struct that api points to. Each exported field that has a tag
// `c:"symbol"` is a [Proc], or a func that [purego.RegisterFunc] accepts.
func (l *Library) Bind(api any) error {
	var missing []error
	for field, value := range reflect.ValueOf(api).Elem().Fields() {
		symbol, ok := field.Tag.Lookup("c")
		if !ok {
			continue
		}
		address, err := lookup(l.handle, symbol)
		switch {
		case err != nil:
			missing = append(missing, fmt.Errorf("%s lacks %s", l.Path, symbol))
		case value.Kind() == reflect.Func:
			purego.RegisterFunc(value.Addr().Interface(), address)
		default:
			value.SetUint(uint64(address))
		}
	}
	return errors.Join(missing...)
}

// String returns the text before the first NUL of a C buffer.
func String(buffer []byte) string {
	text, _, _ := bytes.Cut(buffer, []byte{0})
	return string(text)
}
