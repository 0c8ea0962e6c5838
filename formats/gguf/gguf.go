// Package gguf reads GGUF, the model format of llama.cpp, in versions 2 and 3.
//
// GGUF lists a tensor's axes from the innermost. Shapes here run from the
// outermost, as everywhere in tenon, so a weight is [out, in].
package gguf

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"math/bits"
	"slices"

	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/core/quant"
	"github.com/tenon/tenon/formats/internal/fileio"
	"github.com/tenon/tenon/formats/tensorfile"
)

// Magic is how every GGUF file begins.
const Magic = "GGUF"

const (
	maxHeader        = 256 << 20 // about twenty times the largest vocabulary
	maxRank          = 4
	defaultAlignment = 32
)

// A File is an open GGUF file.
type File struct {
	*tensorfile.File
	Metadata Metadata
}

// Open reads the header of a GGUF file and checks it against the file's size.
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
	metadata Metadata
	entries  []*tensorfile.Entry
}

// A tensorInfo is a tensor as the header lists it.
type tensorInfo struct {
	name   string
	shape  []int
	code   uint32
	offset int64 // from the start of the data
}

func readHeader(file *io.SectionReader) (*header, error) {
	if !fileio.HasPrefix(file, Magic) {
		return nil, errors.New("not a GGUF file")
	}
	d := &decoder{r: bufio.NewReader(file), limit: min(file.Size(), maxHeader)}
	d.bytes(uint64(len(Magic)))
	if version := scalar[uint32](d); d.err == nil && version != 2 && version != 3 {
		return nil, fmt.Errorf("GGUF version %d is not supported: only little-endian versions 2 and 3 are", version)
	}
	tensors, keys := scalar[uint64](d), scalar[uint64](d)
	h := &header{metadata: d.metadata(keys)}
	infos := list(d, tensors, (*decoder).tensorInfo)
	if d.err != nil {
		return nil, d.err
	}

	start, err := dataStart(h.metadata, d.offset)
	if err != nil {
		return nil, err
	}
	for _, info := range infos {
		encoding, ok := encodings[info.code]
		if !ok {
			return nil, fmt.Errorf("tensor %q has the unknown type %d", info.name, info.code)
		}
		entry, err := tensorfile.NewEntry(info.name, encoding, info.shape, file, start+info.offset)
		if err != nil {
			return nil, err
		}
		h.entries = append(h.entries, entry)
	}
	return h, checkOverlap(infos, h.entries)
}

func (d *decoder) tensorInfo() tensorInfo {
	info := tensorInfo{name: d.string()}
	rank := scalar[uint32](d)
	if rank > maxRank {
		d.fail(fmt.Errorf("tensor %q has %d axes, and GGUF allows %d", info.name, rank, maxRank))
	}
	info.shape = list(d, uint64(rank), func(d *decoder) int { return int(scalar[int64](d)) })
	slices.Reverse(info.shape)
	info.code, info.offset = scalar[uint32](d), scalar[int64](d)
	return info
}

func dataStart(metadata Metadata, headerEnd int64) (int64, error) {
	general := struct {
		Alignment uint32 `gguf:"general.alignment"`
	}{defaultAlignment}
	if err := metadata.Decode(&general); err != nil {
		return 0, err
	}
	if bits.OnesCount32(general.Alignment) != 1 {
		return 0, fmt.Errorf("general.alignment is %d, not a power of two", general.Alignment)
	}
	alignment := int64(general.Alignment)
	return (headerEnd + alignment - 1) / alignment * alignment, nil
}

// checkOverlap relies on GGUF's writers laying tensors out in the order of the header.
func checkOverlap(infos []tensorInfo, entries []*tensorfile.Entry) error {
	var end int64
	for i, info := range infos {
		if info.offset < end {
			return fmt.Errorf("tensor %q overlaps what comes before it", info.name)
		}
		end = info.offset + entries[i].Size()
	}
	return nil
}

// encodings is keyed by ggml's number for a type. A file may hold kinds that
// tenon cannot compute with, and they can still be listed.
var encodings = map[uint32]tensorfile.Encoding{
	0:  tensorfile.Plain(core.F32),
	1:  tensorfile.Plain(core.F16),
	24: tensorfile.Plain(core.I8),
	25: tensorfile.Plain(core.I16),
	26: tensorfile.Plain(core.I32),
	27: tensorfile.Plain(core.I64),
	28: tensorfile.Plain(core.F64),
	30: tensorfile.Plain(core.BF16),

	2:  tensorfile.Packed(quant.Q4_0),
	3:  tensorfile.Packed(quant.Q4_1),
	6:  tensorfile.Packed(quant.Q5_0),
	7:  tensorfile.Packed(quant.Q5_1),
	8:  tensorfile.Packed(quant.Q8_0),
	10: {Name: "q2_k", Elements: 256, Bytes: 84},
	11: {Name: "q3_k", Elements: 256, Bytes: 110},
	12: tensorfile.Packed(quant.Q4K),
	13: tensorfile.Packed(quant.Q5K),
	14: tensorfile.Packed(quant.Q6K),
	15: {Name: "q8_k", Elements: 256, Bytes: 292},
	16: {Name: "iq2_xxs", Elements: 256, Bytes: 66},
	17: {Name: "iq2_xs", Elements: 256, Bytes: 74},
	18: {Name: "iq3_xxs", Elements: 256, Bytes: 98},
	19: {Name: "iq1_s", Elements: 256, Bytes: 50},
	20: {Name: "iq4_nl", Elements: 32, Bytes: 18},
	21: {Name: "iq3_s", Elements: 256, Bytes: 110},
	22: {Name: "iq2_s", Elements: 256, Bytes: 82},
	23: {Name: "iq4_xs", Elements: 256, Bytes: 136},
	29: {Name: "iq1_m", Elements: 256, Bytes: 56},
	34: {Name: "tq1_0", Elements: 256, Bytes: 54},
	35: {Name: "tq2_0", Elements: 256, Bytes: 66},
	39: tensorfile.Packed(quant.MXFP4),
	40: {Name: "nvfp4", Elements: 64, Bytes: 36}, // its scale is a tensor of its own, which a file need not have
	41: {Name: "q1_0", Elements: 128, Bytes: 18},
}
