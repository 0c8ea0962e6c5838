package main

import (
	"fmt"
	"math"
	"slices"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// formats follows the layouts of package quant.
var formats = []format{
	small("Q40", 4, false),
	small("Q41", 4, true),
	small("Q50", 5, false),
	small("Q51", 5, true),
	{name: "Q80", length: 32, bytes: 34, decode: func(d *decoder, _ int) {
		d.half(d.block, d.scale)
		d.convert(d.block.Offset(2), 0, group, false)
	}},
	affineK("Q4K", 4),
	affineK("Q5K", 5),
	{name: "Q6K", length: 256, bytes: 210, constants: constantsQ6K, begin: beginQ6K, decode: decodeQ6K},
	{name: "Int8", length: group, bytes: group, decode: decodeInt8},
	{name: "FP8", length: group, bytes: group, constants: constantsE4M3, decode: decodeFP8},
	{name: "MXFP8", length: 32, bytes: 33, constants: constantsE4M3, decode: decodeMXFP8},
	{name: "MXFP4", length: 32, bytes: 17, decode: decodeMXFP4},
	{name: "NVFP4", length: 64, bytes: 36, decode: decodeNVFP4},
}

// small returns a format whose block is one group: a scale, perhaps a minimum, perhaps fifth bits, and nibbles.
func small(name string, bits int, affine bool) format {
	fifthAt, middle := 2, 1<<(bits-1)
	if affine {
		fifthAt, middle = 4, 0
	}
	nibblesAt := fifthAt + 4*(bits-4)
	f := format{name: name, length: group, bytes: nibblesAt + group/2}
	f.constants = func(t target) []Mem {
		if t == avx512 {
			return append(lookUpConstants(middle), bitOfLane(0), bitOfLane(16))
		}
		return []Mem{nibbleShifts(), bytesOf(15), bytesOf(uint32(middle))}
	}
	f.decode = func(d *decoder, _ int) {
		d.half(d.block, d.scale)
		if affine {
			d.half(d.block.Offset(2), d.offset)
		}
		nibbles, fifth := d.block.Offset(nibblesAt), d.block.Offset(fifthAt)
		if d.target == avx512 {
			d.tabulate(bits, middle, affine)
			VPMOVZXBD(nibbles, d.x)
			if bits == 5 {
				VPBROADCASTD(fifth, d.z)
			}
			for _, index := range []int{0, group / 2} {
				if index > 0 {
					VPSRLD(U8(4), d.x, d.x)
				}
				if bits == 5 {
					VPTESTMD(d.constant(bitOfLane(index)), d.z, reg.K1)
				}
				d.lookUp(d.x, bits, index)
			}
			return
		}
		VBROADCASTI128(nibbles, d.x)
		VPSRLVD(d.constant(nibbleShifts()), d.x, d.x)
		VPAND(d.constant(bytesOf(15)), d.x, d.x)
		if bits == 5 {
			d.spread(fifth, d.y)
			VPOR(d.y, d.x, d.x)
		}
		if !affine {
			VPSUBB(d.constant(bytesOf(uint32(middle))), d.x, d.x)
		}
		VMOVDQU(d.x, d.codes)
		d.convert(d.codes, 0, group, affine)
	}
	return f
}

func nibbleShifts() Mem { return table("nibbleShifts", 0, 0, 0, 0, 4, 4, 4, 4) }

// bitOfLane returns a bit for each of 16 lanes, counting up from first.
func bitOfLane(first int) Mem {
	var words []uint32
	for i := range 16 {
		words = append(words, 1<<(first+i))
	}
	return table(fmt.Sprint("bitOfLane", first), words...)
}

// spread turns each bit of a word into the fifth bit of a byte.
func (d *decoder) spread(word Mem, dst vector) {
	bitOfByte := table("bitOfByte", slices.Repeat([]uint32{0x08040201, 0x80402010}, 4)...)
	VPBROADCASTD(word, dst)
	VPSHUFB(table("byteOfBit", 0, 0, 0x01010101, 0x01010101, 0x02020202, 0x02020202, 0x03030303, 0x03030303), dst, dst)
	VPAND(bitOfByte, dst, dst)
	VPCMPEQB(bitOfByte, dst, dst)
	VPAND(d.constant(bytesOf(16)), dst, dst)
}

// affineK returns a format of eight groups, each with a scale and a minimum of 6 bits. Two groups share their bytes.
func affineK(name string, bits int) format {
	const fifthAt = 16
	nibblesAt := fifthAt + group*(bits-4)
	f := format{name: name, length: 256, bytes: nibblesAt + 128, begin: beginAffineK}
	f.constants = func(t target) []Mem {
		if t == avx512 {
			return lookUpConstants(0)
		}
		return []Mem{bytesOf(15), bytesOf(16)}
	}
	f.decode = func(d *decoder, g int) {
		VBROADCASTSS(d.notes.Offset(4*g), d.scale)
		VBROADCASTSS(d.notes.Offset(4*(8+g)), d.offset)
		nibbles, fifth := d.block.Offset(nibblesAt+g/2*group), d.block.Offset(fifthAt)
		if d.target == avx512 {
			d.tabulate(bits, 0, true)
			if bits == 5 {
				VMOVDQU(fifth, d.x.AsY())
				VPTESTMB(bytesOf(1<<g), d.x.AsY(), reg.K1)
			}
			for i, codes := range d.own {
				if g%2 == 0 {
					VPMOVZXBD(nibbles.Offset(16*i), codes)
				} else {
					VPSRLD(U8(4), codes, codes)
				}
				if bits == 5 && i > 0 {
					KSHIFTRD(U8(16), reg.K1, reg.K1)
				}
				d.lookUp(codes, bits, 16*i)
			}
			return
		}
		d.field(nibbles, g%2*4, 4, 0, d.x)
		if bits == 5 {
			d.field(fifth, g, 1, 4, d.y)
			VPOR(d.y, d.x, d.x)
		}
		VMOVDQU(d.x, d.codes)
		d.convert(d.codes, 0, group, true)
	}
	return f
}

// beginAffineK notes the eight scales, and then the eight offsets, which are the minimums negated.
func beginAffineK(d *decoder) {
	x, y, z := d.x.AsX(), d.y.AsX(), d.z.AsX()
	// The four words become those of scales 0 to 3, scales 4 to 7, and the same for the minimums.
	VPSHUFD(U8(0b11_10_11_01), d.block, x)
	VPSHUFD(U8(0b10_10_01_01), d.block, y)
	VPSRLVD(table("lowShifts", 0, 0, 0, 4), x, x)
	VPSRLD(U8(2), y, y)
	VPAND(table("lowMasks", 0x3f3f3f3f, 0x0f0f0f0f, 0x3f3f3f3f, 0x0f0f0f0f), x, x)
	VPAND(table("highMasks", 0, 0x30303030, 0, 0x30303030), y, y)
	VPOR(y, x, x)
	VMOVD(d.block, z)
	VPXOR(table("secondSign", 0x80000000, 0, 0, 0), z, z)
	VCVTPH2PS(z, z)
	if d.target == avx512 {
		VMOVUPS(table("halves", append(make([]uint32, 8), slices.Repeat([]uint32{1}, 8)...)...), d.y)
		VPERMPS(d.z, d.y, d.z)
		VPMOVZXBD(x, d.x)
		VCVTDQ2PS(d.x, d.x)
		VMULPS(d.z, d.x, d.x)
		VMOVUPS(d.x, d.notes)
		return
	}
	for i := range 2 {
		VPMOVZXBD(x, d.y)
		VCVTDQ2PS(d.y, d.y)
		VBROADCASTSS(z, d.scale)
		VMULPS(d.scale, d.y, d.y)
		VMOVUPS(d.y, d.notes.Offset(i*d.bytes))
		VPSRLDQ(U8(8), x, x)
		VPSRLDQ(U8(4), z, z)
	}
}

func constantsQ6K(t target) []Mem {
	constants := []Mem{bytesOf(0x0f), bytesOf(0x30), bytesOf(32)}
	if t == avx512 {
		constants = append(constants, rotations(4, 2), rotations(0, 30))
	}
	return constants
}

// rotations returns the counts by which to turn each of two groups.
func rotations(first, second uint32) Mem {
	return table(fmt.Sprint("rotations", first), append(slices.Repeat([]uint32{first}, 8), slices.Repeat([]uint32{second}, 8)...)...)
}

// beginQ6K notes the scale of each 16 weights, and puts every code together.
func beginQ6K(d *decoder) {
	d.half(d.block.Offset(208), d.scale)
	scales := *d
	scales.give = func(index int, v vector) { VMOVUPS(v, d.notes.Offset(4*index)) }
	scales.convert(d.block.Offset(192), 0, 16, false)

	for g := 0; g < 8; g += d.bytes / group {
		half, quarter := g/4, g%4
		lows, highs := d.block.Offset(64*half+quarter%2*group), d.block.Offset(128+group*half)
		if d.target == avx512 {
			if quarter == 0 {
				VMOVDQU32(lows, d.own[0])
				VBROADCASTI64X4(highs, d.own[1])
			} else {
				VPSRLD(U8(4), d.own[0], d.own[0])
			}
			VPROLVD(d.constant(constantsQ6K(avx512)[3+quarter/2]), d.own[1], d.x)
			VPANDD(d.constant(bytesOf(0x30)), d.x, d.x)
			const orAnd = 0xf8 // x | own & 0x0f
			VPTERNLOGD(U8(orAnd), d.constant(bytesOf(0x0f)), d.own[0], d.x)
		} else {
			d.field(lows, quarter/2*4, 4, 0, d.x)
			d.field(highs, 2*quarter, 2, 4, d.y)
			VPOR(d.y, d.x, d.x)
		}
		VPSUBB(d.constant(bytesOf(32)), d.x, d.x)
		VMOVUPS(d.x, d.codes.Offset(g*group))
	}
}

func decodeQ6K(d *decoder, g int) {
	for i := range 2 {
		VBROADCASTSS(d.notes.Offset(4*(2*g+i)), d.scale)
		d.convert(d.codes.Offset(g*group), 16*i, 16*(i+1), false)
	}
}

// half fills a vector with an f16. It goes by way of notes, since a load broadcasts for free.
func (d *decoder) half(src Mem, dst vector) {
	VCVTPH2PS(src, dst.AsX())
	VMOVSS(dst.AsX(), d.notes)
	VBROADCASTSS(d.notes, dst)
}

// field moves some bits of each of a group's bytes from one position to another, and clears the rest.
func (d *decoder) field(src Mem, from, bits, to int, dst vector) {
	VMOVDQU(src, dst)
	if from > to {
		VPSRLD(U8(from-to), dst, dst)
	} else if from < to {
		VPSLLD(U8(to-from), dst, dst)
	}
	VPAND(d.constant(bytesOf((1<<bits-1)<<to)), dst, dst)
}

// convert gives the weights for a range of i8 codes.
func (d *decoder) convert(codes Mem, start, end int, affine bool) {
	for index := start; index < end; index += d.lanes(f32) {
		VPMOVSXBD(codes.Offset(index), d.x)
		VCVTDQ2PS(d.x, d.x)
		if affine {
			VFMADD213PS(d.offset, d.scale, d.x)
		} else {
			VMULPS(d.scale, d.x, d.x)
		}
		d.give(index, d.x)
	}
}

func lookUpConstants(middle int) []Mem { return []Mem{counting(-middle), counting(16 - middle)} }

// tabulate puts the weights of codes 0 to 15 in offset, and those of 16 to 31, if there are any, in scale.
func (d *decoder) tabulate(bits, middle int, affine bool) {
	low, high := d.constant(counting(-middle)), d.constant(counting(16-middle))
	switch {
	case !affine:
		if VMULPS(low, d.scale, d.offset); bits == 5 {
			VMULPS(high, d.scale, d.scale)
		}
	case bits == 5:
		VMOVAPS(d.offset, d.y)
		VFMADD231PS(low, d.scale, d.offset)
		VFMADD132PS(high, d.y, d.scale)
	default:
		VFMADD231PS(low, d.scale, d.offset)
	}
}

// lookUp gives the weights for the low nibbles of some lanes, with fifth bits from K1.
func (d *decoder) lookUp(codes vector, bits, index int) {
	VPERMPS(d.offset, codes, d.y)
	if bits == 5 {
		VPERMPS(d.scale, codes, reg.K1, d.y)
	}
	d.give(index, d.y)
}

// bytesOf returns a vector of equal bytes.
func bytesOf(b uint32) Mem { return wordsOf(fmt.Sprintf("bytes%02x", b), b*0x01010101) }

func wordsOf(name string, word uint32) Mem { return table(name, slices.Repeat([]uint32{word}, 16)...) }

// counting returns 16 floats that count up from first.
func counting(first int) Mem {
	var words []uint32
	for i := range 16 {
		words = append(words, math.Float32bits(float32(first+i)))
	}
	return table(fmt.Sprintf("counting%02x", uint8(first)), words...)
}
