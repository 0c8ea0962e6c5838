package main

import (
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// This file hides the differences between the targets, and between types of lane.

// An instruction emits itself. As in Go's assembly, its last source comes first and its result last.
type instruction = func(...operand.Op)

// A binary sets dst to a function of x and y, either of which dst may be. Only y may be in memory.
type binary func(t dtype, dst, x, y operand.Op)

func (g *generator) vector() reg.VecVirtual {
	if g.is512() {
		return g.ZMM()
	}
	return g.YMM()
}

// half returns the low half of a vector register.
func (g *generator) half(v operand.Op) reg.Register {
	if g.is512() {
		return v.(reg.Vec).AsY()
	}
	return low128(v)
}

// do emits an instruction into a new register.
func (g *generator) do(emit instruction, sources ...operand.Op) operand.Op {
	dst := g.vector()
	emit(append(sources, dst)...)
	return dst
}

func (g *generator) apply(f binary, t dtype, x, y operand.Op) operand.Op {
	dst := g.vector()
	f(t, dst, x, y)
	return dst
}

// held returns v in a register.
func (g *generator) held(v operand.Op) operand.Op {
	if operand.IsRegister(v) {
		return v
	}
	return g.do(g.VMOVUPS, v)
}

func (g *generator) zero() operand.Op {
	v := g.vector()
	g.VXORPS(v, v, v)
	return v
}

func (g *generator) broadcast(t dtype, m operand.Op) operand.Op {
	return g.do(sized(t, g.VBROADCASTSS, g.VBROADCASTSD), m)
}

func (g *generator) storeFirstLane(t dtype, v, m operand.Op) {
	sized(t, g.VMOVSS, g.VMOVSD)(low128(v), m)
}

// tree combines vectors pairwise, and leaves them as they are.
func (g *generator) tree(vs []operand.Op, f func(x, y operand.Op) operand.Op) operand.Op {
	if len(vs) == 1 {
		return vs[0]
	}
	return f(g.tree(vs[:len(vs)/2], f), g.tree(vs[len(vs)/2:], f))
}

func (g *generator) or(x, y operand.Op) operand.Op { return g.do(g.VORPS, y, x) }

// testAny clears the zero flag if v has a bit set.
func (g *generator) testAny(v operand.Op) {
	if !g.is512() {
		g.VPTEST(v, v)
		return
	}
	k := g.K()
	g.VPTESTMD(v, v, k)
	g.KORTESTW(k, k)
}

// signs returns the sign bits of v's lanes.
func (g *generator) signs(t dtype, v operand.Op) reg.GPVirtual {
	bits := g.GP64()
	if !g.is512() {
		sized(t, g.VMOVMSKPS, g.VMOVMSKPD)(v, bits.As32())
		return bits
	}
	k := g.K()
	sized(t, g.VPMOVD2M, g.VPMOVQ2M)(v, k)
	g.KMOVW(k, bits.As32())
	return bits
}

// blend sets dst to yes in the lanes of the mask, and to no in the others.
func (g *generator) blend(dst, mask, yes, no operand.Op) {
	if !g.is512() {
		g.VBLENDVPS(mask, yes, g.held(no), dst)
		return
	}
	const firstChooses = 0xca
	if dst != mask {
		mask = g.do(g.VMOVUPS, mask)
	}
	g.VPTERNLOGD(operand.U8(firstChooses), no, g.held(yes), mask)
	if dst != mask {
		g.VMOVUPS(mask, dst)
	}
}

// A predicate is a comparison, by its number in VCMPPS and VPCMPD.
type predicate uint8

const (
	equal predicate = iota
	less
	lessOrEqual
	unordered
	notEqual
	notLess
	notLessOrEqual
	ordered
)

func (g *generator) comparison(p predicate) binary {
	return func(t dtype, dst, x, y operand.Op) {
		emit := sized(t, g.VCMPPS, g.VCMPPD)
		switch {
		case t.float:
		case !g.is512():
			g.compareIntegersAVX2(p, t, dst, x, y)
			return
		case t.signed:
			emit = sized(t, g.VPCMPD, g.VPCMPQ)
		default:
			emit = sized(t, g.VPCMPUD, g.VPCMPUQ)
		}
		if !g.is512() {
			emit(operand.U8(p), y, x, dst)
			return
		}
		k := g.K()
		emit(operand.U8(p), y, x, k)
		sized(t, g.VPMOVM2D, g.VPMOVM2Q)(k, dst)
	}
}

// compareIntegersAVX2 builds a comparison from the two that there are: equal, and signed greater.
func (g *generator) compareIntegersAVX2(p predicate, t dtype, dst, x, y operand.Op) {
	if p == equal || p == notEqual {
		sized(t, g.VPCMPEQD, g.VPCMPEQQ)(y, x, dst)
	} else {
		if p == less || p == notLess {
			x, y = g.held(y), x
		}
		if !t.signed {
			sign := g.constant(t, t.signBit())
			x, y = g.do(g.VXORPS, sign, x), g.do(g.VXORPS, sign, g.held(y))
		}
		sized(t, g.VPCMPGTD, g.VPCMPGTQ)(y, x, dst)
	}
	if p == notEqual || p == notLess || p == lessOrEqual {
		g.VXORPS(g.constant(u64, 1<<64-1), dst, dst)
	}
}

// inOrder sets dst to v, which an instruction packed from two vectors within each 128 bits, as if it had packed them whole.
func (g *generator) inOrder(dst, v operand.Op) {
	g.permuteWords(dst, v, "evensThenOdds", []uint64{0, 2, 4, 6, 1, 3, 5, 7})
}

// spread is the inverse: it readies v for an instruction that unpacks within each 128 bits.
func (g *generator) spread(v operand.Op) operand.Op {
	dst := g.vector()
	g.permuteWords(dst, v, "halvesInTurn", []uint64{0, 4, 1, 5, 2, 6, 3, 7})
	return dst
}

// permuteWords reorders eight words. With only four, both orders above swap the middle two.
func (g *generator) permuteWords(dst, v operand.Op, name string, order []uint64) {
	if g.is512() {
		g.VPERMQ(v, g.held(g.pattern(name, len(order), func(i int) uint64 { return order[i] })), dst)
	} else {
		g.VPERMQ(operand.U8(0b11_01_10_00), v, dst)
	}
}

// exchanged returns v with its neighbouring runs of some bytes changing places.
func (g *generator) exchanged(v operand.Op, bytes int) operand.Op {
	const pairs, halves = operand.U8(0b10_11_00_01), operand.U8(0b01_00_11_10)
	switch {
	case bytes == 4:
		return g.do(g.VPERMILPS, pairs, v)
	case bytes == 8:
		return g.do(g.VPERMILPS, halves, v)
	case !g.is512():
		return g.do(g.VPERMQ, halves, v)
	case bytes == 16:
		return g.do(g.VSHUFF64X2, pairs, v, v)
	default:
		return g.do(g.VSHUFF64X2, halves, v, v)
	}
}

// highHalf returns a register whose low half is v's high one.
func (g *generator) highHalf(v operand.Op) operand.Op {
	dst := g.vector()
	if g.is512() {
		g.VEXTRACTF64X4(operand.U8(1), v, g.half(dst))
	} else {
		g.VEXTRACTF128(operand.U8(1), v, g.half(dst))
	}
	return dst
}

// join sets dst to the low halves of two registers.
func (g *generator) join(dst, low, high operand.Op) {
	if g.is512() {
		g.VINSERTF64X4(operand.U8(1), g.half(high), low, dst)
	} else {
		g.VINSERTF128(operand.U8(1), g.half(high), low, dst)
	}
}

// shiftedUp returns v's words moved up by 1, 2 or 4 places, above those of a vector whose words are all alike.
func (g *generator) shiftedUp(v operand.Op, places int, filler operand.Op) operand.Op {
	if g.is512() {
		return g.do(g.VALIGNQ, operand.U8(8-places), filler, v)
	}
	dst := g.vector()
	if g.join(dst, filler, v); places == 1 {
		g.VSHUFPD(operand.U8(0b0101), v, dst, dst)
	}
	return dst
}

// lastWord returns v's last word in every place.
func (g *generator) lastWord(v operand.Op) operand.Op {
	if g.is512() {
		return g.do(g.VPERMQ, v, g.held(g.constant(u64, 7)))
	}
	return g.do(g.VPERMQ, operand.U8(0xff), v)
}

func low128(v operand.Op) reg.Register { return v.(reg.Vec).AsX() }
