package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

// subnormalBF16 keeps the least of each magnitude less one, in which a zero wraps round to be the greatest.
func subnormalBF16() {
	function("subnormalBF16", "func(x Matrix, rows, cols int) (found bool)", func() {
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
		const below, smallestNormal = 1, 0x80<<1 - 1
		splat(smallestNormal<<16|smallestNormal, v)
		lanes, found := K(), GP8()
		VPCMPUW(U8(below), v, least, lanes)
		KORTESTD(lanes, lanes)
		SETNE(found)
		Store(found, ReturnIndex(0))
	})
}
