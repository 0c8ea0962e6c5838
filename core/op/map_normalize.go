package op

import "slices"

// WithinLimits reports whether the map keeps to [MaxOperands], [MaxParams] and [MaxNodes].
func (m *Map) WithinLimits() bool {
	return len(m.Nodes) <= MaxNodes && len(m.Params) <= MaxParams && len(m.Inputs)+len(m.Outputs)+len(m.Counters) <= MaxOperands
}

// Clone returns a map that can be changed without changing m.
func (m *Map) Clone() *Map {
	return &Map{
		Shape: m.Shape, Inputs: slices.Clone(m.Inputs), Outputs: slices.Clone(m.Outputs), Counters: slices.Clone(m.Counters),
		Params: slices.Clone(m.Params), Nodes: slices.Clone(m.Nodes), Stores: slices.Clone(m.Stores),
	}
}

// Relayout gives the map a new shape. For each operand in turn (inputs, outputs,
// counters), restride maps its strides over the old shape to those over the new.
func (m *Map) Relayout(shape []int, restride func([]int) []int) {
	rank := len(m.Shape)
	for _, v := range Views(m) {
		v.Shape, v.Strides = slices.Concat(shape, v.Shape[rank:]), slices.Concat(restride(v.Strides[:rank]), v.Strides[rank:])
	}
	for i := range m.Counters {
		m.Counters[i].Strides = restride(m.Counters[i].Strides)
	}
	m.Shape = shape
}

// MoveAxisLast makes rows run along the given axis.
func (m *Map) MoveAxisLast(axis int) { m.permute(movedOrder(len(m.Shape), axis, len(m.Shape)-1)) }

func (m *Map) permute(order []int) {
	m.Relayout(pick(m.Shape, order), func(strides []int) []int { return pick(strides, order) })
}

// Normalize puts the map in the canonical form that [Map] describes.
func (m *Map) Normalize() {
	m.prune()
	free := len(m.Shape)
	if m.Reduces() {
		free--
	}
	order := axesByStride(m.Shape[:free], m.leadingStrides())
	merged := len(order)
	if m.Reduces() {
		order = append(order, free)
	}
	m.permute(order)

	var strides [][]int
	m.Relayout(m.Shape, func(s []int) []int { strides = append(strides, s); return s })
	shape, strides := MergeAxes(m.Shape[:merged], strides)
	next := -1
	m.Relayout(slices.Concat(shape, m.Shape[merged:]), func(s []int) []int {
		next++
		return slices.Concat(strides[next], s[merged:])
	})
}

// leadingStrides returns the strides of the operand that the axes are ordered by.
// An axis along which that operand repeats goes first.
func (m *Map) leadingStrides() []int {
	candidates := m.Outputs
	if m.Reduces() {
		candidates = slices.Concat(m.Inputs, m.Outputs)
	}
	size := func(v View) int {
		n := 1
		for axis, length := range m.Shape {
			if v.Strides[axis] != 0 {
				n *= length
			}
		}
		return n
	}
	strides := slices.Clone(slices.MaxFunc(candidates, func(v, w View) int { return size(v) - size(w) }).Strides)
	for axis, stride := range strides {
		if stride == 0 {
			strides[axis] = MaxBytes
		}
	}
	return strides
}

// prune drops the nodes that no store needs, and the operands that only they read.
// It also puts the plain stores first, so that a fault word never leads.
func (m *Map) prune() {
	used := make([]bool, len(m.Nodes))
	for _, store := range m.Stores {
		used[store.Value] = true
		used[store.Index] = used[store.Index] || store.Indexed
	}
	for id, node := range slices.Backward(m.Nodes) {
		for _, arg := range node.Arguments() {
			used[arg] = used[arg] || used[id]
		}
	}

	pruned := Map{Shape: m.Shape}
	renamed := make([]NodeID, len(m.Nodes))
	inputs, counters, params := map[uint64]uint64{}, map[uint64]uint64{}, map[uint64]uint64{}
	for id, node := range m.Nodes {
		if !used[id] {
			continue
		}
		for i, arg := range node.Arguments() {
			node.Args[i] = renamed[arg]
		}
		switch node.Code {
		case Load, Gather:
			node.Imm = carry(&pruned.Inputs, m.Inputs, inputs, node.Imm)
		case Count:
			node.Imm = carry(&pruned.Counters, m.Counters, counters, node.Imm)
		case Param:
			node.Imm = carry(&pruned.Params, m.Params, params, node.Imm)
		}
		renamed[id], pruned.Nodes = NodeID(len(pruned.Nodes)), append(pruned.Nodes, node)
	}
	for _, indexed := range []bool{false, true} {
		for i, store := range m.Stores {
			if store.Indexed == indexed {
				store.Value, store.Index = renamed[store.Value], renamed[store.Index]
				pruned.Stores, pruned.Outputs = append(pruned.Stores, store), append(pruned.Outputs, m.Outputs[i])
			}
		}
	}
	*m = pruned
}

// carry appends from[index] to the list unless it is there already, and returns its place.
func carry[T any](list *[]T, from []T, places map[uint64]uint64, index uint64) uint64 {
	place, ok := places[index]
	if !ok {
		place = uint64(len(*list))
		*list, places[index] = append(*list, from[index]), place
	}
	return place
}
