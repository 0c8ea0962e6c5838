package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// Go's assembler lacks AMX, so its instructions are encoded here. They share an opcode map,
// and these are the values of the VEX prefix's last field that tell them apart.
const (
	noPrefix = iota
	prefix66
	prefixF3
	prefixF2
)

// matrixSide is the rows of a matrix register, and the words in each.
const matrixSide = 16

// vex emits an AMX instruction. One that reads memory finds its address in AX, and its stride in CX.
func vex(prefix, third uint32, rest ...uint32) {
	encoded([]Op{reg.RAX, reg.RCX}, append([]uint32{0xc4, 0xe2, ^third&15<<3 | prefix}, rest...)...)
}

// moveMatrix emits tileloadd (F2), tileloaddt1 (66) or tilestored (F3).
func moveMatrix(prefix, register uint32, address Mem, stride Op) {
	LEAQ(address, reg.RAX)
	MOVQ(stride, reg.RCX)
	vex(prefix, 0, 0x4b, register<<3|0b100, 0b00_001_000)
}

func tilezero(register uint32) { vex(prefixF2, 0, 0x49, 0b11<<6|register<<3) }

func tdpbf16ps(sum, a, b uint32) { vex(prefixF3, b, 0x5c, 0b11<<6|sum<<3|a) }

// configureMatrices gives all eight registers their full size.
func configureMatrices() {
	const palette, rowBytes, rows = 1, 4 * matrixSide * 0x00010001, matrixSide * 0x01010101
	LEAQ(table("matrixConfig", palette, 0, 0, 0, rowBytes, rowBytes, rowBytes, rowBytes, 0, 0, 0, 0, rows, rows, 0, 0), reg.RAX)
	vex(noPrefix, 0, 0x49, 0)
}

func tilerelease() { vex(noPrefix, 0, 0x49, 0b11<<6) }

// multiplyAMX holds two by two matrices of sums in registers 0 to 3, a's two in 4 and 5, and b's in 6 and 7.
func multiplyAMX() {
	function("multiplyBF16AMX", "func(c, addend, a Matrix, b Panels, rows, depth, cols int, ahead Stream)", func() {
		XORQ(reg.RAX, reg.RAX)
		XORQ(reg.RCX, reg.RCX)
		configureMatrices()
		const squareBytes = 2 * 4 * matrixSide
		repeat(arg("cols"), 2*matrixSide, func() {
			amxSquare()
			ADDQ(U32(squareBytes), arg("c.At"))
			ADDQ(U32(squareBytes), arg("addend.At"))
			// A panel is two squares wide, so steps within one and steps to the next take turns.
			ADDQ(U32(squareBytes), arg("b.At"))
			SUBQ(U8(2*matrixSide), arg("cols"))
			when(JLE, func() {
				amxSquare()
				ADDQ(U32(squareBytes), arg("c.At"))
				ADDQ(U32(squareBytes), arg("addend.At"))
				SUBQ(U32(squareBytes), arg("b.At"))
				advance(arg("b.At"), arg("b.Next"), 1)
			})
		})
		tilerelease()
	})
}

func amxSquare() {
	// halves returns the first row of a matrix, and the one that a second register starts at.
	halves := func(matrix string) []reg.GPVirtual {
		step := copyOf(arg(matrix + ".Row"))
		IMUL3Q(U32(matrixSide), step, step)
		return lines(arg(matrix+".At"), step, 2)
	}
	moveSums := func(prefix uint32, matrix string) {
		rows := halves(matrix)
		for sum := range uint32(4) {
			moveMatrix(prefix, sum, at(rows[sum/2], int(sum%2)*4*matrixSide), arg(matrix+".Row"))
		}
	}
	for sum := range uint32(4) {
		tilezero(sum)
	}
	CMPQ(arg("addend.Col"), U8(0))
	when(JE, func() { moveSums(prefixF2, "addend") })

	// Each square prefetches its share of the rows ahead.
	const share = 4
	as, b, ahead := halves("a"), copyOf(arg("b.At")), copyOf(arg("ahead.At"))
	repeat(copyOf(arg("depth")), matrixSide, func() {
		for sum := range uint32(4) {
			row, col := sum/2, sum%2
			if col == 0 {
				moveMatrix(prefixF2, 4+row, at(as[row], 0), arg("a.Row"))
				ADDQ(U8(4*matrixSide), as[row])
			}
			if row == 0 {
				// The hint leaves the first cache to a, which every square reads.
				moveMatrix(prefix66, 6+col, at(b, int(col)*4*matrixSide), arg("b.Row"))
			}
			tdpbf16ps(sum, 4+row, 6+col)
		}
		ADDQ(U32(matrixSide*avx512.panel*avx512.bytes), b)
		for _, line := range lines(ahead, arg("ahead.Row"), share) {
			PREFETCHT1(at(line, 0))
		}
		ADDQ(arg("ahead.Step"), ahead)
	})
	advance(arg("ahead.At"), arg("ahead.Row"), share)
	moveSums(prefixF3, "c")
}
