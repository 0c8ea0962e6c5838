package main

import (
	"slices"

	"github.com/mmcloughlin/avo/operand"
)

func (g *generator) arithmetic() {
	for _, entry := range []struct {
		code   string
		dtypes []dtype
		swaps  bool
		emit   binary
	}{
		{"Add", wrapping, false, g.add},
		{"Sub", wrapping, true, g.sub},
		{"Mul", wrapping, false, g.mul},
		{"Div", floats, true, pick(g.VDIVPS, g.VDIVPD)},
		{"Max", numbers, false, g.pairwise("Max")},
		{"Min", numbers, false, g.pairwise("Min")},
		{"Eq", wrapping, false, g.comparison(equal)},
		{"Ne", wrapping, false, g.comparison(notEqual)},
		{"Lt", numbers, true, g.comparison(less)},
		{"Le", numbers, true, g.comparison(lessOrEqual)},
		{"And", words, false, pick(g.VANDPS, g.VANDPS)},
		{"Or", words, false, pick(g.VORPS, g.VORPS)},
		{"Xor", words, false, pick(g.VXORPS, g.VXORPS)},
		{"Shl", words, false, pick(g.VPSLLVD, g.VPSLLVQ)},
		{"Shr", integers, false, g.shiftRight},
	} {
		for _, t := range entry.dtypes {
			o := operation{kind: "compute", code: entry.code, dtype: t}
			g.elementwise(o, 1, func(x operand.Op, in []operand.Op) { entry.emit(t, x, x, in[0]) })
			if o.swap = 1; entry.swaps {
				g.elementwise(o, 1, func(x operand.Op, in []operand.Op) { entry.emit(t, x, g.held(in[0]), x) })
			}
		}
	}
	for _, t := range words {
		g.elementwise(operation{kind: "compute", code: "Select", dtype: t}, 2,
			func(x operand.Op, in []operand.Op) { g.blend(x, x, in[0], in[1]) })
	}
	for _, t := range floats {
		g.floatArithmetic(t)
	}
}

func (g *generator) floatArithmetic(t dtype) {
	g.unary(operation{kind: "square", dtype: t}, func(x operand.Op) { g.mul(t, x, x, x) })
	g.unary(operation{kind: "compute", code: "Sqrt", dtype: t}, func(x operand.Op) { sized(t, g.VSQRTPS, g.VSQRTPD)(x, x) })
	for mode, code := range []string{"Round", "Floor", "Ceil", "Trunc"} {
		g.unary(operation{kind: "compute", code: code, dtype: t}, func(x operand.Op) {
			if g.is512() {
				sized(t, g.VRNDSCALEPS, g.VRNDSCALEPD)(operand.U8(mode), x, x)
			} else {
				sized(t, g.VROUNDPS, g.VROUNDPD)(operand.U8(mode), x, x)
			}
		})
	}
	g.elementwise(operation{kind: "mulAdd", dtype: t}, 2,
		func(x operand.Op, in []operand.Op) { g.scaleAndAdd(t, x, g.held(in[0]), in[1]) })
	g.elementwise(operation{kind: "mulAdd", dtype: t, swap: 2}, 2,
		func(x operand.Op, in []operand.Op) { g.addProduct(t, x, g.held(in[0]), in[1]) })
	g.functions(t)
}

func (g *generator) unary(o operation, emit func(x operand.Op)) {
	g.elementwise(o, 0, func(x operand.Op, _ []operand.Op) { emit(x) })
}

// elementwise defines an operation for each mix of blocks and scalars among its operands.
// emit updates one vector of the accumulator.
func (g *generator) elementwise(o operation, operands int, emit func(x operand.Op, in []operand.Op)) {
	for o.scalars = range 1 << operands {
		g.define(o, func() {
			in := make([][]operand.Op, len(g.x))
			for k, name := range []string{"a", "b"}[:operands] {
				m := g.operand(name)
				block := g.vectors(m)
				if o.scalars>>k&1 != 0 {
					block = slices.Repeat([]operand.Op{g.broadcast(o.dtype, m)}, len(g.x))
				}
				for i, v := range block {
					in[i] = append(in[i], v)
				}
			}
			for i, x := range g.x {
				emit(x, in[i])
			}
		})
	}
}

// pick returns the binary that is one instruction for each size of lane.
func pick(narrow, wide instruction) binary {
	return func(t dtype, dst, x, y operand.Op) { sized(t, narrow, wide)(y, x, dst) }
}

func (g *generator) add(t dtype, dst, x, y operand.Op) {
	if t.float {
		sized(t, g.VADDPS, g.VADDPD)(y, x, dst)
	} else {
		sized(t, g.VPADDD, g.VPADDQ)(y, x, dst)
	}
}

func (g *generator) sub(t dtype, dst, x, y operand.Op) {
	if t.float {
		sized(t, g.VSUBPS, g.VSUBPD)(y, x, dst)
	} else {
		sized(t, g.VPSUBD, g.VPSUBQ)(y, x, dst)
	}
}

