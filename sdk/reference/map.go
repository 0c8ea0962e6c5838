package reference

import (
	"slices"

	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/sdk"
)

// Map interprets the nodes an element at a time. Each row takes one pass for
// each stage of reductions, and a last one that stores.
func (Device) Map(m *op.Map) (sdk.Kernel, error) {
	e := &evaluator{
		Map:      m,
		values:   make([]value, len(m.Nodes)),
		lines:    make([]line, len(m.Inputs)+len(m.Outputs)),
		counters: make([]int, len(m.Counters)),
	}
	passes := e.passes()
	return kernel("map", m, func(operands []tensor) {
		for row := range rows(m.Shape) {
			e.seek(operands, row)
			for _, pass := range passes {
				for i := range m.Length() {
					for _, act := range pass {
						act(i)
					}
				}
			}
		}
	})
}

// An evaluator holds a map's state within one row.
type evaluator struct {
	*op.Map
	values   []value // of each node, at the current element
	lines    []line  // the row of each input, then of each output
	counters []int   // at the row's first element
}

// An action computes a node, or stores one, at element i of the row.
type action func(i int)

func (e *evaluator) seek(operands []tensor, row []int) {
	for i, operand := range operands {
		e.lines[i] = operand.line(row...)
	}
	for i, counter := range e.Counters {
		e.counters[i] = counter.Start + offset(row, counter.Strides)
	}
}

func (e *evaluator) passes() [][]action {
	stages := e.Stages()
	roots := make([][]op.NodeID, slices.Max(stages)+1)
	sinks := make([][]action, len(roots))
	for id, node := range e.Nodes {
		if pass := stages[id] - 1; node.Code.Reduces() {
			roots[pass] = append(roots[pass], node.Args[0])
			sinks[pass] = append(sinks[pass], e.reduce(id))
		}
	}
	last := len(roots) - 1
	for output, store := range e.Stores {
		roots[last] = append(roots[last], store.Value)
		if store.Indexed {
			roots[last] = append(roots[last], store.Index)
		}
		sinks[last] = append(sinks[last], e.store(output))
	}
	passes := make([][]action, len(roots))
	for pass := range passes {
		passes[pass] = append(e.computeAll(roots[pass]), sinks[pass]...)
	}
	return passes
}

// computeAll returns the actions that compute some nodes from leaves and finished reductions.
func (e *evaluator) computeAll(roots []op.NodeID) []action {
	var actions []action
	seen := make([]bool, len(e.Nodes))
	var visit func(ids []op.NodeID)
	visit = func(ids []op.NodeID) {
		for _, id := range ids {
			if node := e.Nodes[id]; !seen[id] && !node.Code.Reduces() {
				seen[id] = true
				visit(node.Arguments())
				actions = append(actions, e.compute(node, &e.values[id]))
			}
		}
	}
	visit(roots)
	return actions
}

func (e *evaluator) compute(n op.Node, out *value) action {
	var args [3]*value
	for i, id := range n.Arguments() {
		args[i] = &e.values[id]
	}
	a, b, c := args[0], args[1], args[2]
	mask := ^uint64(0) >> (64 - 8*n.DType.Real().Size())

	switch n.Code {
	case op.Const:
		return func(int) { out.bits = n.Imm & mask }
	case op.Param:
		return func(int) { out.bits = e.Params[n.Imm] & mask }
	case op.Load:
		row := &e.lines[n.Imm]
		return func(i int) { *out = row.load(i) }
	case op.Gather:
		locate := e.locator(&e.lines[n.Imm], e.Inputs[n.Imm], n.Args[0])
		return func(i int) {
			*out = value{}
			if row, ok := locate(); ok {
				*out = row.load(i)
			}
		}
	case op.Count:
		start, stride := &e.counters[n.Imm], e.Counters[n.Imm].Strides[len(e.Shape)-1]
		return func(i int) { out.bits = uint64(*start+i*stride) & mask }
	case op.Real:
		return func(int) { out.bits = a.bits & mask }
	case op.Imag:
		if n.DType == dtype.F32 {
			return func(int) { out.bits = a.bits >> 32 }
		}
		return func(int) { out.bits = a.high }
	case op.Complex:
		if n.DType == dtype.C64 {
			return func(int) { out.bits = a.bits | b.bits<<32 }
		}
		return func(int) { *out = value{a.bits, b.bits} }
	case op.Select:
		return func(int) {
			if out.bits = c.bits; a.bits != 0 {
				out.bits = b.bits
			}
		}
	}
	f := Scalar(n.Code, n.DType, e.Nodes[n.Args[0]].DType)
	if b == nil {
		b = a
	}
	return func(int) { out.bits = f(a.bits, b.bits) }
}

func (e *evaluator) reduce(id int) action {
	node := e.Nodes[id]
	in, out := &e.values[node.Args[0]], &e.values[id]
	take := newFold(node.Code, e.Nodes[node.Args[0]].DType)
	return func(i int) { out.bits = take(i, in.bits) }
}

func (e *evaluator) store(output int) action {
	store := e.Stores[output]
	row, stored := &e.lines[len(e.Inputs)+output], &e.values[store.Value]
	if !store.Indexed {
		return func(i int) { row.store(i, *stored) }
	}
	locate := e.locator(row, e.Outputs[output], store.Index)
	return func(i int) {
		if row, ok := locate(); ok {
			row.store(i, *stored)
		}
	}
}

// locator returns a function that moves a row along its view's extra last axis, by the value of an index node.
func (e *evaluator) locator(row *line, view op.View, index op.NodeID) func() (moved line, inRange bool) {
	widen := cast(e.Nodes[index].DType, dtype.I64)
	length, stride := view.Length(-1), view.Stride(-1)
	return func() (line, bool) {
		place := int(widen(e.values[index].bits, 0))
		return line{row.start.Add(place * stride * row.size), row.stride, row.size}, 0 <= place && place < length
	}
}
