package main

import (
	"fmt"

	"github.com/mmcloughlin/avo/attr"
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/ir"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

const lineBytes = 64

// The registers that last from one handler to the next, beside the accumulator.
var (
	next      = reg.RAX // the instruction that is running
	frame     = reg.RDI
	remaining = reg.RCX
)

// A target is an instruction set.
type target struct {
	name        string
	vectorBytes int
	// x is the accumulator.
	x []operand.Op
}

var (
	avx2   = target{"AVX2", 32, []operand.Op{reg.Y0, reg.Y1, reg.Y2, reg.Y3, reg.Y4, reg.Y5, reg.Y6, reg.Y7}}
	avx512 = target{"AVX512", 64, []operand.Op{reg.Z0, reg.Z1, reg.Z2, reg.Z3, reg.Z4, reg.Z5, reg.Z6, reg.Z7}}
)

func (t target) is512() bool { return t.vectorBytes == 64 }

func (t target) blockBytes() int { return len(t.x) * t.vectorBytes }

func (t target) width() int { return t.blockBytes() / 4 }

// A generator writes one target's handlers.
type generator struct {
	*build.Context
	target
	operations []operation
	constants  map[string]operand.Mem
	// loaded has the constants that the handler holds in registers.
	loaded map[uint64]operand.Op
}

// define writes an operation's handler, which goes on to the next instruction when body ends.
func (g *generator) define(o operation, body func()) {
	g.begin(o)
	body()
	g.advance()
}

func (g *generator) begin(o operation) {
	g.operations, g.loaded = append(g.operations, o), map[uint64]operand.Op{}
	g.Function(g.symbol(o))
	g.Attributes(attr.NOSPLIT | attr.NOFRAME)
}

// advance jumps to the next instruction's handler.
func (g *generator) advance() {
	g.LEAQ(field(next, "instruction__size"), next)
	g.dispatch()
}

// dispatch jumps to the handler of the instruction at next. Naming the machine's
// registers as inputs keeps avo from using them, and those that AVX2 lacks, as temporaries.
func (g *generator) dispatch() {
	live := append([]operand.Op{next, frame, remaining, reg.RBP}, g.x...)
	for _, r := range reg.Vector.Registers() {
		if !g.is512() && r.Size() == 32 && r.PhysicalIndex() >= 16 {
			live = append(live, r)
		}
	}
	g.Instruction(&ir.Instruction{Opcode: "JMP", Operands: []operand.Op{g.handlerOf(next)}, Inputs: live, IsTerminal: true})
}

func (g *generator) handlerOf(instruction reg.Register) operand.Op {
	g.MOVQ(field(instruction, "instruction_handler"), reg.RDX)
	return reg.RDX
}

// field returns a field of a Go struct, by its name in go_asm.h.
func field(base reg.Register, name string) operand.Mem {
	return operand.Mem{Base: base, Symbol: operand.Symbol{Name: name}}
}

func immediate() operand.Mem { return field(next, "instruction_imm") }

// operand returns the memory of the instruction's operand "a" or "b".
func (g *generator) operand(name string) operand.Mem {
	address := g.GP64()
	g.MOVQ(field(next, "instruction_"+name+"+operand_cursor"), address)
	g.MOVQ(operand.Mem{Base: frame, Index: address, Scale: 1}, address)
	g.ADDQ(field(next, "instruction_"+name+"+operand_offset"), address)
	return operand.Mem{Base: address}
}

// vectors returns the vectors of the block at m.
func (g *generator) vectors(m operand.Mem) []operand.Op {
	block := make([]operand.Op, len(g.x))
	for i := range block {
		block[i] = m.Offset(i * g.vectorBytes)
	}
	return block
}

func (g *generator) move(from, to []operand.Op) {
	for i := range from {
		g.VMOVUPS(from[i], to[i])
	}
}

// constant returns a vector with the given bits in each lane. For AVX-512 it is a register,
// since there are plenty, and the linker would let a vector in memory straddle two cache lines.
func (g *generator) constant(t dtype, bits uint64) operand.Op {
	if t.size == 4 {
		bits = bits<<32 | bits&(1<<32-1)
	}
	m := g.pattern(fmt.Sprintf("bits%016x", bits), 4, func(int) uint64 { return bits })
	if !g.is512() {
		return m
	}
	if g.loaded[bits] == nil {
		g.loaded[bits] = g.broadcast(u64, m)
	}
	return g.loaded[bits]
}

// label starts a part of a handler that a jump may reach, before any constant was loaded.
func (g *generator) label(name string) {
	g.Label(name)
	g.forgetConstants()
}

// forgetConstants frees their registers.
func (g *generator) forgetConstants() { g.loaded = map[uint64]operand.Op{} }

// pattern returns read-only words.
func (g *generator) pattern(name string, length int, word func(i int) uint64) operand.Mem {
	if _, found := g.constants[name]; !found {
		g.constants[name] = g.StaticGlobal(name)
		g.DataAttributes(attr.RODATA | attr.NOPTR)
		for i := range length {
			g.AppendDatum(operand.U64(word(i)))
		}
	}
	return g.constants[name]
}

func (g *generator) control() {
	g.Function("enter" + g.name)
	g.Attributes(attr.NOSPLIT | attr.NOFRAME)
	g.SignatureExpr("func(f *struct{})")
	g.Load(g.Param("f"), frame)
	g.MOVQ(field(frame, "frame_next"), next)
	g.MOVQ(field(frame, "frame_remaining"), remaining)
	g.move(g.vectors(field(frame, "frame_x")), g.x)
	g.dispatch()

	if !g.is512() {
		g.Function("Fence")
		g.Attributes(attr.NOSPLIT)
		g.SFENCE()
		g.RET()
	}

	g.begin(operation{kind: "halt"})
	g.MOVQ(operand.U32(0), field(frame, "frame_next"))
	g.VZEROUPPER()
	g.RET()

	g.begin(operation{kind: "leave"})
	g.leave()

	g.begin(operation{kind: "leaveIfAny"})
	g.testAny(g.tree(g.x, g.or))
	g.JNE(operand.LabelRef("leave"))
	g.advance()
	g.label("leave")
	g.leave()

	g.define(operation{kind: "nextBlock"}, func() {
		g.SUBQ(operand.U32(g.width()), remaining)
		g.JLE(operand.LabelRef("done"))
		g.stepCursors(false)
		g.label("done")
	})
	g.define(operation{kind: "nextRow"}, func() {
		g.DECQ(field(frame, "frame_rows"))
		g.JEQ(operand.LabelRef("done"))
		g.MOVQ(field(frame, "frame_columns"), remaining)
		g.stepCursors(true)
		g.label("done")
	})
}

func (g *generator) leave() {
	g.move(g.x, g.vectors(field(frame, "frame_x")))
	g.MOVQ(next, field(frame, "frame_next"))
	g.MOVQ(remaining, field(frame, "frame_remaining"))
	g.VZEROUPPER()
	g.RET()
}

// stepCursors adds the steps to the cursors, or to the row's starts to make the cursors, and jumps back.
func (g *generator) stepCursors(fromStarts bool) {
	steps, place, sums := g.operand("a"), g.GP64(), g.YMM()
	g.MOVQ(field(frame, "frame_cursorBytes"), place)
	cursors := field(frame, "frame__size").Idx(place, 1)
	from := cursors
	if fromStarts {
		from.Base = g.GP64()
		g.LEAQ(operand.Mem{Base: frame, Index: place, Scale: 1}, from.Base)
	}
	g.label("four")
	g.SUBQ(operand.U8(32), place)
	g.VMOVDQU(steps.Idx(place, 1), sums)
	g.VPADDQ(from, sums, sums)
	if fromStarts {
		g.VMOVDQU(sums, from)
	}
	g.VMOVDQU(sums, cursors)
	g.JNE(operand.LabelRef("four"))
	g.SUBQ(immediate(), next)
	g.dispatch()
}
