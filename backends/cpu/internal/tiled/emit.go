package tiled

import (
	"slices"

	"github.com/tenon/tenon/backends/cpu/internal/functions"
	"github.com/tenon/tenon/backends/cpu/internal/isa"
	"github.com/tenon/tenon/backends/cpu/internal/lanes"
	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
)

// A value is a node's elements in one turn of a loop: a block for each four bytes of its dtype.
// A bool is a mask of 32-bit lanes, a narrower element is bits at a lane's low end,
// and a complex number has its parts side by side.
type value []lanes.Value

// splat returns the value of a block that is the same in all lanes.
func splat(x lanes.Value) value { return slices.Repeat(value{x}, x.DType.Size()/4) }

func (v value) each(f func(lanes.Value) lanes.Value) value {
	result := make(value, len(v))
	for i, x := range v {
		result[i] = f(x)
	}
	return result
}

func (v value) with(w value, f func(x, y lanes.Value) lanes.Value) value {
	result := make(value, len(v))
	for i, x := range v {
		result[i] = f(x, w[i])
	}
	return result
}

func (v value) apply(code op.Code, w value) value {
	return v.with(w, func(x, y lanes.Value) lanes.Value { return x.Apply(code, y) })
}

func (v value) as(t dtype.DType) value {
	return v.each(func(x lanes.Value) lanes.Value { return x.As(laneType(t)) })
}

// laneType returns the dtype of the lanes that hold t.
func laneType(t dtype.DType) dtype.DType {
	switch {
	case t.Size() < 4:
		return dtype.U32
	case t.In(dtype.Complexes):
		return dtype.U64
	default:
		return t
	}
}

// An emitter builds one loop.
type emitter struct {
	*compiler
	*lanes.Builder
	loop loop
	// pass is the number of passes that ended before the loop's own.
	pass   int
	values map[op.NodeID]value
	// wideMasks holds the 64-bit form of the masks that have one already.
	wideMasks map[lanes.Value]value
}

func (c *compiler) emitter(s space, pass int) *emitter {
	return &emitter{
		compiler: c, Builder: lanes.NewBuilder(c.level), loop: loop{space: s}, pass: pass,
		values: map[op.NodeID]value{}, wideMasks: map[lanes.Value]value{},
	}
}

// finish returns the loop, or nil if it does nothing.
func (e *emitter) finish() *loop {
	if e.Empty() {
		return nil
	}
	l := e.loop
	l.Program = e.Compile()
	e.workspaceBytes = max(e.workspaceBytes, l.Workspace())
	return &l
}

func (e *emitter) value(id op.NodeID) value {
	v := e.values[id]
	if v != nil {
		return v
	}
	if array := e.savedFor(e, id); array != nil {
		v = e.read(array)
	} else {
		v = e.compute(id)
	}
	if len(v) == 2 && !e.acrossLanes(id, e.loop.space) {
		v = value{v[0], v[0]}
	}
	e.values[id] = v
	return v
}

func (e *emitter) compute(id op.NodeID) value {
	n := e.Nodes[id]
	t := n.DType
	switch {
	case n.Code.Reduces():
		return e.result(id)
	case n.Code == op.Const:
		return e.constant(t, n.Imm)
	case n.Code == op.Param:
		return e.constant(t, e.Params[n.Imm])
	case n.Code == op.Load:
		return e.read(&e.operands[n.Imm])
	case n.Code == op.Gather:
		return e.gather(int(n.Imm), n.Args[0])
	case n.Code == op.Count:
		return e.count(&e.operands[len(e.Inputs)+len(e.Outputs)+int(n.Imm)], t)
	case id == e.running:
		return e.carry(id, e.value(n.Args[0]))
	}
	var args [3]value
	for i, arg := range n.Arguments() {
		args[i] = e.value(arg)
	}
	x, y := args[0], args[1]
	switch n.Code {
	case op.Cast:
		return e.cast(x, e.argumentType(id), t)
	case op.Bitcast:
		return x.as(t)
	case op.Real, op.Imag:
		return unzip(x, t, int(n.Code-op.Real))
	case op.Complex:
		return zip(x, y, laneType(t))
	case op.Select:
		return e.choose(x, y, args[2])
	case op.Eq, op.Ne, op.Lt, op.Le:
		return e.narrowMask(x.apply(n.Code, y))
	case op.Not:
		return x.each(lanes.Value.Not)
	}
	if t.In(dtype.Floats) {
		return e.floatFunction(n.Code, x, y)
	}
	return e.integerFunction(n.Code, x, y)
}

