// Package tiled runs an [op.Map] or an [op.Scan] over cache-sized tiles.
//
// A tile is a few rows of lanes. A [layout] says which axis makes the rows, and which
// the lanes; it is the cheapest of all the choices, by a rough count of cycles. An operand
// that is contiguous or constant along the lanes is used where it lies, and any other
// passes through scratch. The expressions become programs of package lanes, so they go
// from their loads to their stores in registers.
//
// A map that reduces takes a pass over the tile for each stage of reductions. A long
// reduction is cut into chunks, whose results combine in a binary tree that the shape
// fixes. That keeps a sum's error pairwise, and its bits the same however threads share it.
package tiled

import (
	"slices"

	"github.com/tenon/tenon/backends/cpu/internal/isa"
	"github.com/tenon/tenon/backends/cpu/internal/lanes"
	"github.com/tenon/tenon/backends/cpu/internal/workers"
	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/sdk"
)

// Overread is the readable memory that must follow every operand, and the scratch.
const Overread = lanes.Overread

// An Engine prepares kernels.
type Engine struct {
	Level  isa.Level
	Policy core.BlockPolicy
	Pool   *workers.Pool
}

// Map prepares a map.
func (e Engine) Map(m *op.Map) sdk.Kernel { return e.analyze(m, none).kernel() }

// Scan prepares a scan, as a map in which one node carries its value along the row.
func (e Engine) Scan(s *op.Scan) sdk.Kernel {
	m := &op.Map{Shape: s.In.Shape, Inputs: []op.View{s.In}, Outputs: []op.View{s.Out}}
	m.Nodes = []op.Node{{Code: op.Load, DType: s.In.DType}}
	then := func(code op.Code, t dtype.DType) op.NodeID {
		last := op.NodeID(len(m.Nodes) - 1)
		m.Nodes = append(m.Nodes, op.Node{Code: code, DType: t, Args: [3]op.NodeID{last, last}})
		return last + 1
	}
	// Running in 64 bits keeps the error of a long f32 sum from growing.
	wide := widest(s.Accumulator)
	then(op.Cast, s.Accumulator)
	then(op.Cast, wide)
	running := then(s.Combine, wide)
	then(op.Cast, s.Accumulator)
	m.Stores = []op.Store{{Value: then(op.Cast, s.Out.DType)}}
	return e.analyze(m, running).kernel()
}

// none is no axis, and no node.
const none = -1

// A plan is a map with what is known about it. Its first axis has length 1, for a loop that needs no axis.
type plan struct {
	Engine
	*op.Map
	// reduced is the axis along which values combine, and running the node of a scan. Each may be none.
	reduced int
	running op.NodeID

	// operands are the inputs, the outputs and then the counters.
	operands  []operand
	variation []op.AxisSet
	stages    []int
	layout
}

func (e Engine) analyze(m *op.Map, running op.NodeID) *plan {
	m = m.Clone()
	m.Relayout(slices.Concat([]int{1}, m.Shape), func(strides []int) []int { return slices.Concat([]int{0}, strides) })
	operands := listOperands(m)
	pairStores(m, operands[len(m.Inputs):])
	p := &plan{Engine: e, Map: m, operands: operands, reduced: none, running: running, variation: m.Variation(), stages: m.Stages()}
	if m.Reduces() || running != none {
		p.reduced = len(m.Shape) - 1
	}
	if running != none {
		for id := int(running); id < len(m.Nodes); id++ {
			p.variation[id] |= 1 << p.reduced
		}
	}
	p.layout = p.bestLayout()
	return p
}

func listOperands(m *op.Map) (operands []operand) {
	add := func(o operand, strides []int, unit int) {
		o.base, o.strides = len(operands), make([]int, len(m.Shape))
		for axis, length := range m.Shape {
			if length > 1 {
				o.strides[axis] = strides[axis] * unit
			}
		}
		operands = append(operands, o)
	}
	for i, v := range slices.Concat(m.Inputs, m.Outputs) {
		add(operand{dtype: v.DType, written: i >= len(m.Inputs), indexed: v.Rank() > len(m.Shape)}, v.Strides, v.DType.Size())
	}
	for _, counter := range m.Counters {
		add(operand{}, counter.Strides, 1)
	}
	return operands
}

// An operand is an array in memory. A counter has no dtype, nor has an output that another one's store writes.
type operand struct {
	dtype dtype.DType
	// Within a tile it starts at an offset from one of the tile's bases. Strides are in bytes.
	base, offset int
	strides      []int
	// An indexed operand has one more axis, which strides leaves out.
	written, indexed bool
}

// external reports whether o belongs to the caller, and so has no padding to write to.
func (o *operand) external() bool { return o.base < op.MaxOperands }

// plain reports whether o is an array that is read or written in order.
func (o *operand) plain() bool { return o.dtype != 0 && !o.indexed }

// count returns how many different elements o has in a box of the given sides.
func (o *operand) count(sides []int) int {
	n := 1
	for axis, stride := range o.strides {
		if stride != 0 {
			n *= sides[axis]
		}
	}
	return n
}

func ceilDiv(n, unit int) int { return (n + unit - 1) / unit }
func roundUp(n, unit int) int { return ceilDiv(n, unit) * unit }
func abs(n int) int           { return max(n, -n) }
