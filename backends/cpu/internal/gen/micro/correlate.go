package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

// correlate holds a vector from each of eight rows of sums, which is enough to hide the latency of adding to them.
func (t target) correlate() {
	function("correlate"+t.name, "func(sums, x Matrix, rows, cols int, taps []Tap, bias float32)", func() {
		const height = 8
		repeat(arg("rows"), height, func() {
			xs, column := lines(arg("x.At"), arg("x.Row"), height), zeroed()
			repeat(copyOf(arg("cols")), t.lanes(f32), func() {
				f := file{target: t}
				sums, weight := f.many(height), f.one()
				for _, sum := range sums {
					VBROADCASTSS(arg("bias"), sum)
				}
				tap, count, offset := Load(Param("taps").Base(), GP64()), Load(Param("taps").Len(), GP64()), GP64()
				repeat(count, 1, func() {
					MOVLQSX(at(tap, 0), offset)
					ADDQ(column, offset)
					VBROADCASTSS(at(tap, 4), weight)
					for i, sum := range sums {
						VFMADD231PS(indexed(xs[i], offset, 1), weight, sum)
					}
					ADDQ(U8(8), tap)
				})
				dst := copyOf(arg("sums.At"))
				for _, sum := range sums {
					VMOVUPS(sum, indexed(dst, column, 1))
					ADDQ(arg("sums.Row"), dst)
				}
				ADDQ(U8(t.bytes), column)
			})
			advance(arg("x.At"), arg("x.Row"), height)
			advance(arg("sums.At"), arg("sums.Row"), height)
		})
	})
}
