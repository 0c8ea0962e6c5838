package quant

import (
	"math"

	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
)

// A layout is all that there is to a format.
type layout struct {
	name          string
	length, bytes int     // of a block
	planes        []plane // where codes lie, from their lowest bits up
	codec

	// largest is the magnitude that a row's scale maps the largest weight to, or zero if rows have none.
	largest float64
	// oneScale gives every row the scale of the whole tensor.
	oneScale bool
}

// A plane holds a few bits of each element's code. The first span elements take
// the low bits of span bytes, and the next span the bits above, until those bytes are full.
type plane struct{ offset, bits, span int }

// A codec converts between an element's i32 code and its f32 value.
type codec struct {
	decode func(in reader, code op.Expr) op.Expr
	// encode may reduce over the group that x belongs to. It is nil for a format that is only read.
	encode func(out writer, x op.Expr) (code op.Expr)
	group  int // elements that share a scale
}

const (
	largestE2M1 = 6
	largestE4M3 = 448
)

var layouts = [256]layout{
	Q4_0: {name: "q4_0", length: 32, bytes: 18, planes: []plane{{2, 4, 16}}, codec: centred(4)},
	Q4_1: {name: "q4_1", length: 32, bytes: 20, planes: []plane{{4, 4, 16}}, codec: affine(4)},
	Q5_0: {name: "q5_0", length: 32, bytes: 22, planes: []plane{{6, 4, 16}, {2, 1, 1}}, codec: centred(5)},
	Q5_1: {name: "q5_1", length: 32, bytes: 24, planes: []plane{{8, 4, 16}, {4, 1, 1}}, codec: affine(5)},
	Q8_0: {name: "q8_0", length: 32, bytes: 34, planes: []plane{{2, 8, 1}}, codec: codec{decodeQ8, encodeQ8, 32}},

	Q4K: {name: "q4_k", length: 256, bytes: 144, planes: []plane{{16, 4, 32}}, codec: codec{decode: decodeAffineK}},
	Q5K: {name: "q5_k", length: 256, bytes: 176, planes: []plane{{48, 4, 32}, {16, 1, 32}}, codec: codec{decode: decodeAffineK}},
	Q6K: {name: "q6_k", length: 256, bytes: 210, planes: []plane{{0, 4, 64}, {128, 2, 32}}, codec: codec{decode: decodeQ6K}},

	Int8: {name: "int8", length: 1, bytes: 1, planes: []plane{{0, 8, 1}}, codec: bare(fromI8, toI8), largest: math.MaxInt8},
	FP8:  {name: "fp8", length: 1, bytes: 1, planes: []plane{{0, 8, 1}}, codec: bare(fromE4M3, toE4M3), largest: largestE4M3},

	MXFP4: {name: "mxfp4", length: 32, bytes: 17, planes: []plane{{1, 4, 16}}, codec: microscaled(fromE2M1, toE2M1, largestE2M1)},
	MXFP8: {name: "mxfp8", length: 32, bytes: 33, planes: []plane{{1, 8, 1}}, codec: microscaled(fromE4M3, toE4M3, largestE4M3)},
	NVFP4: {
		name: "nvfp4", length: 64, bytes: 36, planes: []plane{{4, 4, 8}}, codec: codec{decodeNVFP4, encodeNVFP4, 16},
		largest: largestE2M1 * largestE4M3, oneScale: true,
	},
}

// centred codes count from the middle of their range. The first weight of the largest
// magnitude gets code 0, whatever its sign, since that side is the longer by one.
func centred(bits int) codec {
	middle := float64(int(1) << (bits - 1))
	return codec{
		decode: func(in reader, code op.Expr) op.Expr { return float(code.Plus(-middle)).Mul(in.half(0)) },
		encode: func(out writer, x op.Expr) op.Expr {
			peak := x.Loop().Index(-1).Cast(dtype.I64).Eq(x.Abs().ArgMax())
			scale := peak.Select(x, x.Const(0)).ReduceSum().Times(-1 / middle)
			out.half(0, scale)
			return nearestCode(x.Mul(inverse(scale)), middle, bits)
		},
		group: 32,
	}
}

