package op

import (
	"slices"

	"github.com/tenon/tenon/core/dtype"
)

// Limits on a [Map], which keep its arguments within what a kernel launch can carry.
const (
	MaxOperands = 16 // inputs, outputs and counters together
	MaxParams   = 32
	MaxNodes    = 1024
)

// A Map evaluates scalar expressions at every index of Shape, and stores some of them.
//
// The last axis makes a row, and reductions run along it. One Map is thus an
// elementwise operator, a reduction, or a whole softmax or norm.
//
// A backend receives a Map in canonical form. No length is zero. Axes are merged
// where they can be, and ordered from the largest stride to the smallest: those
// of the first output, or if the map reduces, those of the input that varies
// most, with the reduced axis last whatever its stride. There is at least one
// axis, or two if the map reduces. Every node is used.
//
// An output overlaps no other operand, with one exception: in a map that does not
// reduce, it may be the very same view as an input that only Load reads.
type Map struct {
	Shape []int
	// Inputs and Outputs have the map's shape. One that a Gather reads, or an
	// indexed store writes, has one more axis at the end.
	Inputs, Outputs []View
	Counters        []Counter
	Params          []uint64
	Nodes           []Node
	// Stores[i] writes Outputs[i].
	Stores []Store
}

// A Counter is an operand that no memory holds: its value at index i is
// Start + Σ i[axis]*Strides[axis]. That stays true when axes are merged or reordered.
type Counter struct {
	Start   int
	Strides []int
}

// A Store writes a node to an output of the same dtype.
//
// An output whose stride is zero along an axis takes a value that is the same
// all along it, such as a row's sum; any of those indices may write it.
type Store struct {
	Value NodeID
	// If Indexed is set, the node Index (i32 or i64) gives the output's extra last index,
	// and nothing is written where that is out of range. Indices that meet at
	// one element all store the same value there.
	Indexed bool
	Index   NodeID
}

// Operands returns the inputs, then the outputs.
func (m *Map) Operands() (reads, writes []*View) { return pointers(m.Inputs), pointers(m.Outputs) }

// Length returns the length of a row.
func (m *Map) Length() int { return m.Shape[len(m.Shape)-1] }

// Rows returns the number of rows.
func (m *Map) Rows() int { return Elements(m.Shape[:len(m.Shape)-1]) }

// Reduces reports whether any node is a reduction.
func (m *Map) Reduces() bool {
	return slices.ContainsFunc(m.Nodes, func(n Node) bool { return n.Code.Reduces() })
}

// Stages returns, for each node, how many passes over a row must end before it
// is known. A reduction at stage s accumulates during pass s-1.
func (m *Map) Stages() []int {
	stages := make([]int, len(m.Nodes))
	for id, node := range m.Nodes {
		for _, arg := range node.Arguments() {
			stages[id] = max(stages[id], stages[arg])
		}
		if node.Code.Reduces() {
			stages[id]++
		}
	}
	return stages
}

// An AxisSet has bit i set for axis i.
type AxisSet uint32

// Has reports whether axis is in the set.
func (s AxisSet) Has(axis int) bool { return s>>axis&1 != 0 }

// Variation returns, for each node, the axes along which its value can change.
// A backend need not compute a node again as it moves along any other axis.
func (m *Map) Variation() []AxisSet {
	rank := len(m.Shape)
	sets := make([]AxisSet, len(m.Nodes))
	for id, node := range m.Nodes {
		for axis, stride := range m.leafStrides(node) {
			if axis < rank && stride != 0 && m.Shape[axis] > 1 {
				sets[id] |= 1 << axis
			}
		}
		for _, arg := range node.Arguments() {
			sets[id] |= sets[arg]
		}
		if node.Code.Reduces() {
			sets[id] &^= 1 << (rank - 1)
		}
	}
	return sets
}

func (m *Map) leafStrides(n Node) []int {
	switch n.Code {
	case Load, Gather:
		return m.Inputs[n.Imm].Strides
	case Count:
		return m.Counters[n.Imm].Strides
	default:
		return nil
	}
}

// DTypes returns every dtype that the map's nodes use.
func (m *Map) DTypes() dtype.Set {
	var set dtype.Set
	for _, node := range m.Nodes {
		set |= 1 << node.DType
	}
	return set
}

func pointers(views []View) []*View {
	list := make([]*View, len(views))
	for i := range views {
		list[i] = &views[i]
	}
	return list
}
