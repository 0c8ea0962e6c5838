package micro

import (
	"encoding/binary"
	"math"

	"github.com/tenon/tenon/backends/cpu/internal/isa"
	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/quant"
)

// ForBlocks returns the kernels of a quantized format, if it has any. They are Dot and
// LoadRows, for matrices whose stride along a row is a block's, with lengths in elements.
// They leave out the scales of rows, and take 32 elements as the block of a format that has none.
func ForBlocks(level isa.Level, f quant.Format) (_ *Kernels, ok bool) {
	decode, ok := decoders[f]
	if !ok {
		return nil, false
	}
	wide := For(level, dtype.F32)
	merged := Count(32, f.BlockLength())
	k := &Kernels{Size: merged * f.BlockBytes(), Length: merged * f.BlockLength(), Wide: wide, Panel: wide.Panel}
	k.widen = func(dst Panels, src Matrix, rows, cols int) {
		for i := range rows {
			weights := Slice[float32](dst.At.Add(i*dst.Row), cols)
			for j := range cols / k.Length {
				decode(weights[j*k.Length:][:k.Length], Slice[byte](src.From(i, j).At, k.Size))
			}
		}
	}
	accelerateBlocks(k, level, f)
	return k, true
}

// noOffset leaves the sign of a zero that it is added to.
var noOffset = float32(math.Copysign(0, -1))

var decoders = map[quant.Format]func(weights []float32, block []byte){
	quant.Q4_0: func(w []float32, b []byte) { decodeSmall(w, b[2:], 0, 8, half(b), noOffset) },
	quant.Q4_1: func(w []float32, b []byte) { decodeSmall(w, b[4:], 0, 0, half(b), half(b[2:])) },
	quant.Q5_0: func(w []float32, b []byte) { decodeSmall(w, b[6:], word(b[2:]), 16, half(b), noOffset) },
	quant.Q5_1: func(w []float32, b []byte) { decodeSmall(w, b[8:], word(b[4:]), 0, half(b), half(b[2:])) },
	quant.Q8_0: func(w []float32, b []byte) { decodeI8(w, b[2:], half(b)) },
	quant.Q4K:  func(w []float32, b []byte) { decodeAffineK(w, b, b[16:], &[32]byte{}) },
	quant.Q5K:  func(w []float32, b []byte) { decodeAffineK(w, b, b[48:], (*[32]byte)(b[16:])) },
	quant.Q6K:  decodeQ6K,

	quant.Int8:  func(w []float32, b []byte) { decodeI8(w, b, 1) },
	quant.FP8:   func(w []float32, b []byte) { decodeE4M3(w, b, 1) },
	quant.MXFP8: func(w []float32, b []byte) { decodeE4M3(w, b[1:], e8m0(b[0])) },
	quant.MXFP4: func(w []float32, b []byte) { decodeE2M1(w, b[1:], e8m0(b[0])) },
	quant.NVFP4: func(w []float32, b []byte) {
		for g, scale := range b[:4] {
			decodeE2M1(w[16*g:], b[4+8*g:][:8], e4m3Values()[scale])
		}
	},
}

func half(b []byte) float32 { return f16Values()[binary.LittleEndian.Uint16(b)] }

func word(b []byte) uint32 { return binary.LittleEndian.Uint32(b) }

func decodeSmall(weights []float32, nibbles []byte, fifthBits uint32, middle int32, scale, least float32) {
	for i, pair := range nibbles[:16] {
		weights[i] = float32(int32(uint32(pair&15)|fifthBits>>i&1<<4)-middle)*scale + least
		weights[i+16] = float32(int32(uint32(pair>>4)|fifthBits>>(i+16)&1<<4)-middle)*scale + least
	}
}

func e8m0(code byte) float32 {
	if code == math.MaxUint8 {
		return float32(math.NaN())
	}
	return max(math.Float32frombits(uint32(code)<<23), 0x1p-127)
}

func decodeI8(weights []float32, codes []byte, scale float32) {
	for i, code := range codes {
		weights[i] = float32(int8(code)) * scale
	}
}

func decodeE4M3(weights []float32, codes []byte, scale float32) {
	values := e4m3Values()
	for i, code := range codes {
		weights[i] = values[code] * scale
	}
}

var e2m1Values = [16]float32{0, 0.5, 1, 1.5, 2, 3, 4, 6, 0, -0.5, -1, -1.5, -2, -3, -4, -6}

func decodeE2M1(weights []float32, nibbles []byte, scale float32) {
	for i, pair := range nibbles {
		weights[i], weights[len(nibbles)+i] = e2m1Values[pair&15]*scale, e2m1Values[pair>>4]*scale
	}
}

func decodeAffineK(weights []float32, block, nibbles []byte, fifthBits *[32]byte) {
	for g := range 8 {
		scale, least := block[4+g%4], block[8+g%4]
		if lows := block[12+g%4]; g >= 4 {
			scale, least = scale>>6<<4|lows&15, least>>6<<4|lows>>4
		}
		factor, offset := float32(scale&63)*half(block), float32(least&63)*half(block[2:])
		for i, pair := range nibbles[g/2*32:][:32] {
			weights[32*g+i] = float32(pair>>(g%2*4)&15|fifthBits[i]>>g&1<<4)*factor - offset
		}
	}
}

func decodeQ6K(weights []float32, block []byte) {
	for g := range 16 {
		side, quarter, start := g/8, g/2%4, g%2*16
		lows, highs := block[64*side+quarter%2*32+start:][:16], block[128+32*side+start:][:16]
		scale := float32(int8(block[192+g])) * half(block[208:])
		for i := range lows {
			weights[16*g+i] = float32(int32(lows[i]>>(quarter/2*4)&15|highs[i]>>(2*quarter)&3<<4)-32) * scale
		}
	}
}
