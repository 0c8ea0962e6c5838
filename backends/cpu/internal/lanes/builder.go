package lanes

import (
	"slices"
	"unsafe"

	"github.com/tenon/tenon/backends/cpu/internal/isa"
	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
)

// A Builder collects the values and effects of one program. It computes equal
// values once, and each outside any loop that it does not depend on.
type Builder struct {
	level isa.Level
	width int

	nodes []node
	known map[node]nodeID
	// effects holds, for each scope, the nodes that must run, in order.
	effects [scopes][]nodeID

	streams   []Stream
	constants []byte
	placed    map[string]int
	// states counts the lines of the workspace that hold reductions.
	states int
}

// A nodeID is a place in a builder's nodes. Zero is no node.
type nodeID int32

// A node is an instruction, or an operand if its kind is memory.
type node struct {
	operation
	// args are x, a and b. An operand that has an x is at the address in x's first lane.
	args  [3]nodeID
	imm   int
	scope scope

	// An operand is at an offset from its base. If it is a scalar, operation.scalars is 1.
	base   base
	offset int
}

// A scope is a part of a program. They come in this order.
type scope uint8

const (
	once scope = iota
	eachRow
	eachBlock
	afterRow
	scopes
)

// A base is what an operand is measured from. From firstStream on, it is a stream's cursor.
type base int

const (
	inFrame base = iota
	inConstants
	inStates
	firstStream
)

// NewBuilder returns a builder of an empty program.
func NewBuilder(level isa.Level) *Builder {
	return &Builder{level: level, width: Width(level), nodes: make([]node, 1, 16), known: map[node]nodeID{}, placed: map[string]int{}}
}

// Empty reports whether the program would have no effect.
func (b *Builder) Empty() bool { return len(slices.Concat(b.effects[:]...)) == 0 }

// value returns n as a value, in the innermost scope of its arguments.
func (b *Builder) value(t dtype.DType, n node) Value {
	n.scope = b.innermost(n)
	id, found := b.known[n]
	if !found {
		id = b.add(n)
		b.known[n] = id
	}
	return Value{b, id, t}
}

func (b *Builder) innermost(n node) scope {
	for _, arg := range n.args {
		n.scope = max(n.scope, b.nodes[arg].scope)
	}
	return n.scope
}

// effect appends n to what its scope runs.
func (b *Builder) effect(n node) nodeID {
	id := b.add(n)
	b.effects[n.scope] = append(b.effects[n.scope], id)
	return id
}

func (b *Builder) add(n node) nodeID {
	b.nodes = append(b.nodes, n)
	return nodeID(len(b.nodes) - 1)
}

// A Place is memory that holds a block's elements, or one element for all lanes.
type Place struct {
	b *Builder
	n node
}

// At returns the place at which a stream's address is.
func (b *Builder) At(s Stream) Place {
	return Place{b, node{operation: operation{kind: memory}, base: firstStream + base(b.cursor(s)), scope: s.scope()}}
}

func (b *Builder) cursor(s Stream) int {
	if !slices.Contains(b.streams, s) {
		b.streams = append(b.streams, s)
	}
	return slices.Index(b.streams, s)
}

func (s Stream) scope() scope {
	switch {
	case s.PerBlock != 0:
		return eachBlock
	case s.PerRow != 0:
		return eachRow
	default:
		return once
	}
}

func (b *Builder) place(from base, offset int) Place {
	return Place{b, node{operation: operation{kind: memory}, base: from, offset: offset}}
}

// Deref returns the place whose address is in the first lane of a computed value.
func (x Value) Deref() Place {
	return Place{x.b, node{operation: operation{kind: memory}, args: [3]nodeID{x.computed().id}}}
}

// Add returns the place that lies some bytes after p.
func (p Place) Add(bytes int) Place {
	p.n.offset += bytes
	return p
}

// Next returns the place that lies some blocks after p.
func (p Place) Next(blocks int) Place { return p.Add(4 * p.b.width * blocks) }

func (p Place) id() nodeID { return p.b.value(0, p.n).id }

// Block returns the elements at p. Those narrower than a lane are extended with zeros, as U32.
func (p Place) Block(t dtype.DType) Value {
	if t.Size() < 4 {
		return p.b.value(dtype.U32, node{operation: operation{kind: load, dtype: unsigned(t)}, args: [3]nodeID{1: p.id()}})
	}
	return p.b.value(t, p.n)
}

