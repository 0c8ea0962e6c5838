package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

// widen reads each row from end to end, and deals it out to the panels.
func (t target) widen(e element) {
	function("widen"+e.name+t.name, "func(dst Panels, src Matrix, rows, cols int)", func() {
		const rowsAhead = 4
		dstRow, srcRow, next, ahead := copyOf(arg("dst.At")), copyOf(arg("src.At")), copyOf(arg("dst.Next")), copyOf(arg("src.Row"))
		repeat(copyOf(arg("rows")), 1, func() {
			dst, src := copyOf(dstRow), copyOf(srcRow)
			repeat(copyOf(arg("cols")), t.panel*t.lanes(e), func() {
				for j := range t.panel {
					if j*t.span(e)%cacheLine == 0 {
						PREFETCHT0(indexed(src, ahead, rowsAhead).Offset(j * t.span(e)))
					}
					e.load(at(src, j*t.span(e)), t.vector(j))
					VMOVUPS(t.vector(j), at(dst, j*t.bytes))
				}
				ADDQ(U32(t.panel*t.span(e)), src)
				ADDQ(next, dst)
			})
			ADDQ(arg("dst.Row"), dstRow)
			ADDQ(ahead, srcRow)
		})
	})
}

// transpose turns squares of one AVX2 vector a side. Where src has fewer columns, it repeats the last.
func transpose(e element) {
	function("transpose"+e.name, "func(dst Panels, src Matrix, rows, cols int)", func() {
		side := avx2.lanes(e)
		columns := clampedLines(arg("src.At"), arg("src.Col"), arg("cols"), side)
		dst, stride, i := copyOf(arg("dst.At")), copyOf(arg("dst.Row")), zeroed()
		repeat(copyOf(arg("rows")), side, func() {
			f := file{target: avx2}
			square, spare := f.many(side), f.many(side)
			for j, column := range columns {
				e.load(indexed(column, i, e.size), square[j])
			}
			for _, row := range turn(square, spare) {
				VMOVUPS(row, at(dst, 0))
				ADDQ(stride, dst)
			}
			ADDQ(U8(side), i)
		})
	})
}

// turn transposes 8 vectors of 32-bit lanes, or 4 of 64-bit lanes, and returns the registers that then hold them.
func turn(square, spare []vector) []vector {
	side, half := len(square), len(square)/2
	// A round weaves each vector with the one that lies some distance after it.
	round := func(distance int, low, high func(...Op), place func(i int) (int, int)) {
		for i := range side {
			if i&distance == 0 {
				first, second := place(i)
				low(square[i+distance], square[i], spare[first])
				high(square[i+distance], square[i], spare[second])
			}
		}
		square, spare = spare, square
	}
	neighbours := func(i int) (int, int) { return i, i + 1 }
	if side == 8 {
		round(1, VUNPCKLPS, VUNPCKHPS, neighbours)
		round(2, VUNPCKLPD, VUNPCKHPD, func(i int) (int, int) { return neighbours(i + i&1) })
	} else {
		round(1, VUNPCKLPD, VUNPCKHPD, neighbours)
	}
	halves := func(choice uint8) func(...Op) {
		return func(ops ...Op) { VPERM2F128(U8(choice), ops[0], ops[1], ops[2]) }
	}
	round(half, halves(0x20), halves(0x31), func(i int) (int, int) { return i, i + half })
	return square
}

// narrow emits the loop of a kernel that rounds f32 to 16 bits. round leaves eight results in the low half of its vector.
func narrow(x vector, round func()) {
	dst, src := copyOf(arg("dst")), copyOf(arg("src"))
	repeat(copyOf(arg("n")), 8, func() {
		VMOVUPS(at(src, 0), x)
		round()
		VMOVUPS(x.AsX(), at(dst, 0))
		ADDQ(U8(32), src)
		ADDQ(U8(16), dst)
	})
}

func narrowF16() {
	function("narrowF16", "func(dst, src Ptr, n int)", func() {
		const nearestEven = 0
		x := avx2.vector(0)
		narrow(x, func() { VCVTPS2PH(U8(nearestEven), x, x.AsX()) })
	})
}

func narrowBF16() {
	function("narrowBF16", "func(dst, src Ptr, n int)", func() {
		f := file{target: avx2}
		x, isNaN, odd, one, almostHalf := f.one(), f.one(), f.one(), f.one(), f.one()
		splat(1, one)
		splat(0x7fff, almostHalf)
		narrow(x, func() {
			VCMPPS(U8(unordered), x, x, isNaN)
			VPSRLD(U8(16), x, odd)
			VPAND(one, odd, odd)
			VPADDD(almostHalf, x, x)
			VPADDD(odd, x, x)
			VPSRLD(U8(16), x, x)
			VBLENDVPS(isNaN, almostHalf, x, x)
			VEXTRACTI128(U8(1), x, odd.AsX())
			VPACKUSDW(odd.AsX(), x.AsX(), x.AsX())
		})
	})
}

func narrowI16() {
	function("narrowI16", "func(dst, src Ptr, n int)", func() {
		x, upper := avx2.vector(0), avx2.vector(1).AsX()
		narrow(x, func() {
			VEXTRACTI128(U8(1), x, upper)
			VPACKSSDW(upper, x.AsX(), x.AsX())
		})
	})
}

// weave takes 16 bits from each lane of two rows, starting at the given bit.
func weave(name string, lowest int) {
	function("weave"+name, "func(dst, src Matrix, pairs, cols int)", func() {
		even, odd := avx2.vector(0), avx2.vector(1)
		dst, evens := copyOf(arg("dst.At")), copyOf(arg("src.At"))
		repeat(copyOf(arg("pairs")), 1, func() {
			odds, j := lines(evens, arg("src.Row"), 2)[1], zeroed()
			repeat(copyOf(arg("cols")), avx2.lanes(f32), func() {
				VMOVUPS(indexed(evens, j, 1), even)
				VMOVUPS(indexed(odds, j, 1), odd)
				if lowest == 0 {
					VPSLLD(U8(16), odd, odd)
				} else {
					VPSRLD(U8(lowest), even, even)
				}
				VPBLENDW(U8(0b10101010), odd, even, even)
				VMOVUPS(even, indexed(dst, j, 1))
				ADDQ(U8(avx2.bytes), j)
			})
			ADDQ(arg("dst.Row"), dst)
			ADDQ(arg("src.Row"), odds)
			MOVQ(odds, evens)
		})
	})
}

// Predicates of VCMPPS.
const (
	unordered  = 3
	notAtMost  = 6
	notAtLeast = 9
)
