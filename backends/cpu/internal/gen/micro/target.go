package main

import (
	"math"
	"slices"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// A target is an instruction set. Kernels fill the register file, so they number vectors themselves.
type target struct {
	name    string
	spec    reg.Spec
	bytes   int // in a vector
	vectors int // in the register file
	panel   int // vectors across a panel
	dotRows int
}

var (
	avx2   = target{name: "AVX2", spec: reg.S256, bytes: 32, vectors: 16, panel: 2, dotRows: 3}
	avx512 = target{name: "AVX512", spec: reg.S512, bytes: 64, vectors: 32, panel: 4, dotRows: 6}
)

type vector = reg.VecPhysical

func (t target) vector(n int) vector {
	return reg.Vector.Lookup(reg.Index(n), t.spec).(vector)
}

// A file hands out vector registers.
type file struct {
	target
	used int
}

func (f *file) one() vector {
	f.used++
	return f.vector(f.used - 1)
}

func (f *file) many(n int) []vector {
	list := make([]vector, n)
	for i := range list {
		list[i] = f.one()
	}
	return list
}

// grid returns rows of vectors that hold zeros.
func (f *file) grid(rows, cols int) [][]vector {
	all := f.many(rows * cols)
	for _, v := range all {
		VXORPS(v, v, v)
	}
	return slices.Collect(slices.Chunk(all, cols))
}

// A mask selects a vector's first lanes. The zero mask loads and stores them all.
type mask struct {
	opmask bool
	in     Op
}

// mask selects the first count lanes of the given size, or all if there are fewer. On AVX2 it takes the register spare.
func (t target) mask(count Op, size int, spare vector) mask {
	words := atMost(count, t.bytes/size)
	if size == 8 {
		ADDQ(words, words)
	}
	if t == avx512 {
		bits := copyOf(I32(-1))
		BZHIQ(words, bits, bits)
		KMOVW(bits.As32(), reg.K1)
		return mask{opmask: true, in: reg.K1}
	}
	edge := GP64()
	LEAQ(table("edge", append(slices.Repeat([]uint32{math.MaxUint32}, 8), make([]uint32, 8)...)...), edge)
	NEGQ(words)
	VMOVUPS(indexed(edge, words, 4).Offset(32), spare)
	return mask{in: spare}
}

// keep zeros the lanes that are not selected.
func (m mask) keep(v vector) {
	if m.opmask {
		VMOVAPS_Z(v, m.in, v)
	} else {
		VANDPS(m.in, v, v)
	}
}

func (m mask) load(src Mem, v vector) {
	switch {
	case m.in == nil:
		VMOVUPS(src, v)
	case m.opmask:
		VMOVUPS_Z(src, m.in, v)
	default:
		VMASKMOVPS(src, m.in, v)
	}
}

func (m mask) store(v vector, dst Mem) {
	switch {
	case m.in == nil:
		VMOVUPS(v, dst)
	case m.opmask:
		VMOVUPS(v, m.in, dst)
	default:
		VMASKMOVPS(v, m.in, dst)
	}
}

// An arithmetic is the instructions for one type of lane.
type arithmetic struct {
	wide      int // bytes in a lane
	broadcast func(...Op)
	add, mul  func(...Op)
	addPairs  func(a, b, dst Op)
	// mulAdd adds a*b to sum, and may use spare.
	mulAdd func(a, b, sum, spare Op)
}

var (
	singles = arithmetic{4, VBROADCASTSS, VADDPS, VMULPS, VHADDPS, func(a, b, sum, _ Op) { VFMADD231PS(a, b, sum) }}
	doubles = arithmetic{8, VBROADCASTSD, VADDPD, VMULPD, VHADDPD, func(a, b, sum, _ Op) { VFMADD231PD(a, b, sum) }}
	words   = arithmetic{4, VPBROADCASTD, VPADDD, VPMULLD, VPHADDD, multiplyThenAdd(VPMULLD)}
)

func multiplyThenAdd(mul func(...Op)) func(a, b, sum, spare Op) {
	return func(a, b, sum, spare Op) {
		mul(a, b, spare)
		VPADDD(spare, sum, sum)
	}
}

// vdpbf16ps encodes the instruction of that name, which Go's assembler lacks.
func vdpbf16ps(a, b, sum, _ Op) {
	number := func(v Op) uint32 { return uint32(v.(vector).PhysicalIndex()) }
	rm, v, r := number(a), number(b), number(sum)
	// The EVEX prefix holds the registers' high bits inverted.
	p0 := ^r>>3&1<<7 | ^rm>>4&1<<6 | ^rm>>3&1<<5 | ^r>>4&1<<4 | 0b0010
	p1 := ^v&15<<3 | 0b110
	p2 := 0b10<<5 | ^v>>4&1<<3
	encoded(nil, 0x62, p0, p1, p2, 0x52, 0b11<<6|r&7<<3|rm&7)
}

// An element is a dtype in memory.
type element struct {
	name string
	size int
	arithmetic
	// load fills a vector with elements, each widened to a lane.
	load   func(...Op)
	paired bool
}

var (
	f32  = element{name: "F32", size: 4, arithmetic: singles, load: VMOVUPS}
	f64  = element{name: "F64", size: 8, arithmetic: doubles, load: VMOVUPS}
	f16  = element{name: "F16", size: 2, arithmetic: singles, load: VCVTPH2PS}
	bf16 = element{name: "BF16", size: 2, arithmetic: singles, load: func(ops ...Op) {
		VPMOVZXWD(ops...)
		VPSLLD(U8(16), ops[1], ops[1])
	}}
	i8 = element{name: "I8", size: 1, arithmetic: words, load: VPMOVSXBD}

	bf16Pairs = pairs("BF16", singles, vdpbf16ps)
	i16Pairs  = pairs("I16", words, multiplyThenAdd(VPMADDWD))
)

// pairs returns the element that is two 16-bit numbers, both of whose products go to one lane.
func pairs(name string, lanes arithmetic, mulAdd func(a, b, sum, spare Op)) element {
	lanes.mulAdd = mulAdd
	return element{name: name + "Pairs", size: 4, arithmetic: lanes, load: VMOVUPS, paired: true}
}

func (t target) lanes(e element) int { return t.bytes / e.wide }

// span returns the bytes of memory that fill a vector.
func (t target) span(e element) int { return t.lanes(e) * e.size }
