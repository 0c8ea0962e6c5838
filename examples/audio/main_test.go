package main

import (
	"encoding/binary"
	"image/png"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func chunk(id string, body ...[]byte) []byte {
	joined := slices.Concat(body...)
	return slices.Concat(binary.LittleEndian.AppendUint32([]byte(id), uint32(len(joined))), joined, make([]byte, len(joined)%2))
}

func wav(f format, data []byte) []byte {
	header, _ := binary.Append(nil, binary.LittleEndian, f)
	if f.Encoding != encodingExtensible {
		header = header[:16]
	}
	return chunk("RIFF", []byte("WAVE"), chunk("JUNK", []byte("odd")), chunk("fmt ", header), chunk("data", data))
}

func TestEncodings(t *testing.T) {
	mono := func(encoding, bits uint16) format {
		return format{Encoding: encoding, Channels: 1, Rate: 8000, Bits: bits}
	}
	extensible := mono(encodingExtensible, 32)
	extensible.Extended = encodingFloat
	piped := wav(mono(encodingInteger, 16), []byte{0, 0x80, 0, 0, 0, 0x40})
	copy(piped[4:], "\xff\xff\xff\xff")
	copy(piped[len(piped)-10:], "\xff\xff\xff\xff")
	for name, file := range map[string][]byte{
		"8 bits":     wav(mono(encodingInteger, 8), []byte{0, 128, 192}),
		"24 bits":    wav(mono(encodingInteger, 24), []byte{0, 0, 0x80, 0, 0, 0, 0, 0, 0x40}),
		"32 bits":    wav(mono(encodingInteger, 32), []byte{0, 0, 0, 0x80, 0, 0, 0, 0, 0, 0, 0, 0x40}),
		"extensible": wav(extensible, []byte{0, 0, 0x80, 0xbf, 0, 0, 0, 0, 0, 0, 0, 0x3f}),
		"piped":      piped,
	} {
		if s, err := parseWAV(file); err != nil || !slices.Equal(s.samples, []float32{-1, 0, 0.5}) {
			t.Errorf("%s: got %v, %v", name, s.samples, err)
		}
	}
	whole := wav(mono(encodingInteger, 16), make([]byte, 100))
	for cause, file := range map[string][]byte{
		"not a WAV": []byte("ID3 and so on"), "cut short": whole[:80], "encoding 7": wav(mono(7, 8), []byte{1, 2}), "no samples": wav(mono(encodingInteger, 16), nil),
	} {
		if _, err := parseWAV(file); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
}

func TestAToneIsDrawnInItsBand(t *testing.T) {
	var stereo []byte
	for i := range 44100 {
		sample := uint16(int16(10000 * math.Sin(2*math.Pi*1000*float64(i)/44100)))
		stereo = binary.LittleEndian.AppendUint16(binary.LittleEndian.AppendUint16(stereo, sample), sample)
	}
	name := filepath.Join(t.TempDir(), "tone")
	if err := os.WriteFile(name+".wav", wav(format{Encoding: encodingInteger, Channels: 2, Rate: 44100, Bits: 16}, stereo), 0o600); err != nil {
		t.Fatal(err)
	}
	s := settings{backend: "cpu", bands: 80, pad: true}
	if err := run(t.Context(), name+".wav", s); err != nil {
		t.Fatal(err)
	}
	if err := run(t.Context(), name+".wav", s); err == nil {
		t.Error("a second run overwrote the files")
	}
	file, err := os.Open(name + ".png")
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	picture, err := png.Decode(file)
	if err != nil {
		t.Fatal(err)
	}
	// 1 kHz is 15 of the 45.2 mels up to 8 kHz, so it is nearest to the peak of band 26.
	_, _, inBand, _ := picture.At(50, 3*(79-26)).RGBA()
	outside, _, _, _ := picture.At(50, 3*(79-60)).RGBA()
	if picture.Bounds().Dx() != 100 || inBand < 0xf000 || outside > 0x1000 {
		t.Errorf("the picture is %v, with %#x in the band and %#x outside", picture.Bounds(), inBand, outside)
	}
}
