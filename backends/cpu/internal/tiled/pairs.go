package tiled

import (
	"slices"

	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
)

// pairStores joins two outputs whose elements alternate in memory, as those of an interleaved
// rotation do, into one of twice the size. That is contiguous, where each alone was not.
func pairStores(m *op.Map, outputs []operand) {
	for i, first := range m.Outputs {
		j, size := neighbour(m, i), first.DType.Size()
		if j < 0 || !first.DType.In(dtype.Floats) || size == 1 || !slices.Contains(outputs[i].strides, 2*size) {
			continue
		}
		taken := outputs[i].dtype != first.DType || outputs[j].dtype != first.DType
		if taken || m.Stores[i].Indexed && m.Stores[i].Index != m.Stores[j].Index {
			continue
		}
		m.Stores[i].Value = pair(m, m.Stores[i].Value, m.Stores[j].Value)
		outputs[i].dtype, outputs[j].dtype = m.Nodes[m.Stores[i].Value].DType, 0
	}
}

// neighbour returns the output that lies one element after the given one, or -1.
func neighbour(m *op.Map, output int) int {
	next := m.Outputs[output]
	next.Offset++
	return slices.IndexFunc(m.Outputs, next.Same)
}

// pair adds a node that has the bits of two floats side by side.
func pair(m *op.Map, first, second op.NodeID) op.NodeID {
	add := func(n op.Node) op.NodeID {
		m.Nodes = append(m.Nodes, n)
		return op.NodeID(len(m.Nodes) - 1)
	}
	if t := m.Nodes[first].DType; t.Size() > 2 {
		return add(op.Node{Code: op.Complex, DType: t.Complex(), Args: [3]op.NodeID{first, second}})
	}
	bits := func(x op.NodeID) op.NodeID {
		x = add(op.Node{Code: op.Bitcast, DType: dtype.U16, Args: [3]op.NodeID{x}})
		return add(op.Node{Code: op.Cast, DType: dtype.I32, Args: [3]op.NodeID{x}})
	}
	high := add(op.Node{Code: op.Shl, DType: dtype.I32, Args: [3]op.NodeID{bits(second), add(op.Node{Code: op.Const, DType: dtype.I32, Imm: 16})}})
	return add(op.Node{Code: op.Or, DType: dtype.I32, Args: [3]op.NodeID{bits(first), high}})
}
