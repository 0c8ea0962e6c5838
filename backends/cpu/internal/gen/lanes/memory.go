package main

import (
	"fmt"
	"math/bits"
	"slices"

	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

func (g *generator) memory() {
	g.loads()
	g.define(operation{kind: "spill"}, func() { g.move(g.x, g.vectors(g.operand("a"))) })

	g.store(u8, func() []operand.Op { return g.pack(g.VPACKUSWB, g.pack(g.VPACKUSDW, g.x)) })
	g.store(u16, func() []operand.Op { return g.pack(g.VPACKUSDW, g.x) })
	g.store(f16, func() (packed []operand.Op) {
		for pair := range slices.Chunk(g.x, 2) {
			low, high := g.vector(), g.vector()
			g.VCVTPS2PH(toNearestEven, pair[0], g.half(low))
			g.VCVTPS2PH(toNearestEven, pair[1], g.half(high))
			g.join(low, low, high)
			packed = append(packed, low)
		}
		return packed
	})
	g.store(bf16, g.packBF16)
	for _, t := range []dtype{u32, u64, c128} {
		g.store(t, func() []operand.Op { return g.x })
	}

	g.define(operation{kind: "prefetch"}, func() {
		a, left := g.operand("a"), g.GP64()
		g.MOVQ(immediate(), left)
		g.label("line")
		g.PREFETCHT1(a)
		g.ADDQ(operand.U8(lineBytes), a.Base)
		g.SUBQ(operand.U8(lineBytes), left)
		g.JGT(operand.LabelRef("line"))
	})
	for _, t := range words {
		g.define(operation{kind: "pad", dtype: t}, func() { g.pad(t) })
		g.define(operation{kind: "gather", dtype: t}, func() { g.gather(t) })
	}
}

// gather takes one load at a time, which is as fast as the gather instructions on most chips and far faster on some.
func (g *generator) gather(t dtype) {
	const unrolled = 8
	array, staged, place, lane := g.operand("a"), g.spare(0), g.GP64(), g.GP64()
	g.move(g.x, staged)
	g.MOVQ(operand.U32(g.blockBytes()), place)
	g.label("lanes")
	for i := range unrolled {
		m := staged[0].(operand.Mem).Idx(place, 1).Offset(-(i + 1) * t.size)
		sized(t, g.MOVLQSX, g.MOVQ)(m, lane)
		element := sized[reg.Register](t, lane.As32(), lane)
		sized(t, g.MOVL, g.MOVQ)(array.Idx(lane, 1), element)
		sized(t, g.MOVL, g.MOVQ)(element, m)
	}
	g.SUBQ(operand.U8(unrolled*t.size), place)
	g.JNE(operand.LabelRef("lanes"))
	g.move(staged, g.x)
}

func (g *generator) loads() {
	for _, entry := range []struct {
		dtype dtype
		emit  instruction
	}{{u8, g.VPMOVZXBD}, {u16, g.VPMOVZXWD}, {u32, g.VMOVUPS}, {f16, g.VCVTPH2PS}} {
		g.define(operation{kind: "load", dtype: entry.dtype}, func() {
			a := g.operand("a")
			for i, x := range g.x {
				entry.emit(a.Offset(i*g.vectorBytes/4*entry.dtype.size), x)
			}
		})
	}
	g.define(operation{kind: "load", dtype: bf16}, g.loadBF16)

	for _, t := range []dtype{u8, u16, u32, u64} {
		g.define(operation{kind: "load", dtype: t, scalars: 1}, func() {
			v := g.broadcast(t, g.operand("a"))
			if t.size < 4 {
				g.VANDPS(g.constant(u32, 1<<(8*t.size)-1), v, v)
			}
			g.move(slices.Repeat([]operand.Op{v}, len(g.x)), g.x)
		})
	}
}

func (g *generator) loadBF16() {
	a := g.operand("a")
	if g.is512() {
		for i, x := range g.x {
			g.VPMOVZXWD(a.Offset(32*i), x)
			g.VPSLLD(operand.U8(16), x, x)
		}
		return
	}
	// The load repeats eight elements in both halves, and one shuffle puts each above two zero bytes.
	shuffle := g.held(g.pattern("bf16ToF32", 4, func(i int) uint64 { return 0x03028080_01008080 + uint64(i)*0x04040000_04040000 }))
	for i, x := range g.x {
		g.VBROADCASTI128(a.Offset(16*i), x)
		g.VPSHUFB(shuffle, x, x)
	}
}

// packBF16 rounds the accumulator, two vectors into each.
func (g *generator) packBF16() (packed []operand.Op) {
	if !g.is512() {
		for pair := range slices.Chunk(g.x, 2) {
			packed = append(packed, g.pack(g.VPACKUSDW, []operand.Op{g.toBF16(pair[0]), g.toBF16(pair[1])})...)
		}
		return packed
	}
	// The lanes' high and low halves are set apart, so that one instruction rounds twice as many.
	halves := func(name string, first uint64) operand.Op {
		return g.held(g.pattern(name, 8, func(i int) uint64 { return 0x0006_0004_0002_0000 + (first+8*uint64(i))*0x0001_0001_0001_0001 }))
	}
	lows, highs, one := halves("lowHalves", 0), halves("highHalves", 1), g.constant(u32, 0x0001_0001)
	for pair := range slices.Chunk(g.x, 2) {
		const firstOrBothOthers = 0xf8
		low, high, up, nan := g.do(g.VMOVUPS, lows), g.do(g.VMOVUPS, highs), g.K(), g.K()
		g.VPERMI2W(pair[1], pair[0], low)
		g.VPERMI2W(pair[1], pair[0], high)
		// A high half above infinity's is a NaN, and so is infinity's with any low half.
		magnitude := g.do(g.VPADDW, high, high)
		g.VPCMPUW(operand.U8(notLessOrEqual), g.constant(u32, 0xff00_ff00), g.do(g.VPADDUSW, g.do(g.VPMINUW, one, low), magnitude), nan)
		g.VPTERNLOGD(operand.U8(firstOrBothOthers), one, high, low)
		g.VPCMPUW(operand.U8(notLessOrEqual), g.constant(u32, 0x8000_8000), low, up)
		g.VPADDW(one, high, up, high)
		g.VMOVDQU16(g.constant(u32, 0xffff_ffff), nan, high)
		packed = append(packed, high)
	}
	return packed
}

// pack halves the size of each lane.
func (g *generator) pack(emit instruction, vs []operand.Op) (packed []operand.Op) {
	for pair := range slices.Chunk(vs, 2) {
		v := g.do(emit, pair[1], pair[0])
		g.inOrder(v, v)
		packed = append(packed, v)
	}
	return packed
}

// store defines the store of the vectors that pack makes from the accumulator.
func (g *generator) store(t dtype, pack func() []operand.Op) {
	g.define(operation{kind: "store", dtype: t}, func() {
		a, vs, room := g.operand("a"), pack(), g.GP64()
		size := len(vs) * g.vectorBytes
		g.MOVQ(remaining, room)
		if t.size > 1 {
			g.SHLQ(operand.U8(bits.TrailingZeros(uint(t.size))), room)
		}
		if t.size > 4 {
			g.SUBQ(field(next, "instruction_a+operand_offset"), room)
		}
		g.CMPQ(room, operand.U32(size))
		g.JLT(operand.LabelRef("tail"))
		g.CMPQ(immediate(), operand.U8(0))
		g.JNE(operand.LabelRef("bypass"))
		g.label("cached")
		g.move(vs, g.vectors(a))
		g.advance()

		g.label("bypass")
		g.TESTQ(operand.U32(lineBytes-1), a.Base)
		g.JNE(operand.LabelRef("cached"))
		for i, v := range vs {
			g.VMOVNTPS(v, g.vectors(a)[i])
		}
		g.advance()

		g.label("tail")
		g.TESTQ(room, room)
		g.JLE(operand.LabelRef("done"))
		last := g.vector()
		for i, v := range vs {
			if g.VMOVUPS(v, last); i == len(vs)-1 {
				break
			}
			g.CMPQ(room, operand.U8(g.vectorBytes))
			g.JLT(operand.LabelRef("part"))
			g.VMOVUPS(v, a)
			g.ADDQ(operand.U8(g.vectorBytes), a.Base)
			g.SUBQ(operand.U8(g.vectorBytes), room)
		}
		g.label("part")
		g.storePart(a, last, room)
		g.label("done")
	})
}

// storePart stores the first bytes of a vector.
func (g *generator) storePart(dst operand.Mem, v operand.Op, bytes reg.Register) {
	if g.is512() {
		mask, k := g.GP64(), g.K()
		g.MOVQ(operand.I32(-1), mask)
		g.BZHIQ(bytes, mask, mask)
		g.KMOVQ(mask, k)
		g.VMOVDQU8(v, k, dst)
		return
	}
	src := g.spare(0)[0].(operand.Mem)
	g.VMOVUPS(v, src)
	for size := g.vectorBytes / 2; size > 0; size /= 2 {
		skip := fmt.Sprintf("without%d", size)
		g.TESTQ(operand.U32(size), bytes)
		g.JEQ(operand.LabelRef(skip))
		g.copyPiece(dst, src, size)
		g.ADDQ(operand.U8(size), src.Base)
		g.ADDQ(operand.U8(size), dst.Base)
		g.label(skip)
	}
}

func (g *generator) copyPiece(dst, src operand.Mem, size int) {
	var via reg.Register
	move := g.VMOVDQU
	switch size {
	case 16:
		via = g.XMM()
	case 8:
		via, move = g.GP64(), g.MOVQ
	case 4:
		via, move = g.GP32(), g.MOVL
	case 2:
		via, move = g.GP16(), g.MOVW
	default:
		via, move = g.GP8L(), g.MOVB
	}
	move(src, via)
	move(via, dst)
}

// pad finds its masks in a window that slides over a block of zeros and then one of ones.
func (g *generator) pad(t dtype) {
	live, window := g.GP64(), g.GP64()
	g.MOVQ(remaining, live)
	g.SUBQ(immediate(), live)
	g.CMPQ(live, operand.U32(g.blockBytes()/t.size))
	g.JGE(operand.LabelRef("done"))
	g.XORQ(window, window)
	g.NEGQ(live)
	g.CMOVQGT(window, live)
	g.LEAQ(g.pattern("zerosThenOnes", 2*g.blockBytes()/8, func(i int) uint64 { return -uint64(8 * i / g.blockBytes()) }), window)
	masks := g.vectors(operand.Mem{Base: window, Disp: g.blockBytes(), Index: live, Scale: uint8(t.size)})
	filler := g.broadcast(t, g.operand("a"))
	for i, x := range g.x {
		g.blend(x, g.held(masks[i]), filler, x)
	}
	g.label("done")
}
