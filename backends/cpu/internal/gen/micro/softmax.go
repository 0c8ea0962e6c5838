package main

import (
	"math"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// strip is the columns that the column kernels take at a time.
const strip = 16

// eachStrip emits a walk down each strip of the matrix x. The callbacks get the
// offset of a vector within the strip, and its number there.
func (t target) eachStrip(before, after func(column reg.Register, v int), each func(x Mem, v int)) {
	column := zeroed()
	vectors := strip * 4 / t.bytes
	repeat(copyOf(arg("cols")), strip, func() {
		for v := range vectors {
			before(column, v)
		}
		row, stride := copyOf(arg("x.At")), copyOf(arg("x.Row"))
		ADDQ(column, row)
		repeat(copyOf(arg("rows")), 1, func() {
			for v := range vectors {
				each(at(row, v*t.bytes), v)
			}
			ADDQ(stride, row)
		})
		for v := range vectors {
			after(column, v)
		}
		ADDQ(U8(strip*4), column)
	})
}

// ofColumn returns a vector of an argument that has one element for each column.
func (t target) ofColumn(name string, column reg.Register, v int) Mem {
	return indexed(copyOf(arg(name)), column, 1).Offset(v * t.bytes)
}

func (t target) columnMax() {
	function("columnMax"+t.name, "func(peaks Ptr, x Matrix, rows, cols int)", func() {
		f := file{target: t}
		peaks, x := f.many(2), f.one()
		t.eachStrip(
			func(column reg.Register, v int) { VMOVUPS(t.ofColumn("peaks", column, v), peaks[v]) },
			func(column reg.Register, v int) { VMOVUPS(peaks[v], t.ofColumn("peaks", column, v)) },
			func(src Mem, v int) {
				VMOVUPS(src, x)
				VMAXPS(peaks[v], x, peaks[v]) // Of a NaN and a number, this gives its first operand.
			})
	})
}

func (t target) columnScale() {
	function("columnScale"+t.name, "func(x Matrix, factors Ptr, rows, cols int)", func() {
		f := file{target: t}
		factors, x := f.many(2), f.one()
		t.eachStrip(
			func(column reg.Register, v int) { VMOVUPS(t.ofColumn("factors", column, v), factors[v]) },
			func(reg.Register, int) {},
			func(place Mem, v int) {
				VMULPS(place, factors[v], x)
				VMOVUPS(x, place)
			})
	})
}

// hide needs no more than AVX2, since loading its mask takes longer.
func hide() {
	function("hide", "func(x, keep Matrix, rows, cols int)", func() {
		f := file{target: avx2}
		zero, hidden, v, dropped := f.grid(1, 1)[0][0], f.one(), f.one(), f.one()
		splatFloat(float32(math.Inf(-1)), hidden)
		x, keep := copyOf(arg("x.At")), copyOf(arg("keep.At"))
		repeat(copyOf(arg("rows")), 1, func() {
			j := zeroed()
			repeat(copyOf(arg("cols")), avx2.lanes(f32), func() {
				VPCMPEQD(indexed(keep, j, 1), zero, dropped)
				VMOVUPS(indexed(x, j, 1), v)
				VBLENDVPS(dropped, hidden, v, v)
				VMOVUPS(v, indexed(x, j, 1))
				ADDQ(U8(avx2.bytes), j)
			})
			ADDQ(arg("x.Row"), x)
			ADDQ(arg("keep.Row"), keep)
		})
	})
}

// exp2Series is a minimax fit of (2^r - 1)/r on [-½, ½], from its highest power down.
var exp2Series = []float32{0.00132647273, 0.00967151299, 0.0555073358, 0.240222424, 0.693147004}

// exponential loads constants, and returns a function that emits x = exp((x-peak) * scale).
// That splits the exponent into a whole number, which goes into the float's exponent field, and a fraction.
func exponential(f *file) func(x, peak vector) {
	whole, power := f.one(), f.one()
	scale, floor, rounder, one, series := f.one(), f.one(), f.one(), f.one(), f.many(len(exp2Series))
	VBROADCASTSS(arg("scale"), scale)
	splatFloat(math.Log2E, power)
	VMULPS(power, scale, scale)
	splatFloat(-127, floor)
	splatFloat(0x1.8p23+127, rounder) // Adding it leaves the biased whole number in the low bits.
	splatFloat(1, one)
	for i, coefficient := range exp2Series {
		splatFloat(coefficient, series[i])
	}
	return func(x, peak vector) {
		VSUBPS(peak, x, x)
		VMULPS(scale, x, x)
		VMAXPS(x, floor, x)
		VADDPS(rounder, x, whole)
		VSUBPS(rounder, whole, power)
		VSUBPS(power, x, x)
		VMOVAPS(series[0], power)
		for _, coefficient := range series[1:] {
			VFMADD213PS(coefficient, x, power)
		}
		VFMADD213PS(one, x, power)
		VPSLLD(U8(23), whole, whole)
		VMULPS(whole, power, x)
	}
}

func (t target) columnExp() {
	function("columnExp"+t.name, "func(sums Ptr, x Matrix, peaks Ptr, rows, cols int, scale float32)", func() {
		f := file{target: t}
		sums, peaks, x, exp := f.many(2), f.many(2), f.one(), exponential(&f)
		t.eachStrip(
			func(column reg.Register, v int) {
				VMOVUPS(t.ofColumn("peaks", column, v), peaks[v])
				VXORPS(sums[v], sums[v], sums[v])
			},
			func(column reg.Register, v int) {
				total := t.ofColumn("sums", column, v)
				VADDPS(total, sums[v], sums[v])
				VMOVUPS(sums[v], total)
			},
			func(place Mem, v int) {
				VMOVUPS(place, x)
				exp(x, peaks[v])
				VMOVUPS(x, place)
				VADDPS(x, sums[v], sums[v])
			})
	})
}

func (t target) massAbove() {
	function("massAbove"+t.name, "func(x Ptr, n int, bound, peak, scale float32) (mass float32)", func() {
		f := file{target: t}
		sum, x, above, bound, peak, exp := f.grid(1, 1)[0][0], f.one(), f.one(), f.one(), f.one(), exponential(&f)
		VBROADCASTSS(arg("bound"), bound)
		VBROADCASTSS(arg("peak"), peak)
		src, left := copyOf(arg("x")), copyOf(arg("n"))
		weigh := func() {
			VMOVUPS(at(src, 0), x)
			if t == avx512 {
				VCMPPS(U8(notAtMost), bound, x, reg.K1)
				exp(x, peak)
				VMOVAPS_Z(x, reg.K1, x)
			} else {
				VCMPPS(U8(notAtMost), bound, x, above)
				exp(x, peak)
				VANDPS(above, x, x)
			}
		}
		while(left, t.lanes(f32), t.lanes(f32), func() {
			weigh()
			VADDPS(x, sum, sum)
			ADDQ(U8(t.bytes), src)
		})
		weigh()
		t.mask(left, f32.wide, above).keep(x)
		VADDPS(x, sum, sum)
		result, err := Return("mass").Resolve()
		if err != nil {
			panic(err)
		}
		t.storeTotals(f32, []vector{sum}, result.Addr)
	})
}