// affine codes count up from the block's smallest weight.
func affine(bits int) codec {
	return codec{
		decode: func(in reader, code op.Expr) op.Expr { return float(code).Mul(in.half(0)).Add(in.half(2)) },
		encode: func(out writer, x op.Expr) op.Expr {
			least := x.ReduceMin()
			scale := x.ReduceMax().Sub(least).Div(x.Const(float64(int(1)<<bits - 1)))
			out.half(0, scale)
			out.half(2, least)
			return nearestCode(x.Sub(least).Mul(inverse(scale)), 0, bits)
		},
		group: 32,
	}
}

func nearestCode(x op.Expr, zero float64, bits int) op.Expr {
	return atMost(x, float64(int(1)<<bits-1)-zero).Plus(zero + 0.5).Cast(dtype.I32)
}

func decodeQ8(in reader, code op.Expr) op.Expr { return fromI8(code).Mul(in.half(0)) }

func encodeQ8(out writer, x op.Expr) op.Expr {
	scale := x.Abs().ReduceMax().Div(x.Const(math.MaxInt8))
	out.half(0, scale)
	return toI8(x.Mul(inverse(scale)))
}

// decodeAffineK reads 12 bytes that hold a 6-bit scale and minimum for each of 8 groups.
// Those of groups 0 to 3 are the low bits of the first 8 bytes. Those of groups
// 4 to 7 are the nibbles of the last 4, under the 2 bits that the first 8 have left.
func decodeAffineK(in reader, code op.Expr) op.Expr {
	group := in.index.Shr(5)
	early, place := group.Lt(group.Const(4)), low(group, 2)
	sixBits := func(own, nibble op.Expr) op.Expr {
		return float(early.Select(low(own, 6), nibble.Or(own.Shr(6).Shl(4))))
	}
	nibbles := in.byteAt(place.Plus(12))
	scale := sixBits(in.byteAt(place.Plus(4)), low(nibbles, 4)).Mul(in.half(0))
	minimum := sixBits(in.byteAt(place.Plus(8)), nibbles.Shr(4)).Mul(in.half(2))
	return float(code).Mul(scale).Sub(minimum)
}

func decodeQ6K(in reader, code op.Expr) op.Expr {
	scale := fromI8(in.byteAt(in.index.Shr(4).Plus(192))).Mul(in.half(208))
	return float(code.Plus(-32)).Mul(scale)
}

// bare codes are numbers already, so a block is one of them.
func bare(from, to func(op.Expr) op.Expr) codec {
	return codec{
		decode: func(_ reader, code op.Expr) op.Expr { return from(code) },
		encode: func(_ writer, x op.Expr) op.Expr { return to(x) },
		group:  1,
	}
}

// microscaled follows the OCP Microscaling specification 1.0: the scale is the
// power of two that gives the largest weight the elements' highest exponent.
func microscaled(from, to func(op.Expr) op.Expr, largest float64) codec {
	return codec{
		decode: func(in reader, code op.Expr) op.Expr { return from(code).Mul(fromE8M0(in.byte(0))) },
		encode: func(out writer, x op.Expr) op.Expr {
			top := low(x.Abs().ReduceMax().Bitcast(dtype.I32).Shr(fractionBits), 8)
			exponent := top.Is(notFinite).Select(top, top.Plus(-math.Logb(largest)).Max(top.Const(0)))
			out.byte(0, exponent)
			return to(x.Div(fromE8M0(exponent)))
		},
		group: 32,
	}
}

func decodeNVFP4(in reader, code op.Expr) op.Expr {
	return fromE2M1(code).Mul(fromE4M3(in.byteAt(in.index.Shr(4))))
}

func encodeNVFP4(out writer, x op.Expr) op.Expr {
	scale := toE4M3(x.Abs().ReduceMax().Div(x.Const(largestE2M1)))
	out.byte(0, scale)
	return toE2M1(x.Mul(inverse(fromE4M3(scale))))
}