func (g *generator) mul(t dtype, dst, x, y operand.Op) {
	switch {
	case t.float:
		sized(t, g.VMULPS, g.VMULPD)(y, x, dst)
	case t.size == 4 || g.is512():
		sized(t, g.VPMULLD, g.VPMULLQ)(y, x, dst)
	default:
		const half = operand.U8(32)
		y = g.held(y)
		cross := g.do(g.VPADDQ, g.do(g.VPMULUDQ, g.do(g.VPSRLQ, half, x), y), g.do(g.VPMULUDQ, g.do(g.VPSRLQ, half, y), x))
		g.VPADDQ(g.do(g.VPSLLQ, half, cross), g.do(g.VPMULUDQ, x, y), dst)
	}
}

// scaleAndAdd sets x to x*y + z.
func (g *generator) scaleAndAdd(t dtype, x, y, z operand.Op) {
	sized(t, g.VFMADD213PS, g.VFMADD213PD)(z, y, x)
}

// addProduct sets x to x + y*z.
func (g *generator) addProduct(t dtype, x, y, z operand.Op) {
	sized(t, g.VFMADD231PS, g.VFMADD231PD)(z, y, x)
}

func (g *generator) shiftRight(t dtype, dst, x, y operand.Op) {
	switch {
	case !t.signed:
		sized(t, g.VPSRLVD, g.VPSRLVQ)(y, x, dst)
	case t.size == 4 || g.is512():
		sized(t, g.VPSRAVD, g.VPSRAVQ)(y, x, dst)
	default:
		negative := g.apply(g.comparison(less), t, x, g.zero())
		g.VXORPS(negative, g.do(g.VPSRLVQ, y, g.do(g.VXORPS, negative, x)), dst)
	}
}

// pairwise returns the binary for Add, Mul, Max or Min.
func (g *generator) pairwise(code string) binary {
	switch code {
	case "Add":
		return g.add
	case "Mul":
		return g.mul
	}
	return func(t dtype, dst, x, y operand.Op) {
		if t.float {
			g.floatExtreme(code, t, dst, []operand.Op{x, g.held(y)})
		} else {
			g.integerExtreme(code, t, dst, x, y)
		}
	}
}

// floatExtreme sets dst to the Max or Min of some vectors. The instructions get NaNs and the
// zeros wrong, so those are set apart: a maximum is negative only if every argument is.
func (g *generator) floatExtreme(code string, t dtype, dst operand.Op, vs []operand.Op) {
	if g.is512() {
		// This instruction ranks the zeros, but still passes over a NaN.
		choice := map[string]operand.U8{"Min": 0b01_00, "Max": 0b01_01}[code]
		ranked := g.tree(vs, func(x, y operand.Op) operand.Op { return g.do(sized(t, g.VRANGEPS, g.VRANGEPD), choice, y, x) })
		g.VORPS(g.anyNaN(t, vs), ranked, dst)
		return
	}
	extreme, agree, other, rest := sized(t, g.VMAXPS, g.VMAXPD), g.VANDPS, g.VORPS, t.signBit()-1
	if code == "Min" {
		extreme, agree, other, rest = sized(t, g.VMINPS, g.VMINPD), g.VORPS, g.VANDPS, t.signBit()
	}
	sign := g.tree(vs, func(x, y operand.Op) operand.Op { return g.do(agree, y, x) })
	other(g.constant(t, rest), sign, sign)
	result := g.do(agree, sign, g.tree(vs, func(x, y operand.Op) operand.Op { return g.do(extreme, y, x) }))
	g.VORPS(g.anyNaN(t, vs), result, dst)
}

// anyNaN returns the mask of the lanes in which one of an even number of vectors has a NaN.
func (g *generator) anyNaN(t dtype, vs []operand.Op) operand.Op {
	if !g.is512() || len(vs) == 2 {
		mask := g.apply(g.comparison(unordered), t, vs[0], vs[1])
		if len(vs) > 2 {
			mask = g.or(mask, g.anyNaN(t, vs[2:]))
		}
		return mask
	}
	compare, numbers := sized(t, g.VCMPPS, g.VCMPPD), g.K()
	compare(operand.U8(ordered), vs[0], vs[1], numbers)
	for pair := range slices.Chunk(vs[2:], 2) {
		compare(operand.U8(ordered), pair[0], pair[1], numbers, numbers)
	}
	g.KNOTW(numbers, numbers)
	mask := g.vector()
	sized(t, g.VPMOVM2D, g.VPMOVM2Q)(numbers, mask)
	return mask
}

func (g *generator) integerExtreme(code string, t dtype, dst, x, y operand.Op) {
	switch {
	case t.size == 8 && !g.is512():
		y = g.held(y)
		g.blend(dst, g.apply(g.comparison(beats(code)), t, x, y), x, y)
	case code == "Max" && t.signed:
		sized(t, g.VPMAXSD, g.VPMAXSQ)(y, x, dst)
	case code == "Max":
		sized(t, g.VPMAXUD, g.VPMAXUQ)(y, x, dst)
	case t.signed:
		sized(t, g.VPMINSD, g.VPMINSQ)(y, x, dst)
	default:
		sized(t, g.VPMINUD, g.VPMINUQ)(y, x, dst)
	}
}

// beats returns the comparison by which one integer is a better Max or Min than another.
func beats(code string) predicate {
	if code == "Max" {
		return notLessOrEqual
	}
	return less
}
