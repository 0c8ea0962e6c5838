package lanes

import (
	"slices"
	"unsafe"

	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
)

// Compile returns the program. It orders the nodes so that each result is, where it can be, the
// next one's accumulator, and gives the others a slot in the workspace until their last use.
func (b *Builder) Compile() *Program {
	c := compiler{
		Builder: b, steps: make([]step, 0, len(b.nodes)),
		program: &Program{enter: entry(b.level), width: b.width, code: make([]instruction, 0, len(b.nodes)), twins: make([]twin, 0, len(b.nodes))},
		ordered: make([]bool, len(b.nodes)), lastUse: make([]int, len(b.nodes)), slots: make([]int, len(b.nodes)),
	}
	for _, effects := range b.effects {
		for _, id := range effects {
			c.order(id)
		}
	}
	for _, ids := range c.sequence {
		c.chain(ids)
	}
	c.statesAt = frameBytes + 2*cursorBytes(len(b.streams))
	c.program.workspace = c.statesAt + b.states*lineBytes
	c.emitLoops()

	c.program.streams = b.streams
	c.program.constants = make([]line, (len(b.constants)+lineBytes-1)/lineBytes)
	copy(unsafe.Slice(&c.program.constants[0][0], len(b.constants)), b.constants)
	return c.program
}

type compiler struct {
	*Builder
	program *Program

	ordered  []bool
	sequence [scopes][]nodeID
	steps    []step
	// lastUse is 1 more than the last step that reads a node from memory, or 0 if none does.
	lastUse []int

	statesAt  int
	slots     []int
	freeSlots []int
}

// A step is a node, with its arguments in the order in which its instruction takes them.
type step struct {
	node
	id nodeID
	// reload is set if the accumulator does not already hold x.
	reload bool
}

// order puts a node in its scope's sequence, after its arguments. x comes last, to stay in the accumulator.
func (c *compiler) order(id nodeID) {
	if id == 0 || c.ordered[id] {
		return
	}
	c.ordered[id] = true
	n := &c.nodes[id]
	for _, arg := range slices.Backward(n.args[:]) {
		c.order(arg)
	}
	if n.kind != memory {
		c.sequence[n.scope] = append(c.sequence[n.scope], id)
	}
}

// chain turns one scope's nodes into steps, and notes what they read from memory.
func (c *compiler) chain(ids []nodeID) {
	var held nodeID
	for _, id := range ids {
		s := step{node: c.nodes[id], id: id}
		s.prefer(held)
		s.reload = s.args[0] != 0 && s.args[0] != held
		c.steps = append(c.steps, s)
		for i, arg := range s.args {
			if i > 0 || s.reload {
				c.lastUse[c.owner(arg)] = len(c.steps)
			}
			if i > 0 && c.nodes[arg].isScalar() && (s.kind == compute || s.kind == mulAdd || s.kind == lead) {
				c.steps[len(c.steps)-1].scalars |= 1 << (i - 1)
			}
		}
		switch s.kind {
		case prefetch, seed, finish:
		case store, spill, scatter, fold, best, lead:
			held = s.args[0]
		default:
			held = id
		}
	}
}

// prefer makes the held value the step's x, if it is an argument that can be.
func (s *step) prefer(held nodeID) {
	place := slices.Index(s.args[:], held)
	if held == 0 || place <= 0 || s.kind != compute && s.kind != mulAdd {
		return
	}
	switch s.code {
	case op.Add, op.Mul, op.Max, op.Min, op.Eq, op.Ne, op.And, op.Or, op.Xor:
	case op.Sub, op.Div, op.Lt, op.Le:
		s.swap = 1
	default:
		if s.kind != mulAdd {
			return
		}
		s.swap = uint8(place & 2)
	}
	s.args[0], s.args[place] = s.args[place], s.args[0]
}

// owner returns the node whose slot is read to reach an operand, or 0.
func (c *compiler) owner(id nodeID) nodeID {
	if c.nodes[id].kind == memory {
		return c.nodes[id].args[0]
	}
	return id
}

func (c *compiler) emitLoops() {
	var starts [scopes]int
	place := 0
	for s, ids := range c.sequence {
		starts[s] = len(c.program.code)
		for range ids {
			c.emitStep(place)
			place++
		}
		switch scope(s) {
		case eachBlock:
			c.emitLoop(nextBlock, starts[eachBlock], func(s Stream) int { return s.PerBlock })
		case afterRow:
			c.emitLoop(nextRow, starts[eachRow], func(s Stream) int { return s.PerRow })
		}
	}
	c.emit(operation{kind: halt}, instruction{a: c.operand(0), b: c.operand(0)})
}

func (c *compiler) emitLoop(k kind, start int, stepOf func(Stream) int) {
	steps := make([]uint64, cursorBytes(len(c.streams))/pointerBytes)
	for i, stream := range c.streams {
		steps[i] = uint64(stepOf(stream))
	}
	back := (len(c.program.code) - start) * instructionBytes
	c.emit(operation{kind: k}, instruction{a: c.operand(c.table(dtype.U64, steps).id()), b: c.operand(0), imm: back})
}

func (c *compiler) emitStep(place int) {
	s, none := &c.steps[place], c.operand(0)
	if s.reload {
		c.emit(c.nodes[s.args[0]].loader(), instruction{a: c.operand(s.args[0]), b: none})
	}
	c.emit(s.operation, instruction{a: c.operand(s.args[1]), b: c.operand(s.args[2]), imm: s.imm})
	for _, arg := range s.args {
		// A value from an outer scope is needed again on the loop's next turn.
		if owner := c.owner(arg); owner != 0 && c.lastUse[owner] == place+1 && c.nodes[owner].scope == s.scope {
			c.freeSlots, c.lastUse[owner] = append(c.freeSlots, c.slots[owner]), 0
		}
	}
	if c.lastUse[s.id] != 0 {
		c.slots[s.id] = c.newSlot()
		c.emit(operation{kind: spill}, instruction{a: c.operand(s.id), b: none})
	}
}

func (c *compiler) newSlot() (slot int) {
	if last := len(c.freeSlots) - 1; last >= 0 {
		slot, c.freeSlots = c.freeSlots[last], c.freeSlots[:last]
		return slot
	}
	c.program.workspace += 4 * c.width
	return c.program.workspace - 4*c.width
}

// operand returns where a node's value is. An absent operand is the accumulator's place in the frame.
func (c *compiler) operand(id nodeID) operand {
	self := int(unsafe.Offsetof(frame{}.self))
	switch n := &c.nodes[id]; {
	case n.kind != memory:
		return operand{self, c.slots[id]}
	case n.args[0] != 0:
		return operand{c.slots[n.args[0]], n.offset}
	case n.base == inFrame:
		return operand{self, n.offset}
	case n.base == inStates:
		return operand{self, c.statesAt + n.offset}
	case n.base == inConstants:
		return operand{int(unsafe.Offsetof(frame{}.constants)), n.offset}
	default:
		return operand{frameBytes + pointerBytes*int(n.base-firstStream), n.offset}
	}
}

func (c *compiler) emit(o operation, in instruction) {
	var goCode twin
	if in.handler = handler(c.level, o); in.handler == 0 {
		exit := operation{kind: leave}
		if o.kind == computeWhere || o.kind == scatter {
			exit.kind = leaveIfAny
		}
		in.handler, goCode = handler(c.level, exit), twinOf(o)
	}
	c.program.code, c.program.twins = append(c.program.code, in), append(c.program.twins, goCode)
}
