package npy

import (
	"bytes"
	"encoding/binary"
	"io"
	"slices"
	"testing"
	"testing/iotest"

	"github.com/tenon/tenon/formats/internal/must"
	"github.com/tenon/tenon/formats/tensorfile"
)

func build(version byte, header string, data ...byte) []byte {
	file := binary.LittleEndian.AppendUint16(append([]byte(Magic), version, 0), uint16(len(header)))
	if version > 1 {
		file = append(file, 0, 0)
	}
	return slices.Concat(file, []byte(header), data)
}

func open(t *testing.T, path string) *tensorfile.Entry {
	t.Helper()
	file, err := Open(path)
	must.OK(t, err)
	must.Close(t, file)
	return file.Entries[0]
}

// Each of these holds [[1 2 3] [4 5 6]].
var spellings = map[string][]byte{
	"plain": build(1, "{'descr': '<u2', 'fortran_order': False, 'shape': (2, 3), }  \n", 1, 0, 2, 0, 3, 0, 4, 0, 5, 0, 6, 0),
	"big":   build(2, `{"shape":(2L,3L),"descr":">u2","fortran_order":False}`, 0, 1, 0, 2, 0, 3, 0, 4, 0, 5, 0, 6),
	"both":  build(3, "{'descr': '>u2', 'fortran_order': True, 'shape': (2, 3)}\n", 0, 1, 0, 4, 0, 2, 0, 5, 0, 3, 0, 6),
}

func TestVersionsAndOrders(t *testing.T) {
	for name, data := range spellings {
		entry := open(t, must.Write(t, name+".npy", data))
		head, err := entry.Head(8)
		must.OK(t, err)
		if want := []byte{1, 0, 2, 0, 3, 0, 4, 0, 5, 0, 6, 0}; !bytes.Equal(head, want) || entry.Name != name {
			t.Errorf("%s: got %q with %v, want %v", name, entry.Name, head, want)
		}
	}
}

func TestBigEndianComplexSwapsEachPart(t *testing.T) {
	data := build(1, "{'descr': '>c8', 'fortran_order': False, 'shape': ()}", 1, 2, 3, 4, 5, 6, 7, 8)
	must.OK(t, iotest.TestReader(open(t, must.Write(t, "z.npy", data)).Reader(), []byte{4, 3, 2, 1, 8, 7, 6, 5}))
}

func TestBadFiles(t *testing.T) {
	for want, data := range map[string][]byte{
		"not an npy file":  []byte("PK\x03\x04"),
		"truncated":        spellings["plain"][:20],
		"needs 12 bytes":   spellings["plain"][:len(spellings["plain"])-1],
		"version 4.0":      build(4, "{}"),
		"would take":       []byte(Magic + "\x02\x00\xff\xff\xff\xff"),
		`type "O"`:         build(1, "{'descr': '|O', 'fortran_order': False, 'shape': (1,)}"),
		"array of numbers": build(1, "{'descr': [('a', '<i4')], 'fortran_order': False, 'shape': (1,)}"),
		"impossible":       build(1, "{'descr': '<f8', 'fortran_order': False, 'shape': (99999999999999999999,)}"),
	} {
		path := must.Write(t, "bad.npy", data)
		_, err := Open(path)
		must.Fail(t, err, path, want)
	}
}

func FuzzHeader(f *testing.F) {
	for _, data := range spellings {
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if entry, err := readEntry("x", io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data)))); err == nil {
			must.BeReadable(t, entry)
		}
	})
}