func (e *emitter) constant(t dtype.DType, bits uint64) value {
	if t == dtype.Bool {
		bits = -(bits & 1)
	}
	return splat(e.Bits(laneType(t), bits))
}

func (e *emitter) floatFunction(code op.Code, x, y value) value {
	apply := functions.Apply
	if e.Level < isa.AVX2 {
		// With no vectors, the scalar function is quicker than its composition.
		apply = func(code op.Code, x lanes.Value, others ...lanes.Value) lanes.Value { return x.Apply(code, others...) }
	}
	switch {
	case code == op.Neg:
		return x.each(lanes.Value.Neg)
	case code == op.Abs:
		return x.each(lanes.Value.Abs)
	case y == nil:
		return x.each(func(x lanes.Value) lanes.Value { return apply(code, x) })
	default:
		return x.with(y, func(x, y lanes.Value) lanes.Value { return apply(code, x, y) })
	}
}

func (e *emitter) integerFunction(code op.Code, x, y value) value {
	t := x[0].DType
	zero := e.constant(t, 0)
	switch {
	case code == op.Neg:
		return zero.apply(op.Sub, x)
	case code == op.Abs && t.In(dtype.Signed):
		return zero.apply(op.Sub, x).apply(op.Max, x)
	case code == op.Abs:
		return x
	case (code == op.Div || code == op.Rem) && e.Level >= isa.AVX2:
		return e.divide(code, x, y)
	default:
		return x.apply(code, y)
	}
}

// divide finds a quotient in f64, where it is exact for all but very large operands.
func (e *emitter) divide(code op.Code, x, y value) value {
	t := x[0].DType
	a, b := e.cast(x, t, dtype.F64), e.cast(y, t, dtype.F64)
	result := a.with(b, func(a, b lanes.Value) lanes.Value { return smallInteger(a.Div(b).Apply(op.Trunc)) }).as(dtype.I64)
	if result = e.cast(result, dtype.I64, t); code == op.Rem {
		result = x.apply(op.Sub, result.apply(op.Mul, y))
	}
	result = result.apply(op.And, y.apply(op.Ne, e.constant(t, 0)))
	if t.Size() == 8 {
		for i := range result {
			large := a[i].Const(0x1p50).Lt(a[i].Abs())
			result[i] = result[i].Except(large, code, x[i], y[i])
		}
	}
	return result
}

// unzip returns the first (0) or second (1) of each pair of elements of type t.
func unzip(pairs value, t dtype.DType, which int) (v value) {
	for two := range slices.Chunk(pairs, 2) {
		v = append(v, two[0].Unzip(two[1], t, which))
	}
	return v
}

// zip returns the elements of x and y in turn, as lanes of type t.
func zip(x, y value, t dtype.DType) (pairs value) {
	for i := range x {
		pairs = append(pairs, x[i].Zip(y[i], t)...)
	}
	return pairs
}

// narrowMask returns the result of a comparison as a bool.
func (e *emitter) narrowMask(mask value) value {
	if len(mask) == 1 {
		return mask
	}
	narrow := unzip(mask, dtype.U32, 0)
	e.wideMasks[narrow[0]] = mask
	return narrow
}

// maskFor returns a bool as a mask of one or two blocks.
func (e *emitter) maskFor(b value, blocks int) value {
	if blocks == 1 {
		return b
	}
	if wide, ok := e.wideMasks[b[0]]; ok {
		return wide
	}
	return zip(b, b, dtype.U64)
}

func (e *emitter) choose(condition, yes, no value) value {
	result := slices.Clone(e.maskFor(condition, len(yes)))
	for i, mask := range result {
		result[i] = mask.Select(yes[i], no[i])
	}
	return result
}
