package gguf

import (
	"bytes"
	"encoding/binary"
	"io"
	"reflect"
	"slices"
	"testing"

	"github.com/tenon/tenon/formats/internal/must"
)

const sample = "testdata/sample.gguf"

func openSample(t *testing.T) *File {
	t.Helper()
	file, err := Open(sample)
	must.OK(t, err)
	must.Close(t, file)
	return file
}

func parse(data []byte) (*header, error) {
	return readHeader(io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))))
}

func TestMetadata(t *testing.T) {
	want := Metadata{
		"general.architecture": "sample", "general.alignment": uint32(64),
		"u8": uint8(200), "i16": int16(-300), "u64": uint64(1 << 63), "f32": float32(0.5), "bool": true,
		"strings": []string{"a", "", "世界"}, "nested": []any{[]int32{1, 2}, []int32{3}},
	}
	if got := openSample(t).Metadata; !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestDecode(t *testing.T) {
	type settings struct {
		Small  int     `gguf:"u8"`
		Signed int64   `gguf:"i16"`
		Half   float64 `gguf:"f32"`
		Absent string  `gguf:"absent"`
	}
	metadata, got := openSample(t).Metadata, settings{Absent: "default"}
	must.OK(t, metadata.Decode(&got))
	if want := (settings{200, -300, 0.5, "default"}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}

	must.Fail(t, metadata.Decode(&struct {
		X int64 `gguf:"u64"`
	}{}), "u64 holds a uint64")
	must.Fail(t, metadata.Decode(&struct {
		X uint `gguf:"i16"`
	}{}), "i16 holds a int16")
	must.Fail(t, metadata.Decode(got), "pointer to a struct")
}

func TestShapesRunFromTheOutermostAxis(t *testing.T) {
	entry, err := openSample(t).Entry("f16")
	must.OK(t, err)
	head, err := entry.Head(2)
	must.OK(t, err)
	if !slices.Equal(entry.Shape, []int{2, 3}) || !bytes.Equal(head, []byte{0, 0, 0, 0x3c}) {
		t.Errorf("got shape %v and bytes %x, want [2 3] and those of 0 and 1", entry.Shape, head)
	}
}

func TestEveryTruncationFails(t *testing.T) {
	data := must.Read(t, sample)
	const padding = 64
	for n := len(Magic); n < len(data)-padding; n += 1 + n/100 {
		_, err := parse(data[:n])
		must.Fail(t, err, "truncated")
	}
}

func TestCorruptHeaders(t *testing.T) {
	good := must.Read(t, sample)
	const version, tensors, keys, keyLength = 4, 8, 16, 24
	alignment := bytes.Index(good, []byte("general.alignment")) + len("general.alignment") + 4
	rank := bytes.Index(good, []byte("iq4_nl")) + len("iq4_nl")
	for _, c := range []struct {
		at    int
		value uint32
		want  string
	}{
		{0, 0, "not a GGUF file"},
		{version, 3 << 24, "version"},
		{tensors + 4, 1 << 30, "corrupt"},
		{keys + 4, 1 << 31, "corrupt"},
		{keyLength + 4, 1, "corrupt"},
		{alignment - 4, 77, "unknown type 77"},
		{alignment, 0, "power of two"},
		{rank, 5, "5 axes"},
		{rank + 4, 33, "blocks of 32"},
		{rank + 8, 1 << 31, "impossible shape"},
		{rank + 20, 999, "unknown type 999"},
		{rank + 24, 0, "overlaps"},
	} {
		data := slices.Clone(good)
		binary.LittleEndian.PutUint32(data[c.at:], c.value)
		path := must.Write(t, "bad.gguf", data)
		_, err := Open(path)
		must.Fail(t, err, path, c.want)
	}
}

func FuzzHeader(f *testing.F) {
	f.Add(must.Read(f, sample))
	f.Fuzz(func(t *testing.T, data []byte) {
		if h, err := parse(data); err == nil {
			must.BeReadable(t, h.entries...)
		}
	})
}
