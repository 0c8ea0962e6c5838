// Package lanes compiles vector expressions into programs for a small machine, and runs them.
//
// The machine has one accumulator, which holds a block: [Width] lanes of 32 bits, or half
// as many of 64. An instruction combines the accumulator with operands in memory.
// On x86 the accumulator is eight vector registers, and an instruction is
// a few lines of generated assembly that end by jumping to the next one's. A chain of
// operations thus stays in registers from its load to its store, with no code
// generated at run time, and the processor overlaps its arithmetic with memory.
//
// Every operation has a twin in Go, which defines it. The twin runs on other
// architectures, and wherever an operation is too rare to have assembly.
//
// A program is a loop over rows around a loop over blocks. Its loads read whole
// blocks, up to [Overread] bytes past a row's end; its stores stop at the end.
package lanes

//go:generate go run -C ../gen ./lanes ../lanes

import (
	"github.com/tenon/tenon/backends/cpu/internal/isa"
	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
)

const (
	// MaxWidth is a multiple of every level's [Width].
	MaxWidth = 128
	// Overread is the readable memory that must follow any operand.
	Overread = 16 * MaxWidth
)

// Width returns the elements that one turn of a program's inner loop covers.
// It takes two blocks to hold that many of 64 bits.
func Width(level isa.Level) int {
	if level == isa.AVX512 {
		return MaxWidth
	}
	return MaxWidth / 2
}

// An operation is what an instruction does.
type operation struct {
	kind kind
	// code is the arithmetic, for the kinds that come in several.
	code op.Code
	// dtype is the type of the lanes, or for a load or store, of memory. to is a cast's result.
	dtype, to dtype.DType
	// scalars has bit 0 set if operand a is one element for all lanes, and bit 1 likewise for b.
	scalars uint8
	// swap is 1 or 2 if operand a or b changes places with the accumulator.
	swap uint8
}

// A kind is a family of operations. Below, x is the accumulator, a and b are
// the operands, and imm is a number in the instruction. A mask's lanes are all ones or zero.
type kind uint8

// Arithmetic.
const (
	compute      kind = iota + 1 // x = code(x, a, b), with masks for bools
	computeWhere                 // x = code(a, b) in the lanes of the mask x, and 0 in the others
	square                       // x = x*x
	mulAdd                       // x = x*a + b, rounded once
	polynomial                   // x = the polynomial in x whose imm coefficients are at a, highest first, a line each
	pad                          // x = the scalar a in lanes past the row's end; x starts at element imm

	widenLow  // x = the first half of x, from f32 to f64
	widenHigh // x = its second half
	narrow    // x = x and then a, from f64 to f32
	evens     // x = the even lanes of x, and then those of a
	odds      // x = the odd lanes
	zipLow    // x = the first halves of x and a, alternating
	zipHigh   // x = their second halves
)

// Memory.
const (
	load     kind = iota + zipHigh + 1 // x = a; narrow integers extend with zeros, and narrow floats become f32
	store                              // a = x up to the row's end, the inverse of load; if imm is 1, past the cache
	spill                              // a = x, whole
	prefetch                           // starts to fetch the imm bytes at a
	gather                             // x = the lanes that lie x bytes after a, or before if x is negative
	scatter                            // stores the low bytes of b at the addresses a, in the lanes of the mask x
)

// Reductions along a row. Their state is a line of memory, whose lanes are partial results.
const (
	seed   kind = iota + scatter + 1 // fills the state a with the scalar b
	fold                             // combines the lanes of x into the state a
	finish                           // b = the one element that the state a combines to
	best                             // the states a and a+1 become x's extreme and its place b+imm+lane, if that wins
	lead                             // the same in each lane: the blocks at a and a+imm become x and b, where x wins
	prefix                           // x = its running result, from the scalar a, which is updated
)

// Control.
const (
	nextBlock  kind = iota + prefix + 1 // adds the steps at a to the cursors, and goes back imm bytes while the row lasts
	nextRow                             // adds the steps at a to the row's starts, and goes back imm bytes while rows last
	halt                                // returns from the program
	leave                               // returns to Go, which runs the twin
	leaveIfAny                          // does so unless x is zero

	memory // is no instruction, but a builder's name for an operand
)

// lineBytes is the size of a cache line, which is also that of the widest vector.
const lineBytes = 64
