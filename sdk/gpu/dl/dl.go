// Package dl loads a vendor's shared libraries at run time, without cgo.
package dl

import (
	"errors"
	"fmt"
	"reflect"
	"unsafe"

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

// Bind fills the struct that api points to. Each exported field whose tag has a
// symbol under the given key is a [Proc], or a func that [purego.RegisterFunc]
// accepts. With a key for each, one struct serves libraries that differ only in names.
func (l *Library) Bind(api any, key string) error {
	var missing []error
	for field, value := range reflect.ValueOf(api).Elem().Fields() {
		symbol, ok := field.Tag.Lookup(key)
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

// GoString copies a C string. It returns "" for nil.
func GoString(text *byte) string {
	length := 0
	for text != nil && *(*byte)(unsafe.Add(unsafe.Pointer(text), length)) != 0 {
		length++
	}
	return string(unsafe.Slice(text, length))
}