// Scalar returns the one element at p in every lane, as [Place.Block] would.
func (p Place) Scalar(t dtype.DType) Value {
	p.n.scalars, p.n.dtype = 1, unsigned(t)
	if t.Size() < 4 {
		return p.b.value(dtype.U32, p.n).computed()
	}
	return p.b.value(t, p.n)
}

// Number returns a stream's own value in every lane.
func (b *Builder) Number(s Stream, t dtype.DType) Value {
	p := b.place(inFrame, frameBytes+pointerBytes*b.cursor(s))
	p.n.scope = s.scope()
	return p.Scalar(t)
}

// Bits returns a constant.
func (b *Builder) Bits(t dtype.DType, bits uint64) Value { return b.table(t, []uint64{bits}).Scalar(t) }

// Ramp returns the integers first, first+step and so on.
func (b *Builder) Ramp(t dtype.DType, first, step int) Value {
	elements := make([]uint64, 4*b.width/t.Size())
	for i := range elements {
		elements[i] = uint64(first + i*step)
	}
	return b.table(t, elements).Block(t)
}

// Zeros returns the address of [Overread] bytes that are zero.
func (b *Builder) Zeros() Value {
	zeros := b.table(dtype.U64, make([]uint64, Overread/8))
	return b.addressOf(unsafe.Offsetof(frame{}.constants), zeros.n.offset)
}

// Sink returns the address of [Overread] bytes that nothing reads.
func (b *Builder) Sink() Value {
	return b.addressOf(unsafe.Offsetof(frame{}.self), int(unsafe.Offsetof(frame{}.sink)))
}

func (b *Builder) addressOf(cursor uintptr, offset int) Value {
	return b.place(inFrame, int(cursor)).Scalar(dtype.I64).Add(b.Bits(dtype.I64, uint64(offset)))
}

// table places elements among the constants.
func (b *Builder) table(t dtype.DType, elements []uint64) Place {
	bytes := make([]byte, 0, len(elements)*t.Size())
	for i := range elements {
		bytes = append(bytes, dtype.Bytes(elements[i : i+1])[:t.Size()]...)
	}
	if _, found := b.placed[string(bytes)]; !found {
		misalignment := -len(b.constants) & (min(len(bytes), lineBytes) - 1)
		b.constants = append(b.constants, make([]byte, misalignment)...)
		b.placed[string(bytes)] = len(b.constants)
		b.constants = append(b.constants, bytes...)
	}
	return b.place(inConstants, b.placed[string(bytes)])
}

// Keep computes values now, so that a later store cannot change what they read.
func (b *Builder) Keep(values ...Value) []Value {
	kept := make([]Value, len(values))
	for i, x := range values {
		kept[i] = x.computed()
		early := kept[i].id
		if n := b.nodes[x.id]; n.fusesIntoStore() {
			early = Value{b, n.args[0], dtype.F32}.computed().id
			n.args[0] = early
			kept[i] = b.value(x.DType, n)
		}
		b.effects[eachBlock] = append(b.effects[eachBlock], early)
	}
	return kept
}

// fusesIntoStore reports whether n is a rounding that a store does better by itself.
func (n *node) fusesIntoStore() bool { return n.code == op.Cast && n.to.Size() == 2 }

// Store writes elements of type t, and stops at the row's end. Those of 8 or 16 bytes come in
// 2 or 4 blocks. If bypass is set, they go past the cache where they can, and need a [Fence].
func (p Place) Store(t dtype.DType, blocks []Value, bypass bool) {
	for i, x := range blocks {
		n := node{operation: operation{kind: store, dtype: unsigned(t)}, scope: eachBlock}
		if source := p.b.nodes[x.id]; source.fusesIntoStore() && t.Size() == 2 {
			n.dtype, x.id = source.to, source.args[0]
		}
		if bypass {
			n.imm = 1
		}
		n.args = [3]nodeID{x.id, p.Next(i).id()}
		p.b.effect(n)
	}
}

// Spill writes whole blocks, even past the row's end.
func (p Place) Spill(blocks ...Value) {
	for i, x := range blocks {
		p.b.effect(node{operation: operation{kind: spill}, args: [3]nodeID{x.id, p.Next(i).id()}, scope: eachBlock})
	}
}

