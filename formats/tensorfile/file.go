// Package tensorfile describes an open file of tensors, whatever its format.
// Opening a file reads only its header; a [Loader] streams its tensors to a device.
package tensorfile

import (
	"errors"
	"fmt"
	"io"
)

// A File is a set of named tensors on disk. Its entries can be read,
// from any number of goroutines, until it is closed.
type File struct {
	// Path is the name that the file was opened by.
	Path string
	// Entries are in the order of the file.
	Entries []*Entry

	byName  map[string]*Entry
	closers []io.Closer
}

// New returns the file that holds the entries, and that closes the closers
// when it is closed. If two entries share a name, it closes them at once and fails.
func New(path string, entries []*Entry, closers ...io.Closer) (*File, error) {
	f := &File{Path: path, Entries: entries, byName: map[string]*Entry{}, closers: closers}
	for _, entry := range entries {
		if f.byName[entry.Name] != nil {
			return nil, errors.Join(fmt.Errorf("%s: two tensors are named %q", path, entry.Name), f.Close())
		}
		f.byName[entry.Name] = entry
	}
	return f, nil
}

// Has reports whether the file holds a tensor of that name.
func (f *File) Has(name string) bool { return f.byName[name] != nil }

// Entry returns the tensor of that name.
func (f *File) Entry(name string) (*Entry, error) {
	if !f.Has(name) {
		return nil, fmt.Errorf("%s: no tensor is named %q", f.Path, name)
	}
	return f.byName[name], nil
}

// Size returns the bytes in all the file's tensors.
func (f *File) Size() int64 {
	var size int64
	for _, entry := range f.Entries {
		size += entry.Size()
	}
	return size
}

// Close closes the file. Tensors already loaded stay valid.
func (f *File) Close() error {
	var err error
	for _, closer := range f.closers {
		err = errors.Join(err, closer.Close())
	}
	f.closers = nil
	return err
}
