package main

import (
	"math"
	"slices"

	"github.com/mmcloughlin/avo/operand"
)

// functions defines those that are too common to be composed of other instructions.
func (g *generator) functions(t dtype) {
	g.define(operation{kind: "polynomial", dtype: t}, func() { g.polynomial(t) })
	function := func(code string, body func()) { g.define(operation{kind: "compute", code: code, dtype: t}, body) }
	function("Exp", func() { g.exp(t, baseE) })
	function("Exp2", func() { g.exp(t, baseTwo) })
	function("Erfc", func() { g.erfc(t) })
	function("Log", func() { g.logarithm(t, math.Ln2, 1) })
	function("Log2", func() { g.logarithm(t, 1, math.Log2E) })
	function("Log10", func() { g.logarithm(t, math.Ln2/math.Ln10, math.Log10E) })
}

func (g *generator) float(t dtype, value float64) operand.Op {
	return g.constant(t, sized(t, uint64(math.Float32bits(float32(value))), math.Float64bits(value)))
}

func fractionBits(t dtype) int { return sized(t, 23, 52) }
func bias(t dtype) float64     { return sized(t, 127.0, 1023) }

// rounder is a number whose ulp is 1. Adding it to a small one leaves that as an integer in the low bits.
func rounder(t dtype) float64 { return math.Ldexp(1.5, fractionBits(t)) }

// spare returns the vectors of one of the frame's spare blocks.
func (g *generator) spare(block int) []operand.Op {
	m := operand.Mem{Base: g.GP64(), Disp: block * g.blockBytes()}
	g.LEAQ(field(frame, "frame_spare"), m.Base)
	return g.vectors(m)
}

// horner returns c[0] + c[1]x + ... for each x. Taking them together hides the latency.
func (g *generator) horner(t dtype, xs []operand.Op, c []float64) []operand.Op {
	sums := make([]operand.Op, len(xs))
	for i := range sums {
		sums[i] = g.do(g.VMOVUPS, g.float(t, c[len(c)-1]))
	}
	for _, coefficient := range slices.Backward(c[:len(c)-1]) {
		for i, x := range xs {
			g.scaleAndAdd(t, sums[i], x, g.float(t, coefficient))
		}
	}
	return sums
}

func (g *generator) polynomial(t dtype) {
	coefficient, left := g.operand("a"), g.GP64()
	sums := make([]operand.Op, len(g.x))
	for i := range sums {
		sums[i] = g.held(coefficient)
	}
	g.MOVQ(immediate(), left)
	g.DECQ(left)
	g.label("horner")
	g.ADDQ(operand.U8(lineBytes), coefficient.Base)
	var term operand.Op = coefficient
	if g.is512() {
		term = g.held(term)
	}
	for i, x := range g.x {
		g.scaleAndAdd(t, sums[i], x, term)
	}
	g.DECQ(left)
	g.JNE(operand.LabelRef("horner"))
	g.move(sums, g.x)
}

// A base is that of an exponential, given as the power of it that is two.
type base float64

const baseE, baseTwo base = math.Ln2, 1

// exp sets x to b^x, as 2^n * b^r with b^|r| <= √2.
//
// The result for a very negative x comes from a zero factor or a mask,
// which spares -inf the slow path that underflow takes on some chips.
func (g *generator) exp(t dtype, b base) {
	step := float64(b)
	stepHigh := sized(t, float64(float32(step)), step)
	ln2Low := sized(t, math.Ln2-float64(float32(math.Ln2)), 2.3190468138462996e-17)
	series := expSeries(t)
	for k := range series {
		series[k] *= math.Pow(math.Ln2/step, float64(k))
	}
	// This leaves n + 2*bias in the low bits.
	biased := rounder(t) + 2*bias(t)
	// As many vectors go together as the registers allow.
	for xs := range slices.Chunk(g.x, g.vectorBytes/8) {
		lowest, highest := g.held(g.float(t, -2*bias(t)*step)), g.held(g.float(t, (bias(t)+2)*step))
		for _, x := range xs {
			sized(t, g.VMAXPS, g.VMAXPD)(x, lowest, x) // in this order a NaN survives
			sized(t, g.VMINPS, g.VMINPD)(x, highest, x)
		}
		exponents := make([]operand.Op, len(xs))
		for i, x := range xs {
			exponents[i] = g.do(g.VMOVUPS, g.float(t, biased))
			g.addProduct(t, exponents[i], x, g.float(t, 1/step))
		}
		for i, x := range xs {
			n := g.apply(g.sub, t, exponents[i], g.float(t, biased))
			g.addProduct(t, x, n, g.float(t, -stepHigh))
			if b == baseE {
				g.addProduct(t, x, n, g.float(t, -ln2Low))
			}
			if g.is512() {
				exponents[i] = n
			}
		}
		for i, sum := range g.horner(t, xs, series) {
			g.scale(t, xs[i], sum, exponents[i])
		}
	}
}

