// Package safetensors reads and writes the safetensors format, as one file or
// as shards with an index.
package safetensors

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/formats/internal/fileio"
	"github.com/tenon/tenon/formats/tensorfile"
)

const (
	metadataKey = "__metadata__"
	lengthSize  = 8           // the header's length comes first, as a uint64
	maxHeader   = 100_000_000 // the format's own limit
)

var dtypeNames = map[core.DType]string{
	core.Bool: "BOOL",
	core.I8:   "I8", core.I16: "I16", core.I32: "I32", core.I64: "I64",
	core.U8: "U8", core.U16: "U16", core.U32: "U32", core.U64: "U64",
	core.F8E4M3: "F8_E4M3", core.F8E5M2: "F8_E5M2",
	core.F16: "F16", core.BF16: "BF16", core.F32: "F32", core.F64: "F64",
	core.C64: "C64",
}

// A File is an open safetensors file, or a set of shards.
type File struct {
	*tensorfile.File
	// Metadata is the free text that the writer attached.
	Metadata map[string]string
}

// Open reads the header of a safetensors file, and checks that its tensors
// cover the rest of the file exactly, as the format requires.
func Open(path string) (*File, error) {
	h, closer, err := fileio.Parse(path, readHeader)
	if err != nil {
		return nil, err
	}
	file, err := tensorfile.New(path, h.entries, closer)
	if err != nil {
		return nil, err
	}
	return &File{File: file, Metadata: h.metadata}, nil
}

type header struct {
	metadata map[string]string
	entries  []*tensorfile.Entry
}

// A tensorInfo is a tensor as the header lists it.
type tensorInfo struct {
	name    string
	DType   string   `json:"dtype"`
	Shape   []int    `json:"shape"`
	Offsets [2]int64 `json:"data_offsets"` // from the start of the data
}

func readHeader(file *io.SectionReader) (*header, error) {
	var length uint64
	if err := binary.Read(file, binary.LittleEndian, &length); err != nil {
		return nil, err
	}
	if length > maxHeader {
		return nil, fmt.Errorf("not a safetensors file: its header would take %d bytes", length)
	}
	start := lengthSize + int64(length)
	if start > file.Size() {
		return nil, io.ErrUnexpectedEOF
	}
	text := make([]byte, length)
	if _, err := io.ReadFull(file, text); err != nil {
		return nil, err
	}
	h := &header{}
	infos, err := decodeHeader(text, &h.metadata)
	if err != nil {
		return nil, fmt.Errorf("the header is corrupt: %w", err)
	}

	slices.SortStableFunc(infos, func(a, b tensorInfo) int {
		return cmp.Or(cmp.Compare(a.Offsets[0], b.Offsets[0]), cmp.Compare(a.Offsets[1], b.Offsets[1]))
	})
	var end int64
	for _, info := range infos {
		if info.Offsets[0] != end {
			return nil, fmt.Errorf("tensor %q begins at %d, and the data before it ends at %d", info.name, info.Offsets[0], end)
		}
		entry, err := info.entry(file, start)
		if err != nil {
			return nil, err
		}
		h.entries, end = append(h.entries, entry), info.Offsets[1]
	}
	if extra := file.Size() - start - end; extra != 0 {
		return nil, fmt.Errorf("the last %d bytes belong to no tensor", extra)
	}
	return h, nil
}

// decodeHeader walks the object's members, since a map would hide a repeated name.
func decodeHeader(text []byte, metadata *map[string]string) ([]tensorInfo, error) {
	d := json.NewDecoder(bytes.NewReader(text))
	if token, _ := d.Token(); token != json.Delim('{') || !json.Valid(text) {
		return nil, errors.New("it is not a JSON object")
	}
	var infos []tensorInfo
	for d.More() {
		token, err := d.Token()
		if err != nil {
			return nil, err
		}
		info := tensorInfo{name: fmt.Sprint(token)}
		if info.name == metadataKey {
			err = d.Decode(metadata)
		} else {
			err = d.Decode(&info)
			infos = append(infos, info)
		}
		if err != nil {
			return nil, fmt.Errorf("%q: %w", info.name, err)
		}
	}
	return infos, nil
}

func (info *tensorInfo) entry(file *io.SectionReader, start int64) (*tensorfile.Entry, error) {
	for t, name := range dtypeNames {
		if name != info.DType {
			continue
		}
		entry, err := tensorfile.NewEntry(info.name, tensorfile.Plain(t), info.Shape, file, start+info.Offsets[0])
		if size := info.Offsets[1] - info.Offsets[0]; err == nil && size != entry.Size() {
			return nil, fmt.Errorf("tensor %q has %d bytes, and %v%v needs %d", info.name, size, t, info.Shape, entry.Size())
		}
		return entry, err
	}
	return nil, fmt.Errorf("tensor %q has the dtype %q, which is not supported", info.name, info.DType)
}
