package main

import (
	"math"
	"slices"

	"github.com/mmcloughlin/avo/operand"
)

const toNearestEven = operand.U8(0)

func (g *generator) conversions() {
	cast := func(from, to dtype, emit func(x operand.Op)) {
		g.unary(operation{kind: "compute", code: "Cast", dtype: from, to: to}, emit)
	}
	cast(i32, f32, func(x operand.Op) { g.VCVTDQ2PS(x, x) })
	cast(f32, i32, func(x operand.Op) {
		// The instruction gives the lowest integer for all that does not fit.
		high := g.apply(g.comparison(notLess), f32, x, g.constant(f32, uint64(math.Float32bits(1<<31))))
		number := g.apply(g.comparison(ordered), f32, x, x)
		g.VANDPS(number, g.do(g.VXORPS, high, g.do(g.VCVTTPS2DQ, x)), x)
	})
	cast(f32, bf16, func(x operand.Op) { g.VMOVUPS(g.toBF16(x), x) })
	cast(f32, f16, func(x operand.Op) {
		g.VCVTPS2PH(toNearestEven, x, g.half(x))
		g.VPMOVZXWD(g.half(x), x)
	})
	cast(f16, f32, func(x operand.Op) {
		g.inOrder(x, g.do(g.VPACKUSDW, x, x))
		g.VCVTPH2PS(g.half(x), x)
	})

	for half, kind := range []string{"widenLow", "widenHigh"} {
		g.define(operation{kind: kind, dtype: f32}, func() {
			g.double(half, func(from int, low, high operand.Op) {
				upper := g.highHalf(g.x[from])
				g.VCVTPS2PD(g.half(g.x[from]), low)
				g.VCVTPS2PD(g.half(upper), high)
			})
		})
	}
	g.define(operation{kind: "narrow", dtype: f64}, func() {
		convert := g.VCVTPD2PSY
		if g.is512() {
			convert = g.VCVTPD2PS
		}
		g.halve(func(dst, x, y operand.Op) {
			low, high := g.vector(), g.vector()
			convert(x, g.half(low))
			convert(y, g.half(high))
			g.join(dst, low, high)
		})
	})
	for _, t := range words {
		g.shuffles(t)
	}
}

func (g *generator) toBF16(x operand.Op) operand.Op {
	odd := g.do(g.VANDPS, g.constant(u32, 1), g.do(g.VPSRLD, operand.U8(16), x))
	rounded := g.do(g.VPADDD, odd, g.do(g.VPADDD, g.constant(u32, 0x7fff), x))
	return g.do(g.VPSRLD, operand.U8(16), g.or(rounded, g.apply(g.comparison(unordered), f32, x, x)))
}

func (g *generator) shuffles(t dtype) {
	for which, kind := range []string{"evens", "odds"} {
		g.define(operation{kind: kind, dtype: t}, func() {
			g.halve(func(dst, x, y operand.Op) {
				choice := sized(t, []operand.U8{0b10_00_10_00, 0b11_01_11_01}, []operand.U8{0b01_00_01_00, 0b11_10_11_10})[which]
				g.inOrder(dst, g.do(g.VSHUFPS, choice, y, g.held(x)))
			})
		})
	}
	for half, kind := range []string{"zipLow", "zipHigh"} {
		g.define(operation{kind: kind, dtype: t}, func() {
			others := g.vectors(g.operand("a"))
			g.double(half, func(from int, low, high operand.Op) {
				x, y := g.spread(g.x[from]), g.spread(others[from])
				sized(t, g.VUNPCKLPS, g.VUNPCKLPD)(y, x, low)
				sized(t, g.VUNPCKHPS, g.VUNPCKHPD)(y, x, high)
			})
		})
	}
}

// halve makes each vector of the accumulator from two: those of x, and then of operand a.
func (g *generator) halve(emit func(dst, x, y operand.Op)) {
	sources := slices.Concat(g.x, g.vectors(g.operand("a")))
	for i, dst := range g.x {
		emit(dst, sources[2*i], sources[2*i+1])
	}
}

// double makes two vectors of the accumulator from each in one of its halves,
// in an order that overwrites none before it is read.
func (g *generator) double(half int, emit func(from int, low, high operand.Op)) {
	n := len(g.x) / 2
	for step := range n {
		i := []int{n - 1 - step, step}[half]
		emit(half*n+i, g.x[2*i], g.x[2*i+1])
	}
}
