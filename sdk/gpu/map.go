package gpu

import (
	"slices"

	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/sdk"
)

// Map implements [sdk.Primitives].
//
// A kernel is compiled for an expression and a kind of layout. Lengths, strides and params are its arguments.
func (d *Device) Map(m *op.Map) (sdk.Kernel, error) {
	f := newFrame(m.Shape, m.Inputs, m.Outputs, m.Counters)
	for _, w := range findWindows(m, f, packedWidth).of {
		f.operands[w.operand].packed = true
	}
	tile := func(aligned bool) (t tiling) {
		if m.Reduces() {
			t = d.tileReduction(m, f, aligned)
		} else {
			t = d.tileElementwise(f, aligned)
		}
		t.windows = findWindows(m, t.frame, t.width)
		for _, w := range t.windows.of {
			t.access[w.operand].alignment = max(t.access[w.operand].alignment, w.alignment)
		}
		return t
	}
	return d.tiledKernel(tile, m.Params, func(t *tiling) string { return printExpression(m, t) })
}

func (d *Device) tileReduction(m *op.Map, f frame, aligned bool) tiling {
	problem := core.Problem{Kind: core.KernelRows, Passes: slices.Max(m.Stages())}
	storesElements := false
	for _, store := range storesOf(m, varying(m, func(i int) bool { return f.operands[i].strides[along] != 0 })) {
		if store.varies {
			storesElements, problem.Passes = true, max(problem.Passes, store.stage+1)
		}
	}
	if (f.sharesOperand() || f.main().packed) && !storesElements {
		problem.Kind = core.KernelMatVec
	}
	t := d.tileTeams(f, problem, stateBytes(m), aligned)
	t.kernel = "map_reduce"
	if t.held() && t.launch.RowThreads < t.limits.WarpWidth {
		t.poolOutputs()
	}
	return t
}

// stateBytes bounds the size of what any pass reduces, as the structs of reducers.cuh.
func stateBytes(m *op.Map) int {
	stages := m.Stages()
	counts, largest := make([]int, slices.Max(stages)+1), 0
	for id, node := range m.Nodes {
		if node.Code.Reduces() {
			size := node.DType.Size()
			if node.Code == op.ArgMax || node.Code == op.ArgMin {
				size *= 2
			}
			counts[stages[id]]++
			largest = max(largest, size)
		}
	}
	return largest * slices.Max(counts)
}

// A variation says what changes along one axis.
type variation struct {
	nodes   []bool
	operand func(int) bool
}

// varying finds the nodes that depend on an operand that varies, other than through a reduction.
func varying(m *op.Map, operand func(int) bool) variation {
	v := variation{make([]bool, len(m.Nodes)), operand}
	for id, node := range m.Nodes {
		if i, ok := operandOf(m, node); ok {
			v.nodes[id] = operand(i)
		}
		for _, arg := range node.Arguments() {
			v.nodes[id] = v.nodes[id] || v.nodes[arg] && !node.Code.Reduces()
		}
	}
	return v
}

// operandOf returns the index in a frame of the operand that a node reads.
func operandOf(m *op.Map, node op.Node) (_ int, ok bool) {
	switch node.Code {
	case op.Load, op.Gather:
		return int(node.Imm), true
	case op.Count:
		return len(m.Inputs) + len(m.Outputs) + int(node.Imm), true
	default:
		return 0, false
	}
}

// A store is an [op.Store] with when it can happen, and whether it is made for each element or once for a row.
type store struct {
	op.Store
	operand, stage int
	varies         bool
}

func storesOf(m *op.Map, alongRow variation) []store {
	stages := m.Stages()
	stores := make([]store, len(m.Stores))
	for i, s := range m.Stores {
		operand, index := len(m.Inputs)+i, s.Value
		if s.Indexed {
			index = s.Index
		}
		stores[i] = store{
			Store: s, operand: operand, stage: max(stages[s.Value], stages[index]),
			varies: alongRow.operand(operand) || alongRow.nodes[s.Value] || alongRow.nodes[index] || !m.Reduces(),
		}
	}
	return stores
}
