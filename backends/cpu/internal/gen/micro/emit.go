package main

import (
	"fmt"
	"math"
	"strings"

	. "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/ir"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// arg returns the stack slot of an argument or its field, such as "a.Row". Kernels also count in these slots.
func arg(path string) Mem {
	name, field, isField := strings.Cut(path, ".")
	component := Param(name)
	if isField {
		component = component.Field(field)
	}
	basic, err := component.Resolve()
	if err != nil {
		panic(err)
	}
	return basic.Addr
}

// copyOf returns a new register that holds src.
func copyOf(src Op) reg.GPVirtual {
	r := GP64()
	MOVQ(src, r)
	return r
}

// atMost returns a new register that holds the lesser of count and limit.
func atMost(count Op, limit int) reg.GPVirtual {
	r := copyOf(U32(limit))
	CMPQ(r, count)
	CMOVQGT(count, r)
	return r
}

func zeroed() reg.GPVirtual {
	r := GP64()
	XORQ(r, r)
	return r
}

// lines returns registers that hold start, start+stride and so on.
func lines(start, stride Op, n int) []reg.GPVirtual {
	list := make([]reg.GPVirtual, n)
	for i := range list {
		if list[i] = copyOf(start); i > 0 {
			ADDQ(stride, list[i])
		}
		start = list[i]
	}
	return list
}

// clampedLines is lines where only count of them exist. The rest repeat the last.
func clampedLines(start, stride, count Op, n int) []reg.GPVirtual {
	list := []reg.GPVirtual{copyOf(start)}
	for i := 1; i < n; i++ {
		line := copyOf(list[i-1])
		ADDQ(stride, line)
		CMPQ(count, U8(i))
		CMOVQLE(list[i-1], line)
		list = append(list, line)
	}
	return list
}

// advance adds times*step to a stack slot.
func advance(slot Mem, step Op, times int) {
	r := copyOf(step)
	if times > 1 {
		IMUL3Q(U32(times), r, r)
	}
	ADDQ(r, slot)
}

func at(base reg.Register, offset int) Mem { return Mem{Base: base, Disp: offset} }

func indexed(base, index reg.Register, scale int) Mem {
	return Mem{Base: base, Index: index, Scale: uint8(scale)}
}

var labels int

func newLabel(name string) LabelRef {
	labels++
	return LabelRef(fmt.Sprint(name, labels))
}

func place(label LabelRef) { Label(string(label)) }

// repeat emits a loop that takes step from count each time, until none is left. It runs at least once.
func repeat(count Op, step int, body func()) {
	top := newLabel("loop")
	place(top)
	body()
	SUBQ(U32(step), count)
	JG(top)
}

// while emits a loop that takes step from count each time, as long as count is at least least.
func while(count Op, least, step int, body func()) {
	top, done := newLabel("while"), newLabel("done")
	CMPQ(count, U32(least))
	JL(done)
	place(top)
	body()
	SUBQ(U32(step), count)
	CMPQ(count, U32(least))
	JGE(top)
	place(done)
}

// when emits a body that runs if the given jump is not taken.
func when(skip func(Op), body func()) {
	done := newLabel("skip")
	skip(done)
	body()
	place(done)
}

// either emits a body that runs if the given jump is not taken, and another that runs if it is.
func either(skip func(Op), body, otherwise func()) {
	done := newLabel("done")
	when(skip, func() {
		body()
		JMP(done)
	})
	otherwise()
	place(done)
}

// forEachHeight emits a variant of a kernel for each value of its argument rows.
func forEachHeight(most int, variant func(rows int)) {
	for rows := most; rows > 1; rows-- {
		CMPQ(arg("rows"), U32(rows))
		when(JNE, func() {
			variant(rows)
			finish()
		})
	}
	variant(1)
}

// encoded emits an instruction as its bytes. It keeps the given registers alive until then.
func encoded(reads []Op, bytes ...uint32) {
	for _, b := range bytes {
		Instruction(&ir.Instruction{Opcode: "BYTE", Operands: []Op{U8(b)}, Inputs: reads})
	}
}

var tables = map[string]Mem{}

// table returns read-only 32-bit words, which are emitted once.
func table(name string, words ...uint32) Mem {
	if _, ok := tables[name]; !ok {
		tables[name] = GLOBL(name, RODATA|NOPTR)
		for i, word := range words {
			DATA(4*i, U32(word))
		}
	}
	return tables[name]
}

// splat fills a vector with a 32-bit word.
func splat(word uint32, dst Op) { VPBROADCASTD(table(fmt.Sprintf("word%08x", word), word), dst) }

func splatFloat(x float32, dst Op) { splat(math.Float32bits(x), dst) }
