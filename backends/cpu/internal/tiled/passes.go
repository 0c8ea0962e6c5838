package tiled

import (
	"math"
	"slices"

	"github.com/tenon/tenon/backends/cpu/internal/lanes"
	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
)

// A pass is one trip along a tile's rows. Any of its loops but the body may be nil.
type pass struct {
	// seed readies the state of the reductions, and body adds a chunk to it.
	seed, body *loop
	// merge combines two states.
	merge *loop
	// after computes what follows from the finished reductions, once for each row.
	after *loop
}

// A loop is a program, with the copies that come before and after it.
type loop struct {
	*lanes.Program
	space
	in, out []*stage
}

// A compiler turns a plan into passes. It works from the last loop to the first,
// so that each knows which of its values the later ones have asked it to save.
type compiler struct {
	*plan
	// perRow is the space with one lane for each of a tile's reductions.
	perRow space
	// firstPass is the first pass whose body needs each node, and cost the instructions that it takes from its leaves.
	firstPass, cost []int
	passCount       int

	saved  map[op.NodeID]*operand
	states map[op.NodeID][]*operand
	copies map[stageKey]*stage
	memory
}

type stageKey struct {
	operand *operand
	row     int
}

// memory is what a kernel's loops need.
type memory struct {
	// ownBytes is a worker's, slotBytes one state's of all reductions, and cacheBytes a tile's between passes.
	ownBytes, workspaceBytes, slotBytes, cacheBytes int
	// tables holds the arrays whose addresses programs have.
	tables [][]byte
}

// worthCaching is the cost above which a value is saved for a later pass, rather than computed again.
const worthCaching = 4

func (p *plan) compile() ([]pass, memory) {
	c := &compiler{
		plan: p, perRow: space{0, p.lanes}, cost: make([]int, len(p.Nodes)),
		saved: map[op.NodeID]*operand{}, states: map[op.NodeID][]*operand{}, copies: map[stageKey]*stage{},
	}
	if p.along() {
		c.perRow.lanes = []int{p.row}
	}
	for id, node := range p.Nodes {
		if p.varies(op.NodeID(id)) {
			c.cost[id] = instructions(node)
			for _, arg := range node.Arguments() {
				c.cost[id] = min(c.cost[id]+c.cost[arg], worthCaching+1)
			}
		}
	}
	c.passCount = c.findFirstPasses()
	passes := make([]pass, c.passCount)
	for i := range slices.Backward(passes) {
		passes[i].after = c.after(i)
		passes[i].body = c.body(i)
		if ids := c.reductions(i); len(ids) > 0 {
			passes[i].seed, passes[i].merge = c.seed(ids), c.merge(ids)
		}
	}
	return passes, c.memory
}

// along reports whether the lanes run along the reduced axis. If not, each has a reduction of its own.
func (p *plan) along() bool { return p.lanes[0] == p.reduced }

// findFirstPasses returns the number of passes.
func (c *compiler) findFirstPasses() (passes int) {
	c.firstPass = slices.Repeat([]int{math.MaxInt}, len(c.Nodes))
	need := func(pass int, ids ...op.NodeID) {
		for _, id := range ids {
			c.firstPass[id] = min(c.firstPass[id], pass)
		}
	}
	passes = max(slices.Max(c.stages), 1)
	for i := range c.Stores {
		if stage, inBody := c.storeStage(i); inBody {
			need(stage, c.storeRoots(i)...)
			passes = max(passes, stage+1)
		}
	}
	for id, node := range slices.Backward(c.Nodes) {
		if node.Code.Reduces() {
			need(c.stages[id]-1, node.Args[0])
		} else {
			need(c.firstPass[id], node.Arguments()...)
		}
	}
	return passes
}

func (p *plan) output(i int) *operand { return &p.operands[len(p.Inputs)+i] }

func (p *plan) storeRoots(i int) []op.NodeID {
	if store := p.Stores[i]; store.Indexed {
		return []op.NodeID{store.Value, store.Index}
	}
	return []op.NodeID{p.Stores[i].Value}
}

// storeStage returns the passes that must end before a store, and whether it happens at each element or once a row.
func (p *plan) storeStage(i int) (stage int, inBody bool) {
	inBody = p.inBody(p.output(i))
	for _, id := range p.storeRoots(i) {
		stage, inBody = max(stage, p.stages[id]), inBody || p.varies(id)
	}
	return stage, inBody
}

