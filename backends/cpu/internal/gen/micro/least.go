package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

// leastBF16 keeps the least of each magnitude less one, in which a zero wraps round to be the greatest.
func leastBF16() {
	function("leastBF16", "func(x Matrix, rows, cols int) (exponent int)", func() {
		t := avx512
		f := file{target: t}
		least, ones, v := f.one(), f.one(), f.one()
		splat(0xffffffff, ones)
		VMOVUPS(ones, least)
		row, rest := copyOf(arg("x.At")), copyOf(arg("cols"))
		DECQ(rest)
		ANDQ(U8(t.lanes(f32)-1), rest)
		INCQ(rest)
		edge := t.mask(rest, 4, nil)
		repeat(copyOf(arg("rows")), 1, func() {
			word := copyOf(row)
			step := func(m mask) {
				m.load(at(word, 0), v)
				VPADDW(v, v, v) // drops the sign
				VPADDW(ones, v, v)
				VPMINUW(v, least, least)
				ADDQ(U8(t.bytes), word)
			}
			while(copyOf(arg("cols")), t.lanes(f32)+1, t.lanes(f32), func() { step(mask{}) })
			step(edge)
			ADDQ(arg("x.Row"), row)
		})
		VEXTRACTI64X4(U8(1), least, v.AsY())
		VPMINUW(v.AsY(), least.AsY(), least.AsY())
		VEXTRACTI128(U8(1), least.AsY(), v.AsX())
		VPMINUW(v.AsX(), least.AsX(), least.AsX())
		VPHMINPOSUW(least.AsX(), least.AsX())
		exponent := GP64()
		VPEXTRW(U8(0), least.AsX(), exponent.As32())
		INCQ(exponent)
		SHRQ(U8(8), exponent)
		Store(exponent, ReturnIndex(0))
	})
}