// scale sets dst to x * 2^n. AVX-512 takes n as a float, and AVX2 as low bits that hold n + 2*bias.
func (g *generator) scale(t dtype, dst, x, n operand.Op) {
	if g.is512() {
		live := g.K()
		sized(t, g.VCMPPS, g.VCMPPD)(operand.U8(notLessOrEqual), g.float(t, -1.5*bias(t)), n, live)
		sized(t, g.VSCALEFPS_Z, g.VSCALEFPD_Z)(n, x, live, dst)
		return
	}
	// Two factors make overflow and subnormals come out right.
	shiftLeft := sized(t, g.VPSLLD, g.VPSLLQ)
	sized(t, g.VPSRLD, g.VPSRLQ)(operand.U8(1), n, dst)
	sized(t, g.VPSUBD, g.VPSUBQ)(dst, n, n)
	shiftLeft(operand.U8(fractionBits(t)), dst, dst)
	shiftLeft(operand.U8(fractionBits(t)), n, n)
	g.mul(t, dst, dst, x)
	g.mul(t, dst, dst, n)
}

// expSeries returns a polynomial for e^r, lowest power first: a minimax one for f32, and Taylor's for f64.
func expSeries(t dtype) []float64 {
	if t == f32 {
		return []float64{1, 1, 0.49999994, 0.16666521, 0.041668262, 0.008368672, 0.0013820967}
	}
	series := []float64{1}
	for k := 1; k <= 13; k++ {
		series = append(series, series[k-1]/float64(k))
	}
	return series
}

// erfc finds that of a = |x| as e^-a² * s * p(s) with s = 1/(a+pole), in which p is nearly straight.
func (g *generator) erfc(t dtype) {
	pole, reach := sized(t, 2.0, 3.75), sized(t, 10.5, 26)
	middle, radius := (1/pole+1/(pole+reach))/2, (1/pole-1/(pole+reach))/2
	p := fit(sized(t, 10, 23), func(u float64) float64 {
		a := 1/(middle+u*radius) - pole
		return math.Erfc(a) * math.Exp(a*a) * (1 + math.FMA(a, a, -float64(a*a))) * (a + pole)
	})
	arguments, factors := g.spare(0), g.spare(1)
	g.move(g.x, arguments)
	magnitude := func(i int) operand.Op {
		a := g.do(g.VANDPS, arguments[i], g.held(g.constant(t, t.signBit()-1)))
		// At this limit the result is zero, and nothing overflows.
		return g.do(sized(t, g.VMINPS, g.VMINPD), a, g.held(g.float(t, 30)))
	}
	for i, x := range g.x {
		sized(t, g.VDIVPS, g.VDIVPD)(g.apply(g.add, t, magnitude(i), g.float(t, pole)), g.held(g.float(t, 1)), x)
		g.VMOVUPS(x, factors[i])
		g.scaleAndAdd(t, x, g.held(g.float(t, 1/radius)), g.float(t, -middle/radius))
	}
	for i, sum := range g.horner(t, g.x, p) {
		g.mul(t, g.x[i], sum, factors[i])
	}
	g.forgetConstants()
	for i, x := range g.x {
		a := magnitude(i)
		exponent := g.apply(g.mul, t, a, g.do(g.VXORPS, g.constant(t, t.signBit()), a))
		g.scaleAndAdd(t, a, a, exponent) // what the square lost
		sized(t, g.VFNMADD213PS, g.VFNMADD213PD)(x, x, a)
		g.VMOVUPS(a, factors[i])
		g.VMOVUPS(exponent, x)
	}
	g.forgetConstants()
	g.exp(t, baseE)
	for i, x := range g.x {
		g.mul(t, x, x, factors[i])
		negative := g.apply(g.comparison(less), t, g.held(arguments[i]), g.float(t, 0))
		g.blend(negative, negative, g.apply(g.sub, t, g.held(g.float(t, 2)), x), x)
		g.VMOVUPS(negative, x)
	}
}