func (p *plan) reductions(pass int) (ids []op.NodeID) {
	for id, node := range p.Nodes {
		if node.Code.Reduces() && p.stages[id] == pass+1 || op.NodeID(id) == p.running {
			ids = append(ids, op.NodeID(id))
		}
	}
	return ids
}

// perRowArray reserves an element for each of a tile's reductions, in every slot.
func (c *compiler) perRowArray(t dtype.DType) *operand {
	strides, bytes := c.dense(t.Size(), c.perRow, c.extent)
	c.slotBytes += bytes
	return &operand{dtype: t, base: rowArea, offset: c.slotBytes - bytes, strides: strides}
}

// cache reserves an element for each of a tile's, along its whole rows. It returns nil if they would not stay in cache.
func (c *compiler) cache(t dtype.DType) *operand {
	whole := slices.Clone(c.extent)
	whole[c.reduced] = c.Length()
	strides, bytes := c.dense(t.Size(), c.space, whole)
	if c.cacheBytes+bytes > residentBytes || t.Size() != 4 && t.Size() != 8 {
		return nil
	}
	c.cacheBytes += bytes
	return &operand{dtype: t, base: cacheArea + t.Size()/8, offset: c.cacheBytes - bytes, strides: strides}
}

// savedFor returns where an earlier loop leaves a node for the given one, or nil if that must compute it.
func (c *compiler) savedFor(e *emitter, id op.NodeID) *operand {
	t, array := c.Nodes[id].DType, c.saved[id]
	switch {
	case !c.varies(id) && c.stages[id] > 0 && c.stages[id] <= e.pass:
		if array == nil {
			array = c.perRowArray(t)
		}
	case c.varies(id) && c.firstPass[id] < e.pass && c.cost[id] > worthCaching:
		if array == nil {
			array = c.cache(t)
		}
	default:
		return nil
	}
	c.saved[id] = array
	return array
}

// writes adds the stores of a stage, and saves the nodes that later loops want of this one.
func (e *emitter) writes(belongs func(stage int, inBody bool) bool, computes func(op.NodeID) bool) {
	for id := range op.NodeID(len(e.Nodes)) {
		if array := e.saved[id]; array != nil && computes(id) {
			e.write(array, e.value(id))
		}
	}
	var stores []int
	var blocks []lanes.Value
	for i, store := range e.Stores {
		if belongs(e.storeStage(i)) && e.output(i).dtype != 0 {
			stores, blocks = append(stores, i), append(blocks, e.value(store.Value)...)
		}
	}
	if e.reduced == none && len(blocks) > 1 {
		// An output may be an input, which must be read first.
		for _, i := range slices.Backward(stores) {
			for _, id := range e.storeRoots(i) {
				e.values[id] = e.Keep(e.value(id)...)
			}
		}
	}
	for _, i := range stores {
		if store := e.Stores[i]; store.Indexed {
			e.scatter(i, store.Index, store.Value)
		} else {
			e.write(e.output(i), e.value(store.Value))
		}
	}
}

func (c *compiler) body(pass int) *loop {
	e := c.emitter(c.space, pass)
	e.writes(
		func(stage int, inBody bool) bool { return inBody && stage == pass },
		func(id op.NodeID) bool { return c.varies(id) && c.firstPass[id] == pass })
	for _, id := range c.reductions(pass) {
		if id != c.running {
			e.reduce(id)
		}
	}
	if !e.Empty() {
		e.prefetch()
	}
	return e.finish()
}

func (c *compiler) after(pass int) *loop {
	e := c.emitter(c.perRow, pass)
	e.writes(
		func(stage int, inBody bool) bool { return !inBody && max(stage, 1) == pass+1 },
		func(id op.NodeID) bool { return !c.varies(id) && c.stages[id] == pass+1 })
	return e.finish()
}

func (c *compiler) seed(ids []op.NodeID) *loop {
	if c.along() && c.running == none {
		return nil
	}
	e := c.emitter(c.perRow, 0)
	for _, id := range ids {
		state := c.state(id)
		e.write(in(partialArea, state[0]), splat(e.identity(id)))
		for _, index := range state[1:] {
			e.write(in(partialArea, index), splat(e.Bits(index.dtype, 0)))
		}
	}
	return e.finish()
}

func (c *compiler) merge(ids []op.NodeID) *loop {
	if c.extent[c.reduced] == c.Length() || c.running != none {
		return nil
	}
	e := c.emitter(c.perRow, 0)
	for _, id := range ids {
		var later []value
		for _, array := range c.state(id) {
			later = append(later, e.read(in(laterArea, array)))
		}
		e.accumulate(id, later...)
	}
	return e.finish()
}
