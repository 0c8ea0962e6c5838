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

// widest returns the 64-bit dtype that holds every value of t.
func widest(t dtype.DType) dtype.DType {
	switch {
	case t.In(dtype.Floats):
		return dtype.F64
	case t.Size() == 8:
		return t
	default:
		return dtype.I64
	}
}

func findsPlace(code op.Code) bool { return code == op.ArgMax || code == op.ArgMin }

// stateType returns the dtype that a reduction runs in. A place needs lanes of the same size.
func (p *plan) stateType(id op.NodeID) dtype.DType {
	if findsPlace(p.Nodes[id].Code) && p.Length() > math.MaxInt32 {
		return widest(p.argumentType(id))
	}
	return p.argumentType(id)
}

func (e *emitter) identity(id op.NodeID) lanes.Value {
	t := e.stateType(id)
	identity := op.ScalarOf(map[op.Code]float64{
		op.Add: math.Copysign(0, -1), op.Mul: 1, op.Max: math.Inf(-1), op.Min: math.Inf(1),
	}[combiner(e.Nodes[id].Code)])
	return e.Bits(t, identity.Bits(t))
}

// state returns a reduction's arrays: its value, and then its place if it wants one.
func (c *compiler) state(id op.NodeID) []*operand {
	if c.states[id] == nil {
		t := c.stateType(id)
		c.states[id] = []*operand{c.perRowArray(t)}
		if findsPlace(c.Nodes[id].Code) {
			c.states[id] = append(c.states[id], c.perRowArray(map[int]dtype.DType{4: dtype.I32, 8: dtype.I64}[t.Size()]))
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
	x, state := e.cast(e.value(e.Nodes[id].Args[0]), e.argumentType(id), e.stateType(id)), e.state(id)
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
	total.Best(code, identity, x, first, e.place(in(partialArea, state[1])))
}

// accumulate combines each lane's state with one that comes later in its row, and returns the new value.
func (e *emitter) accumulate(id op.NodeID, later ...value) value {
	state, code := e.state(id), combiner(e.Nodes[id].Code)
	total := in(partialArea, state[0])
	if len(state) == 1 {
		combined := later[0].apply(code, e.read(total))
		e.write(total, combined)
		return combined
	}
	for half, x := range later[0] {
		e.place(total).Next(half).Lead(code, x, later[1][half], state[1].offset-total.offset)
	}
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
