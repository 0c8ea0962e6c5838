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
	{name: "Q6K", length: 256, bytes: 210, begin: beginQ6K, decode: decodeQ6K},
}

// small returns a format whose block is one group: a scale, perhaps a minimum, perhaps fifth bits, and nibbles.
func small(name string, bits int, affine bool) format {
	fifthAt, middle := 2, 1<<(bits-1)
	if affine {
		fifthAt, middle = 4, 0
	}
	nibblesAt := fifthAt + 4*(bits-4)
	return format{name: name, length: group, bytes: nibblesAt + group/2, decode: func(d *decoder, _ int) {
		d.half(d.block, d.scale)
		if affine {
			d.half(d.block.Offset(2), d.offset)
		}
		nibbles, fifth := d.block.Offset(nibblesAt), d.block.Offset(fifthAt)
		if d.target == avx512 {
			d.tabulate(bits, middle, affine)
			VPMOVZXBD(nibbles, d.x)
			for _, index := range []int{0, group / 2} {
				if index > 0 {
					VPSRLD(U8(4), d.x, d.x)
				}
				if bits == 5 {
					KMOVW(fifth.Offset(index/8), reg.K1)
				}
				d.lookUp(bits, index)
			}
			return
		}
		x, y := d.x.AsY(), d.y.AsY()
		VBROADCASTI128(nibbles, x)
		VPSRLVD(table("nibbleShifts", 0, 0, 0, 0, 4, 4, 4, 4), x, x)
		VPAND(bytesOf(15), x, x)
		if bits == 5 {
			bitOfByte := table("bitOfByte", slices.Repeat([]uint32{0x08040201, 0x80402010}, 4)...)
			VPBROADCASTD(fifth, y)
			VPSHUFB(table("byteOfBit", 0, 0, 0x01010101, 0x01010101, 0x02020202, 0x02020202, 0x03030303, 0x03030303), y, y)
			VPAND(bitOfByte, y, y)
			VPCMPEQB(bitOfByte, y, y)
			VPAND(bytesOf(16), y, y)
			VPOR(y, x, x)
		}
		if !affine {
			VPSUBB(bytesOf(uint32(middle)), x, x)
		}
		VMOVDQU(x, d.codes)
		d.convert(d.codes, 0, group, affine)
	}}
}

// affineK returns a format of eight groups, each with a scale and a minimum of 6 bits.
func affineK(name string, bits int) format {
	const fifthAt = 16
	nibblesAt := fifthAt + group*(bits-4)
	return format{name: name, length: 256, bytes: nibblesAt + 128, begin: beginAffineK, decode: func(d *decoder, g int) {
		VBROADCASTSS(d.notes.Offset(4*g), d.scale)
		VBROADCASTSS(d.notes.Offset(4*(8+g)), d.offset)
		nibbles, fifth := d.block.Offset(nibblesAt+g/2*group), d.block.Offset(fifthAt)
		if d.target == avx512 {
			d.tabulate(bits, 0, true)
			if bits == 5 {
				VMOVDQU(fifth, d.x.AsY())
				VPTESTMB(bytesOf(1<<g), d.x.AsY(), reg.K1)
			}
			for _, index := range []int{0, group / 2} {
				VPMOVZXBD(nibbles.Offset(index), d.x)
				if g%2 == 1 {
					VPSRLD(U8(4), d.x, d.x)
				}
				if bits == 5 && index > 0 {
					KSHIFTRD(U8(index), reg.K1, reg.K1)
				}
				d.lookUp(bits, index)
			}
			return
		}
		d.field(nibbles, g%2*4, 4, 0, d.x)
		if bits == 5 {
			d.field(fifth, g, 1, 4, d.y)
			VPOR(d.y.AsY(), d.x.AsY(), d.x.AsY())
		}
		VMOVDQU(d.x.AsY(), d.codes)
		d.convert(d.codes, 0, group, true)
	}}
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

// beginQ6K notes the scale of each 16 weights.
func beginQ6K(d *decoder) {
	d.half(d.block.Offset(208), d.scale)
	scales := *d
	scales.give = func(index int, v vector) { VMOVUPS(v, d.notes.Offset(4*index)) }
	scales.convert(d.block.Offset(192), 0, 16, false)
}

func decodeQ6K(d *decoder, g int) {
	half, quarter := g/4, g%4
	d.field(d.block.Offset(64*half+quarter%2*group), quarter/2*4, 4, 0, d.x)
	d.field(d.block.Offset(128+group*half), 2*quarter, 2, 4, d.y)
	VPOR(d.y.AsY(), d.x.AsY(), d.x.AsY())
	VPSUBB(bytesOf(32), d.x.AsY(), d.x.AsY())
	VMOVDQU(d.x.AsY(), d.codes)
	for i := range 2 {
		VBROADCASTSS(d.notes.Offset(4*(2*g+i)), d.scale)
		d.convert(d.codes, 16*i, 16*(i+1), false)
	}
}

// half fills a vector with an f16.
func (d *decoder) half(src Mem, dst vector) {
	halves := dst.AsX()
	if d.target == avx512 {
		halves = dst.AsY()
	}
	VPBROADCASTW(src, halves)
	VCVTPH2PS(halves, dst)
}

// field moves some bits of each of a group's bytes from one position to another, and clears the rest.
func (d *decoder) field(src Mem, from, bits, to int, dst vector) {
	v := dst.AsY()
	VMOVDQU(src, v)
	if from > to {
		VPSRLD(U8(from-to), v, v)
	} else if from < to {
		VPSLLD(U8(to-from), v, v)
	}
	VPAND(bytesOf((1<<bits-1)<<to), v, v)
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

// tabulate puts the weights of codes 0 to 15 in y, and those of 16 to 31 in z.
func (d *decoder) tabulate(bits, middle int, affine bool) {
	for i, weights := range []vector{d.y, d.z}[:bits-3] {
		if codes := counting(16*i - middle); affine {
			VMOVAPS(d.offset, weights)
			VFMADD231PS(codes, d.scale, weights)
		} else {
			VMULPS(codes, d.scale, weights)
		}
	}
}

// lookUp gives the weights for the low nibbles of x's lanes, with fifth bits from K1.
func (d *decoder) lookUp(bits, index int) {
	VPERMPS(d.y, d.x, d.scale)
	if bits == 5 {
		VPERMPS(d.z, d.x, reg.K1, d.scale)
	}
	d.give(index, d.scale)
}

// bytesOf returns a group of equal bytes.
func bytesOf(b uint32) Mem {
	return table(fmt.Sprintf("bytes%02x", b), slices.Repeat([]uint32{b * 0x01010101}, group/4)...)
}

// counting returns 16 floats that count up from first.
func counting(first int) Mem {
	var words []uint32
	for i := range 16 {
		words = append(words, math.Float32bits(float32(first+i)))
	}
	return table(fmt.Sprintf("counting%02x", uint8(first)), words...)
}
