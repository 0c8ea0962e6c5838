package main

import (
	"math"
	"slices"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

// decodeInt8 and decodeFP8 take a group as a block, since their formats have none.
func decodeInt8(d *decoder, _ int) {
	for index := 0; index < group; index += d.lanes(f32) {
		VPMOVSXBD(d.block.Offset(index), d.x)
		VCVTDQ2PS(d.x, d.x)
		d.give(index, d.x)
	}
}

func decodeFP8(d *decoder, _ int) { d.e4m3(d.block, func() {}) }

func decodeMXFP8(d *decoder, _ int) {
	d.scaleFrom(byteTable("e8m0", e8m0), d.block)
	d.e4m3(d.block.Offset(1), func() { VMULPS(d.scale, d.x, d.x) })
}

func decodeMXFP4(d *decoder, _ int) {
	d.scaleFrom(byteTable("halvedE8M0", halved(e8m0)), d.block)
	d.doubledE2M1(d.block.Offset(1), 0b01_00_01_00, nibbleShifts())
	d.convert(d.codes, 0, group, false)
}

func decodeNVFP4(d *decoder, g int) {
	d.doubledE2M1(d.block.Offset(4+g*group/2), 0b01_01_00_00, table("eightsShifts", 0, 0, 4, 4, 0, 0, 4, 4))
	for i := range 2 {
		d.scaleFrom(byteTable("halvedE4M3", halved(e4m3)), d.block.Offset(2*g+i))
		d.convert(d.codes, 16*i, 16*(i+1), false)
	}
}

func constantsE4M3(target) []Mem {
	return []Mem{wordsOf("lowestE4M3", 0x00800080), wordsOf("topExponent", 0x40004000), wordsOf("e4m3Bias", math.Float32bits(256))}
}

// e4m3 moves each code into an f16, which then holds a 256th of its value. Sign extension
// fills the f16's top exponent bit, which must be set only for a NaN: the code to which adding one carries.
func (d *decoder) e4m3(codes Mem, scale func()) {
	constants := constantsE4M3(d.target)
	half := func(operand Op) Op {
		if d.target == avx512 {
			return operand.(vector).AsY()
		}
		return operand.(vector).AsX()
	}
	and := VPAND
	if d.target == avx512 {
		and = func(a, b, dst Op) { VPANDD(a, b, dst) }
	}
	x, y := half(d.x), half(d.y)
	for index := 0; index < group; index += d.lanes(f32) {
		VPMOVSXBW(codes.Offset(index), x)
		VPSLLW(U8(7), x, x)
		VPADDW(half(d.constant(constants[0])), x, y)
		and(half(d.constant(constants[1])), y, y)
		VPXOR(y, x, x)
		VCVTPH2PS(x, d.x)
		VMULPS(d.constant(constants[2]), d.x, d.x)
		scale()
		d.give(index, d.x)
	}
}

// doubledE2M1 leaves twice the values of a group in codes. Each eight take the bytes that
// order gives them, and the nibbles that shifts does.
func (d *decoder) doubledE2M1(nibbles Mem, order uint8, shifts Mem) {
	x, values := d.x.AsY(), d.y.AsY()
	VMOVDQU(nibbles, d.x.AsX())
	VPERMQ(U8(order), x, x)
	VPSRLVD(shifts, x, x)
	VPAND(bytesOf(15), x, x)
	VMOVDQU(table("doubledE2M1", slices.Repeat([]uint32{0x03020100, 0x0c080604, 0xfdfeff00, 0xf4f8fafc}, 2)...), values)
	VPSHUFB(x, values, x)
	VMOVDQU(x, d.codes)
}

// scaleFrom sets the scale to the entry of a table that a byte names.
func (d *decoder) scaleFrom(values, index Mem) {
	base, entry := GP64(), GP64()
	LEAQ(values, base)
	MOVBQZX(index, entry)
	VBROADCASTSS(indexed(base, entry, 4), d.scale)
}

func byteTable(name string, value func(code int) float64) Mem {
	var words []uint32
	for code := range 256 {
		words = append(words, math.Float32bits(float32(value(code))))
	}
	return table(name, words...)
}

func e8m0(code int) float64 {
	if code == 0xff {
		return math.NaN()
	}
	return math.Ldexp(1, code-127)
}

func e4m3(code int) float64 {
	sign, exponent, fraction := float64(1-code>>7*2), code>>3&15, float64(code&7)
	switch {
	case code&0x7f == 0x7f:
		return math.NaN()
	case exponent == 0:
		return sign * math.Ldexp(fraction, -9)
	default:
		return sign * math.Ldexp(8+fraction, exponent-10)
	}
}

func halved(value func(code int) float64) func(code int) float64 {
	return func(code int) float64 { return value(code) / 2 }
}
