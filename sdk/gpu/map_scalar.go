package gpu

import (
	"fmt"

	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
)

// scalarRules choose the function of scalar.cuh for each node of a map.
type scalarRules struct {
	m *op.Map
	// approximate says that a few ulps of an f32 are lost in every result anyway.
	approximate bool
	// users counts the uses of each node in a map that reduces.
	users []int
}

func newScalarRules(m *op.Map) scalarRules {
	rules := scalarRules{m: m, users: make([]int, len(m.Nodes))}
	reduces, inexact, amplifies := m.Reduces(), false, false
	for _, node := range m.Nodes {
		inexact = inexact || node.Code >= op.Sqrt
		amplifies = amplifies || jumps(m, node)
		for _, arg := range node.Arguments() {
			if reduces {
				rules.users[arg]++
			}
		}
	}
	rules.approximate = inexact && !amplifies
	for _, output := range m.Outputs {
		rules.approximate = rules.approximate && output.DType.In(dtype.NarrowFloats)
	}
	return rules
}

// jumps reports whether a node can turn an ulp of its argument into a large difference.
func jumps(m *op.Map, node op.Node) bool {
	switch node.Code {
	case op.Floor, op.Ceil, op.Round, op.Trunc, op.Rem:
		return node.DType.In(dtype.Floats)
	case op.Cast:
		return node.DType.In(dtype.Integers) && m.Nodes[node.Args[0]].DType.In(dtype.Floats)
	default:
		return false
	}
}

// costly reports whether a node is worth a register between passes.
func costly(node op.Node) bool {
	return node.Code >= op.Sqrt || node.Code == op.Div || node.Code == op.Rem
}

// spell returns the expression that computes a node from its arguments.
func (r scalarRules) spell(id op.NodeID, args string) string {
	node := r.m.Nodes[id]
	name := TypeName(node.DType)
	switch {
	case node.Code == op.Cast:
		return fmt.Sprintf("cast<%s>(%s)", name, args)
	case node.Code == op.Bitcast:
		return fmt.Sprintf("bit_cast<%s>(%s)", name, args)
	case node.Code == op.Complex:
		return fmt.Sprintf("%s{%s}", name, args)
	case r.approximate && node.DType == dtype.F32 && (node.Code == op.Exp || node.Code == op.Erfc || node.Code == op.Div):
		return fmt.Sprintf("fast_%s(%s)", node.Code, args)
	case node.Code == op.Mul && node.DType.In(dtype.Floats) && r.users[id] > 1:
		// A scaled logit less the row's largest must be zero where it is the largest,
		// which it is not if only one of its uses is rounded.
		return fmt.Sprintf("rounded_product(%s)", args)
	default:
		return fmt.Sprintf("op_%s(%s)", node.Code, args)
	}
}