// fit returns the polynomial of n terms that meets f at the Chebyshev points
// of [-1, 1]. Its error is within a small factor of the best polynomial's.
func fit(n int, f func(float64) float64) []float64 {
	// cosine(m) is that of m steps of π/2n, reduced first so that it keeps its digits.
	cosine := func(m int) float64 {
		m %= 4 * n
		return math.Sin(float64(n-min(m, 4*n-m)) * math.Pi / float64(2*n))
	}
	powers := make([]float64, n)
	// These are the Chebyshev polynomials k-1 and k. Number -1 is the same as number 1.
	previous, current := make([]float64, n+1), make([]float64, n+1)
	previous[1], current[0] = 1, 1
	for k := range n {
		weight := 0.0
		for j := range n {
			weight += f(cosine(2*j+1)) * cosine(k*(2*j+1))
		}
		weight *= float64(min(k+1, 2)) / float64(n)
		previous[0] = -previous[0]
		for i := range powers {
			powers[i] += weight * current[i]
			previous[i+1] = 2*current[i] - previous[i+1]
		}
		previous, current = current, previous
	}
	return powers
}

// logarithm takes that of 2 and of e in the wanted base. With x = (1+f) * 2^n,
// log(1+f) is 2*atanh(s) for s = f/(2+f), and 2s is f - s*f.
func (g *generator) logarithm(t dtype, ofTwo, ofE float64) {
	series := make([]float64, sized(t, 5, 11))
	for k := range series {
		series[k] = 2 / float64(2*k+3)
	}
	fractions, exponents, ratios := g.spare(0), g.spare(1), g.spare(2)
	for i, x := range g.x {
		g.VMOVUPS(g.nearOne(t, x), exponents[i])
		f := g.apply(g.sub, t, x, g.float(t, 1))
		sized(t, g.VDIVPS, g.VDIVPD)(g.apply(g.add, t, f, g.float(t, 2)), f, x)
		g.VMOVUPS(f, fractions[i])
		g.VMOVUPS(x, ratios[i])
		g.mul(t, x, x, x)
	}
	for i, sum := range g.horner(t, g.x, series) {
		sized(t, g.VFMSUB213PS, g.VFMSUB213PD)(fractions[i], sum, g.x[i])
	}
	for i, x := range g.x {
		g.scaleAndAdd(t, x, g.held(ratios[i]), fractions[i])
		if ofE != 1 {
			g.mul(t, x, x, g.float(t, ofE))
		}
		g.addProduct(t, x, g.held(g.float(t, ofTwo)), exponents[i])
	}
}

// nearOne divides x by the power of two that leaves it between 3/4 and 3/2, and returns the
// exponent. Where x is not positive and finite, its logarithm comes from one of the two.
func (g *generator) nearOne(t dtype, x operand.Op) operand.Op {
	if g.is512() {
		const threeQuartersOrNaN = operand.U8(0b11_11)
		exponent := sized(t, g.VGETEXPPS, g.VGETEXPPD)
		whole := g.do(exponent, x)
		sized(t, g.VGETMANTPS, g.VGETMANTPD)(threeQuartersOrNaN, x, x)
		return g.apply(g.sub, t, whole, g.do(exponent, x))
	}
	bits, integer := fractionBits(t), sized(t, u32, u64)
	compare := func(p predicate, limit float64) operand.Op { return g.apply(g.comparison(p), t, x, g.float(t, limit)) }
	edges := g.or(compare(less, 0), g.do(g.VANDPS, compare(notLess, math.Inf(1)), x))
	g.VORPS(g.do(g.VANDPS, g.float(t, math.Inf(-1)), compare(equal, 0)), edges, edges)

	subnormal := compare(less, math.Ldexp(1, 1-int(bias(t))))
	g.blend(x, subnormal, g.apply(g.mul, t, x, g.float(t, math.Ldexp(1, bits))), x)
	// Half a unit carries into the exponent just where the fraction reaches 3/2.
	g.add(integer, x, x, g.constant(t, 1<<(bits-1)))
	n := g.do(g.VORPS, g.float(t, rounder(t)), g.do(sized(t, g.VPSRLD, g.VPSRLQ), operand.U8(bits), x))
	g.add(integer, x, g.do(g.VANDPS, g.constant(t, 1<<bits-1), x), g.float(t, 0.75))
	g.sub(t, n, n, g.float(t, rounder(t)+bias(t)))
	g.sub(t, n, n, g.do(g.VANDPS, g.float(t, float64(bits)), subnormal))
	return g.apply(g.add, t, n, edges)
}
