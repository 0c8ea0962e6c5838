package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// group is the weights that are decoded at a time: a byte for each fills an AVX2 vector.
const group = 32

// A format is a kind of quantized block.
type format struct {
	name          string
	length, bytes int
	// constants returns the operands that most deserve a register.
	constants func(t target) []Mem
	// begin, if set, works out what the block's groups share, and leaves it in notes and codes.
	begin func(d *decoder)
	// decode gives the weights of a group of the block.
	decode func(d *decoder, g int)
}

// A decoder turns the blocks of one row into vectors of f32. Loads bound it as much as arithmetic does.
type decoder struct {
	target
	block Mem
	// notes has room for a block's scales, and codes for a byte for each of its weights.
	notes, codes Mem
	// These vectors are among the first 16, which every instruction reaches.
	scale, offset, x, y, z vector
	// own are vectors that other rows leave alone. Only AVX-512 has them.
	own    []vector
	loaded map[Mem]vector
	// give takes the weights that start at an index of the group.
	give func(index int, weights vector)
}

const decoderBytes = cacheLine + 256

// newDecoders returns a decoder for each row.
func (f format) newDecoders(vectors *file, rows []reg.GPVirtual) []*decoder {
	local := GP64()
	LEAQ(frame().Offset(cacheLine-1), local)
	ANDQ(I8(-cacheLine), local)
	shared := decoder{target: vectors.target, loaded: map[Mem]vector{}}
	for _, v := range []*vector{&shared.scale, &shared.offset, &shared.x, &shared.y, &shared.z} {
		*v = vectors.one()
	}
	if f.constants != nil {
		for _, constant := range f.constants(vectors.target) {
			shared.loaded[constant] = vectors.one()
			VMOVUPS(constant, shared.loaded[constant])
		}
	}
	var list []*decoder
	for i, row := range rows {
		d := shared
		d.block, d.notes, d.codes = at(row, 0), at(local, i*decoderBytes), at(local, i*decoderBytes+cacheLine)
		if d.target == avx512 {
			d.own = vectors.many(2)
		}
		list = append(list, &d)
	}
	return list
}

// constant returns the register that holds an operand, if one does.
func (d *decoder) constant(operand Mem) Op {
	if v, ok := d.loaded[operand]; ok {
		return v
	}
	return operand
}

// eachGroup emits the decoding of one block of each row. The rows take turns, so that their sums overlap in time.
func (f format) eachGroup(decoders []*decoder, before func(g int)) {
	for _, d := range decoders {
		if f.begin != nil {
			f.begin(d)
		}
	}
	for g := range f.length / group {
		before(g)
		for _, d := range decoders {
			f.decode(d, g)
		}
	}
	for _, d := range decoders {
		ADDQ(U32(f.bytes), d.block.Base)
	}
}

// dotBlocks takes four columns at a time. Where there are fewer, it repeats the last.
// It prefetches them in the order of memory, since a block is much less than a cache line.
func (t target) dotBlocks(f format) {
	function("dot"+f.name+t.name, "func(c, a, b Matrix, rows, depth, cols int, ahead lead)", func() {
		AllocLocal(dotColumns*decoderBytes + cacheLine)
		ahead := lines(arg("b.At"), arg("ahead.Bytes"), 2)[1]
		repeat(arg("cols"), dotColumns, func() {
			vectors := file{target: t}
			sums, as := vectors.grid(1, dotColumns)[0], vectors.many(group/t.lanes(f32))
			decoders := f.newDecoders(&vectors, clampedLines(arg("b.At"), arg("b.Col"), arg("cols"), dotColumns))
			for j, d := range decoders {
				d.give = func(index int, weights vector) { VFMADD231PS(as[index/t.lanes(f32)], weights, sums[j]) }
			}
			a, groups := copyOf(arg("a.At")), f.length/group
			repeat(copyOf(arg("depth")), f.length, func() {
				f.eachGroup(decoders, func(g int) {
					share := dotColumns * f.bytes / groups
					for offset := 0; offset < share; offset += cacheLine {
						PREFETCHT0(at(ahead, g*share+offset))
					}
					for i, v := range as {
						VMOVUPS(at(a, g*group*4+i*t.bytes), v)
					}
				})
				ADDQ(U32(f.length*4), a)
				ADDQ(U32(dotColumns*f.bytes), ahead)
			})
			t.storeTotals(f32, sums, at(copyOf(arg("c.At")), 0))
			ADDQ(U8(dotColumns*4), arg("c.At"))
			advance(arg("b.At"), arg("b.Col"), dotColumns)
		})
	})
}

func (t target) widenBlocks(f format) {
	function("widen"+f.name+t.name, "func(dst Panels, src Matrix, rows, cols int)", func() {
		AllocLocal(decoderBytes + cacheLine)
		repeat(arg("rows"), 1, func() {
			dst := copyOf(arg("dst.At"))
			decoders := f.newDecoders(&file{target: t}, []reg.GPVirtual{copyOf(arg("src.At"))})
			repeat(copyOf(arg("cols")), f.length, func() {
				f.eachGroup(decoders, func(g int) {
					decoders[0].give = func(index int, weights vector) { VMOVUPS(weights, at(dst, 4*(g*group+index))) }
				})
				ADDQ(U32(f.length*4), dst)
			})
			advance(arg("dst.At"), arg("dst.Row"), 1)
			advance(arg("src.At"), arg("src.Row"), 1)
		})
	})
}

// frame returns the start of the function's local memory.
func frame() Mem { return NewStackAddr(0) }
