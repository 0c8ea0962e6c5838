package main

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"

	"golang.org/x/image/riff"
)

// A sound has its channels' samples side by side, from -1 to 1.
type sound struct {
	samples        []float32
	channels, rate int
}

// format is the "fmt " chunk. Only an extensible one has the fields after Bits.
type format struct {
	Encoding, Channels uint16
	Rate, _            uint32
	_, Bits            uint16
	_                  [8]byte
	Extended           uint16
}

const (
	encodingInteger    = 1
	encodingFloat      = 3
	encodingExtensible = 0xfffe
)

func readWAV(path string) (sound, error) {
	file, err := os.ReadFile(path)
	if err != nil {
		return sound{}, err
	}
	s, err := parseWAV(file)
	if err != nil {
		return sound{}, fmt.Errorf("%s: %w", path, err)
	}
	return s, nil
}

func parseWAV(file []byte) (sound, error) {
	completeLengths(file)
	form, chunks, err := riff.NewReader(bytes.NewReader(file))
	if err != nil || string(form[:]) != "WAVE" {
		return sound{}, errors.New("it is not a WAV file")
	}
	var f format
	for {
		id, length, chunk, err := chunks.Next()
		var body []byte
		if err == nil {
			body, err = io.ReadAll(chunk)
		}
		switch {
		case err != nil:
			return sound{}, fmt.Errorf("the file is cut short or damaged: %w", err)
		case len(body) != int(length):
			return sound{}, fmt.Errorf("the file is cut short: it has %d of a chunk's %d bytes", len(body), length)
		case string(id[:]) == "fmt ":
			_, _ = binary.Decode(append(body, make([]byte, binary.Size(f))...), binary.LittleEndian, &f) // the padding makes it long enough
		case string(id[:]) == "data":
			return f.decode(body)
		}
	}
}

// completeLengths fills in the lengths that a program which wrote to a pipe left at about 2 or 4 GiB.
func completeLengths(file []byte) {
	data := bytes.Index(file, []byte("data"))
	if data > 0 && data+8 <= len(file) && len(file) < 0x7fff0000 && binary.LittleEndian.Uint32(file[data+4:]) >= 0x7fff0000 {
		binary.LittleEndian.PutUint32(file[4:], uint32(len(file)-8))
		binary.LittleEndian.PutUint32(file[data+4:], uint32(len(file)-data-8))
	}
}

func (f format) decode(data []byte) (sound, error) {
	if f.Encoding == encodingExtensible {
		f.Encoding = f.Extended
	}
	size := (int(f.Bits) + 7) / 8
	known := f.Encoding == encodingInteger && size >= 1 && size <= 4 || f.Encoding == encodingFloat && (size == 4 || size == 8)
	if !known || f.Channels == 0 {
		return sound{}, fmt.Errorf("it has %d channels of %d bits in encoding %d, but only plain integers and floats can be read", f.Channels, f.Bits, f.Encoding)
	}
	data = data[:len(data)-len(data)%(size*int(f.Channels))]
	if len(data) == 0 {
		return sound{}, errors.New("it has no samples")
	}
	s := sound{samples: make([]float32, 0, len(data)/size), channels: int(f.Channels), rate: int(f.Rate)}
	for sample := range slices.Chunk(data, size) {
		s.samples = append(s.samples, f.value(sample))
	}
	return s, nil
}

func (f format) value(sample []byte) float32 {
	switch {
	case len(sample) == 8:
		return float32(math.Float64frombits(binary.LittleEndian.Uint64(sample)))
	case f.Encoding == encodingFloat:
		return math.Float32frombits(binary.LittleEndian.Uint32(sample))
	case len(sample) == 1:
		return float32(sample[0])/128 - 1 // bytes alone are unsigned
	default:
		var word [4]byte
		copy(word[4-len(sample):], sample)
		return float32(int32(binary.LittleEndian.Uint32(word[:]))) / (1 << 31)
	}
}