// Prefetch starts to fetch some bytes, which need not exist.
func (p Place) Prefetch(bytes int) {
	p.b.effect(node{operation: operation{kind: prefetch}, args: [3]nodeID{1: p.id()}, imm: bytes, scope: eachBlock})
}

// Gather returns the lanes that lie some bytes from p. They have the size of the offsets.
func (p Place) Gather(offsets Value) Value {
	t := unsigned(offsets.DType)
	return p.b.value(t, node{operation: operation{kind: gather, dtype: t}, args: [3]nodeID{offsets.id, p.id()}})
}

// Scatter stores the low bytes of 64-bit lanes, as elements of type t, at the addresses that
// the mask x chooses. If all three are the same along a row, it does so once for the row.
func (x Value) Scatter(t dtype.DType, addresses, elements Value) {
	n := node{operation: operation{kind: scatter, dtype: unsigned(t)}, args: [3]nodeID{x.id, addresses.block().id, elements.block().id}}
	n.scope = x.b.innermost(n)
	x.b.effect(n)
}

// Reduce combines a row's blocks with Add, Mul, Max or Min, and writes the one result to p.
// The identity is a scalar.
func (p Place) Reduce(code op.Code, identity Value, blocks []Value) {
	state := p.b.newState(identity)
	for _, x := range blocks {
		p.b.effect(node{operation: arithmetic(fold, code, x.DType), args: [3]nodeID{x.id, state}, scope: eachBlock})
	}
	p.finish(code, identity.DType, state)
}

// Best writes a row's Max or Min to p, and to index, as an integer of the same size, the place of its first NaN, or else of the first
// element that equals it. That is 0 if it is the identity. The i64 scalar first is the place of the blocks' start.
func (p Place) Best(code op.Code, identity Value, blocks []Value, first Value, index Place) {
	leader, place := p.b.newState(identity), p.b.newState(p.b.Bits(dtype.I64, 0))
	for i, x := range blocks {
		args := [3]nodeID{x.id, leader, first.id}
		p.b.effect(node{operation: arithmetic(best, code, x.DType), args: args, imm: i * p.b.width / 2, scope: eachBlock})
	}
	p.finish(code, identity.DType, leader)
	index.finish(op.Add, unsigned(identity.DType), place)
}

// Lead keeps at p each lane's Max or Min so far, or its first NaN. Where x takes
// the lead, place goes to the block that lies some bytes after p.
func (p Place) Lead(code op.Code, x, place Value, distance int) {
	p.b.effect(node{operation: arithmetic(lead, code, x.DType), args: [3]nodeID{x.id, p.id(), place.id}, imm: distance, scope: eachBlock})
}

func (b *Builder) newState(identity Value) nodeID {
	state := b.place(inStates, b.states*lineBytes).id()
	b.states++
	b.effect(node{operation: operation{kind: seed, dtype: unsigned(identity.DType)}, args: [3]nodeID{0, state, identity.id}, scope: eachRow})
	return state
}

func (p Place) finish(code op.Code, t dtype.DType, state nodeID) {
	p.b.effect(node{operation: arithmetic(finish, code, t), args: [3]nodeID{0, state, p.id()}, scope: afterRow})
}

// Prefix returns the running Add or Mul of x's 64-bit lanes, from the element at p, which it updates.
func (p Place) Prefix(code op.Code, x Value) Value {
	x.id = p.b.effect(node{operation: arithmetic(prefix, code, x.DType), args: [3]nodeID{x.id, p.id()}, scope: eachBlock})
	return x
}

// unsigned returns the one dtype that stands for all of t's size.
func unsigned(t dtype.DType) dtype.DType {
	return [...]dtype.DType{1: dtype.U8, 2: dtype.U16, 4: dtype.U32, 8: dtype.U64, 16: dtype.C128}[t.Size()]
}

// arithmetic returns an operation, with one dtype standing for all whose bits it treats alike.
func arithmetic(k kind, code op.Code, t dtype.DType) operation {
	switch code {
	case op.And, op.Or, op.Xor, op.Select:
		t = unsigned(t)
	case op.Add, op.Sub, op.Mul, op.Eq, op.Ne, op.Shl:
		if t.In(dtype.Integers) {
			t = unsigned(t)
		}
	}
	return operation{kind: k, code: code, dtype: t}
}
