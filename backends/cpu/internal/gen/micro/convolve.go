package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

// convolve is multiply, with a table that says where each step of depth finds its operands.
func (t target) convolve() {
	function("convolve"+t.name, "func(sums, weights, bias Matrix, x Ptr, taps []Tap, rows, cols int)", func() {
		forEachHeight(tileRows, func(rows int) {
			// This many sums hide the latency of adding to them.
			const leastSums = 8
			for width := max(t.panel, leastSums/rows); width > 0; width-- {
				while(arg("cols"), (width-1)*t.lanes(f32)+1, width*t.lanes(f32), func() {
					t.convolveTile(rows, width)
					ADDQ(U32(width*t.bytes), arg("sums.At"))
					ADDQ(U32(width*t.bytes), arg("x"))
				})
			}
		})
	})
}

func (t target) convolveTile(rows, width int) {
	f := file{target: t}
	sums, xs, weight := f.grid(rows, width), make([]Op, width), f.one()
	filters, x, source, place := lines(arg("weights.At"), arg("weights.Row"), rows), copyOf(arg("x")), GP64(), GP64()
	tap, count := Load(Param("taps").Base(), GP64()), Load(Param("taps").Len(), GP64())
	while(count, 1, 1, func() {
		MOVLQSX(at(tap, 0), source)
		MOVLQSX(at(tap, 4), place)
		ADDQ(x, source)
		for j := range xs {
			if xs[j] = at(source, j*t.bytes); rows > 1 {
				xs[j] = f.one()
				VMOVUPS(at(source, j*t.bytes), xs[j])
			}
		}
		for i, filter := range filters {
			VBROADCASTSS(indexed(filter, place, 1), weight)
			for j, v := range xs {
				VFMADD231PS(v, weight, sums[i][j])
			}
		}
		ADDQ(U8(8), tap)
	})
	dst, bias := copyOf(arg("sums.At")), copyOf(arg("bias.At"))
	for _, row := range sums {
		VBROADCASTSS(at(bias, 0), weight)
		for j, sum := range row {
			VADDPS(weight, sum, sum)
			VMOVUPS(sum, at(dst, j*t.bytes))
		}
		ADDQ(arg("sums.Row"), dst)
		ADDQ(arg("bias.Row"), bias)
	}
}

func alternate() {
	function("alternate", "func(dst, src Matrix, rows, cols int)", func() {
		v, dst, src := avx2.vector(0), copyOf(arg("dst.At")), copyOf(arg("src.At"))
		repeat(copyOf(arg("rows")), 1, func() {
			offset := zeroed()
			repeat(copyOf(arg("cols")), avx2.lanes(f32), func() {
				VMOVUPS(indexed(src, offset, 2), v)
				VSHUFPS(U8(0b10001000), indexed(src, offset, 2).Offset(avx2.bytes), v, v)
				VPERMPD(U8(0b11011000), v, v)
				VMOVUPS(v, indexed(dst, offset, 1))
				ADDQ(U8(avx2.bytes), offset)
			})
			ADDQ(arg("dst.Row"), dst)
			ADDQ(arg("src.Row"), src)
		})
	})
}
