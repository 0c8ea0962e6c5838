// Command strided writes the assembly of package strided.
package main

import (
	"fmt"
	"math/bits"

	"github.com/mmcloughlin/avo/attr"
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

type instruction = func(...operand.Op)

func main() {
	transpose(1, build.VPUNPCKLBW, build.VPUNPCKHBW)
	transpose(2, build.VPUNPCKLWD, build.VPUNPCKHWD)
	transpose(4, build.VPUNPCKLDQ, build.VPUNPCKHDQ)
	transpose(8, build.VPUNPCKLQDQ, build.VPUNPCKHQDQ)
	build.Generate()
}

// transpose writes the strip function for elements of one size. Each half of a
// register holds a square of its own, which repeated interleaving transposes.
func transpose(size int, low, high instruction) {
	build.TEXT(fmt.Sprintf("strip%d", size), attr.NOSPLIT, "func(dst uintptr, pitch int, src uintptr, offsets *[32]int, n, ahead int)")
	build.Pragma("noescape")
	param := func(name string) reg.Register { return build.Load(build.Param(name), build.GP64()) }
	dst, pitch, src, offsets, n, ahead := param("dst"), param("pitch"), param("src"), param("offsets"), param("n"), param("ahead")
	build.ADDQ(src, ahead)

	side := 16 / size
	// Sixteen columns of bytes would not fit the registers.
	columns := min(side, 8)
	row := func(i int) operand.Mem {
		offset := build.GP64()
		build.MOVQ(operand.Mem{Base: offsets, Disp: 8 * i}, offset)
		build.PREFETCHT1(operand.Mem{Base: ahead, Index: offset, Scale: 1})
		return operand.Mem{Base: src, Index: offset, Scale: 1}
	}
	load := func(i int) reg.VecVirtual {
		v := build.YMM()
		build.VBROADCASTI128(row(i), v)
		build.VINSERTI128(operand.U8(1), row(i+side), v, v)
		return v
	}
	mix := func(emit instruction, x, y reg.VecVirtual) reg.VecVirtual {
		v := build.YMM()
		emit(y, x, v)
		return v
	}

	build.Label("columns")
	vs := make([]reg.VecVirtual, columns)
	for i := range vs {
		if vs[i] = load(i); columns < side {
			vs[i] = mix(low, vs[i], load(i+columns))
		}
	}
	for range bits.TrailingZeros(uint(columns)) {
		var mixed []reg.VecVirtual
		for i, x := range vs[:columns/2] {
			mixed = append(mixed, mix(low, x, vs[i+columns/2]), mix(high, x, vs[i+columns/2]))
		}
		vs = mixed
	}
	for _, v := range vs {
		build.VMOVDQU(v, operand.Mem{Base: dst})
		build.ADDQ(pitch, dst)
		build.DECQ(n)
		build.JEQ(operand.LabelRef("done"))
	}
	build.ADDQ(operand.U8(columns*size), src)
	build.ADDQ(operand.U8(columns*size), ahead)
	build.JMP(operand.LabelRef("columns"))

	build.Label("done")
	build.VZEROUPPER()
	build.RET()
}
