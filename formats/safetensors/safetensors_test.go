package safetensors

import (
	"bytes"
	"encoding/binary"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/tenon/tenon/formats/internal/must"
)

// build returns a file with the header, and data that counts up from 1.
func build(header string, size int) []byte {
	data := append(binary.LittleEndian.AppendUint64(nil, uint64(len(header))), header...)
	for i := range size {
		data = append(data, byte(i+1))
	}
	return data
}

const twoTensors = `{"b":{"dtype":"I16","shape":[2],"data_offsets":[1,5]},"__metadata__":{"k":"v"},
	"none":{"dtype":"F32","shape":[0,3],"data_offsets":[1,1]},"a":{"dtype":"U8","shape":[],"data_offsets":[0,1]}}`

func contents(t *testing.T, file *File, name string) []byte {
	t.Helper()
	entry, err := file.Entry(name)
	must.OK(t, err)
	data, err := io.ReadAll(entry.Reader())
	must.OK(t, err)
	return data
}

func TestUnalignedEmptyAndScalarTensors(t *testing.T) {
	file, err := Open(must.Write(t, "x.safetensors", build(twoTensors, 5)))
	must.OK(t, err)
	must.Close(t, file)
	for name, want := range map[string][]byte{"a": {1}, "b": {2, 3, 4, 5}, "none": {}} {
		if got := contents(t, file, name); !bytes.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", name, got, want)
		}
	}
	if file.Metadata["k"] != "v" {
		t.Errorf("got metadata %v, want k: v", file.Metadata)
	}
}

func TestBadFiles(t *testing.T) {
	const byteAt0 = `{"dtype":"U8","shape":[1],"data_offsets":[0,1]}`
	const byteAt1 = `{"dtype":"U8","shape":[1],"data_offsets":[1,2]}`
	for want, data := range map[string][]byte{
		"truncated":            build(twoTensors, 5)[:30],
		"needs 4 bytes":        build(twoTensors, 4),
		"belong to no tensor":  build(twoTensors, 6),
		"Git LFS pointer":      []byte("version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n"),
		"not a safetensors":    []byte("<!DOCTYPE html>"),
		"not a JSON object":    build(`[]`, 0),
		"begins at 0":          build(`{"a":`+byteAt0+`,"b":`+byteAt0+`}`, 1),
		"begins at 1":          build(`{"a":`+byteAt1+`}`, 2),
		`two tensors are`:      build(`{"a":`+byteAt0+`,"a":`+byteAt1+`}`, 2),
		`dtype "F6_E2M3"`:      build(`{"a":{"dtype":"F6_E2M3","shape":[4],"data_offsets":[0,3]}}`, 3),
		"has 4 bytes":          build(`{"a":{"dtype":"U8","shape":[3],"data_offsets":[0,4]}}`, 4),
		"impossible shape [-1": build(`{"a":{"dtype":"U8","shape":[-1,-1],"data_offsets":[0,1]}}`, 1),
		"impossible shape [42": build(`{"a":{"dtype":"U8","shape":[4294967296,4294967296],"data_offsets":[0,0]}}`, 0),
	} {
		path := must.Write(t, "bad.safetensors", data)
		_, err := Open(path)
		must.Fail(t, err, path, want)
	}
}

func TestBadIndexes(t *testing.T) {
	folder := filepath.Dir(must.Write(t, "shard", build(twoTensors, 5)))
	for want, index := range map[string]string{
		"no weight_map":    `{"hidden_size": 3}`,
		"outside":          `{"weight_map": {"a": "../shard"}}`,
		`lacks tensor "c"`: "\uFEFF" + `{"weight_map": {"a": "shard", "c": "shard"}}`,
		"zz":               `{"weight_map": {"a": "shard", "b": "zz"}}`,
	} {
		path := filepath.Join(folder, "index.json")
		must.OK(t, os.WriteFile(path, []byte(index), 0o600))
		_, err := OpenIndex(path)
		must.Fail(t, err, path, want)
	}
}

func TestShardsEqualTheWhole(t *testing.T) {
	whole, err := Open(must.Sample(t, "safetensors/non_sharded/model.safetensors"))
	must.OK(t, err)
	must.Close(t, whole)
	shards, err := OpenIndex(must.Sample(t, "safetensors/sharded/model.safetensors"+IndexSuffix))
	must.OK(t, err)
	must.Close(t, shards)
	if shards.Size() != 4305 {
		t.Errorf("the shards hold %d bytes, and their index says 4305", shards.Size())
	}
	for _, entry := range shards.Entries {
		if !bytes.Equal(contents(t, shards, entry.Name), contents(t, whole, entry.Name)) {
			t.Errorf("%s differs", entry.Name)
		}
	}
}

func FuzzHeader(f *testing.F) {
	f.Add(build(twoTensors, 5))
	f.Fuzz(func(t *testing.T, data []byte) {
		if h, err := readHeader(io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data)))); err == nil {
			must.BeReadable(t, h.entries...)
		}
	})
}
