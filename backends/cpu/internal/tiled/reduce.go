package tiled

import (
	"math"

	"github.com/tenon/tenon/backends/cpu/internal/lanes"
	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
)

// combiner returns the operation that a reduction or a scan's node repeats.
func combiner(code op.Code) op.Code {
	switch code {
	case op.ReduceSum:
		return op.Add
	case op.ReduceProd:
		return op.Mul
	case op.ReduceMax, op.ArgMax:
		return op.Max
	case op.ReduceMin, op.ArgMin:
		return op.Min
	default:
		return code
	}
}

func (p *plan) argumentType(id op.NodeID) dtype.DType { return p.Nodes[p.Nodes[id].Args[0]].DType }

func (e *emitter) identity(id op.NodeID) lanes.Value {
	t := e.argumentType(id)
	identity := op.ScalarOf(map[op.Code]float64{
		op.Add: math.Copysign(0, -1), op.Mul: 1, op.Max: math.Inf(-1), op.Min: math.Inf(1),
	}[combiner(e.Nodes[id].Code)])
	return e.Bits(t, identity.Bits(t))
}

// state returns a reduction's arrays: its value, and then its place if it wants one.
func (c *compiler) state(id op.NodeID) []*operand {
	if c.states[id] == nil {
		t := c.argumentType(id)
		c.states[id] = []*operand{c.perRowArray(t)}
		if code := c.Nodes[id].Code; code == op.ArgMax || code == op.ArgMin {
			place := dtype.I64
			if t.Size() == 4 && c.Length() <= math.MaxInt32 {
				place = dtype.I32
			}
			c.states[id] = append(c.states[id], c.perRowArray(place))
		}
	}
	return c.states[id]
}

// in returns a per-row array as it lies in another slot.
func in(area int, array *operand) *operand {
	moved := *array
	moved.base = area
	return &moved
}

// result returns a finished reduction.
func (e *emitter) result(id op.NodeID) value {
	state := e.state(id)
	array := state[len(state)-1]
	return e.cast(e.read(array), array.dtype, e.Nodes[id].DType)
}

// reduce adds the current elements to a reduction.
func (e *emitter) reduce(id op.NodeID) {
	x, state := e.value(e.Nodes[id].Args[0]), e.state(id)
	if !e.along() {
		terms := []value{x}
		for _, place := range state[1:] {
			terms = append(terms, splat(e.Number(lanes.Stream{Base: position, PerRow: 1}, place.dtype)))
		}
		e.accumulate(id, terms...)
		return
	}
	code, identity := combiner(e.Nodes[id].Code), e.identity(id)
	x = e.padded(x, identity)
	total := e.place(in(partialArea, state[0]))
	if len(state) == 1 {
		total.Reduce(code, identity, x)
		return
	}
	first := e.Number(lanes.Stream{Base: position, PerBlock: e.width}, dtype.I64)
	total.Best(code, identity, x, first, e.place(in(partialArea, state[1])), state[1].dtype)
}

// accumulate combines each lane's state with one that comes later in its row, and returns the new value.
func (e *emitter) accumulate(id op.NodeID, later ...value) value {
	state, code := e.state(id), combiner(e.Nodes[id].Code)
	total := in(partialArea, state[0])
	earlier := e.read(total)
	if len(state) == 1 {
		combined := later[0].apply(code, earlier)
		e.write(total, combined)
		return combined
	}
	stays := later[0].apply(op.Le, earlier)
	if code == op.Min {
		stays = earlier.apply(op.Le, later[0])
	}
	if total.dtype.In(dtype.Floats) {
		stays = stays.apply(op.Or, earlier.apply(op.Ne, earlier))
	}
	mask, place := e.narrowMask(stays), in(partialArea, state[1])
	e.write(total, e.choose(mask, earlier, later[0]))
	e.write(place, e.choose(mask, e.read(place), later[1]))
	return nil
}

// carry returns the running value of a scan.
func (e *emitter) carry(id op.NodeID, x value) value {
	if !e.along() {
		return e.accumulate(id, x)
	}
	total := e.place(in(partialArea, e.state(id)[0]))
	return x.each(func(x lanes.Value) lanes.Value { return total.Prefix(e.Nodes[id].Code, x) })
}
