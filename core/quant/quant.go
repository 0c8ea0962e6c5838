// Package quant describes the formats of quantized weights.
//
// A quantized row is a run of blocks. A block holds a code of a few bits for
// each of its elements, and the scales that turn codes into numbers. A format
// is described once, as expressions over those bytes, so every backend can read
// it. Where GGUF has the format, the bytes are GGUF's.
//
// Programs use formats through core.Quantize and core.Quantized.
package quant

import (
	"fmt"
	"strings"
)

// A Format is a way to pack weights. The zero value is no format.
type Format uint8

// The formats. The three K kinds can be read but not made.
const (
	Q4_0  Format = iota + 1 // 32 codes of 4 bits, and an f16 scale
	Q4_1                    // as Q4_0, with an f16 minimum
	Q5_0                    // 32 codes of 5 bits, and an f16 scale
	Q5_1                    // as Q5_0, with an f16 minimum
	Q8_0                    // 32 codes of 8 bits, and an f16 scale
	Q4K                     // 256 codes of 4 bits, and a 6-bit scale and minimum for each 32
	Q5K                     // as Q4K, with codes of 5 bits
	Q6K                     // 256 codes of 6 bits, and an 8-bit scale for each 16
	Int8                    // i8, times an f32 scale for each row
	FP8                     // f8e4m3, times an f32 scale for each row
	MXFP4                   // 32 E2M1 floats, and a power of two
	MXFP8                   // 32 E4M3 floats, and a power of two
	NVFP4                   // 64 E2M1 floats, and an E4M3 scale for each 16, times an f32 scale
)

// Parse returns the format with the given name, such as "q4_0" or "Q4_K".
func Parse(name string) (Format, error) {
	var names []string
	for _, f := range Formats() {
		if strings.EqualFold(f.String(), name) {
			return f, nil
		}
		names = append(names, f.String())
	}
	return 0, fmt.Errorf("unknown quantized format %q: want one of %s", name, strings.Join(names, " "))
}

// Formats returns every format.
func Formats() []Format {
	var formats []Format
	for f := Q4_0; f.Valid(); f++ {
		formats = append(formats, f)
	}
	return formats
}

// Valid reports whether f is one of the formats.
func (f Format) Valid() bool { return layouts[f].name != "" }

func (f Format) String() string {
	if !f.Valid() {
		return fmt.Sprintf("Format(%d)", uint8(f))
	}
	return layouts[f].name
}

// MarshalText returns the format's name.
func (f Format) MarshalText() ([]byte, error) { return []byte(f.String()), nil }

// UnmarshalText is the inverse of MarshalText.
func (f *Format) UnmarshalText(text []byte) (err error) {
	*f, err = Parse(string(text))
	return err
}

// BlockLength returns the elements in a block. A row's length is a multiple of it.
func (f Format) BlockLength() int { return layouts[f].length }

// BlockBytes returns the bytes in a block.
func (f Format) BlockBytes() int { return layouts[f].bytes }

// Scaled reports whether the format has an f32 scale for each row, outside its blocks.
func (f Format) Scaled() bool { return layouts[f].largest != 0 }

// Writable reports whether weights can be quantized to the format.
func (f Format) Writable() bool { return layouts[f].encode != nil }
