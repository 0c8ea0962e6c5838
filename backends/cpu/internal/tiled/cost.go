package tiled

import (
	"slices"

	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
)

// instructions estimates what a node costs, in simple instructions on one block.
func instructions(n op.Node) int {
	blocks := max(n.DType.Size()/4, 1)
	switch {
	case n.Code == op.Const || n.Code == op.Param || n.Code == op.Bitcast:
		return 0
	case n.Code == op.Div || n.Code == op.Sqrt:
		return 4 * blocks
	case n.Code == op.Exp || n.Code == op.Exp2 || n.Code >= op.Log && n.Code <= op.Log10:
		return 8 * blocks
	case n.Code == op.Gather || n.Code == op.Rem || n.Code > op.Exp && !n.Code.Reduces():
		return 24 * blocks
	default:
		return blocks
	}
}

// work estimates the cycles that one block takes.
func (p *plan) work() float64 {
	const cyclesEach = 6
	total := 2 + len(p.Stores)
	for id, n := range p.Nodes {
		if p.varies(op.NodeID(id)) || n.Code.Reduces() {
			total += instructions(n)
		}
	}
	return float64(cyclesEach * total)
}

// The cycles that things take, beside the instructions.
const (
	perProgram, perRow = 100, 10
	// perFinish combines a row's lanes.
	perFinish = 40
	// perRun is the wait for memory at the start of a contiguous run, after which bytes come at a steady rate.
	perRun, perByte = 80, 1.0 / 32
	// perScalar is for an element that goes by itself.
	perScalar = 3
)

// estimate returns the cycles that a layout takes for each element.
func (p *plan) estimate(l *layout) float64 {
	rows, width := l.extent[l.row], l.extent[l.lanes[0]]*p.inner(l.space)
	row := perRow + p.work()*float64(ceilDiv(width, l.width)) + float64(perScalar*p.scalars(l.space)*width)
	for _, n := range p.Nodes {
		if n.Code.Reduces() && l.row != p.reduced {
			row += perFinish
		}
	}
	tile := float64(perProgram*(1+2*slices.Max(p.stages))) + row*float64(rows)
	for i := range p.operands {
		if o := &p.operands[i]; o.plain() && p.inBody(o) {
			tile += p.traffic(o, l)
		}
	}
	return tile / float64(rows*width)
}

// scalars counts the operations that would take a space's lanes one at a time.
func (p *plan) scalars(s space) (n int) {
	for id, node := range p.Nodes {
		gathers := node.Code == op.Gather && !p.wholeRuns(&p.operands[node.Imm], node.Args[0], s)
		multiplies := op.NodeID(id) == p.running && node.Code == op.Mul && node.DType == dtype.F64 && s.row != p.reduced
		if gathers || multiplies {
			n++
		}
	}
	for i, store := range p.Stores {
		// A store with only one place to go is a check, which rarely fires.
		if store.Indexed && p.output(i).dtype != 0 && p.Outputs[i].Length(-1) > 1 && !p.wholeRuns(p.output(i), store.Index, s) {
			n += 3
		}
	}
	return n
}

// traffic estimates the cycles that it takes to bring an operand's tile to a program, or back.
func (p *plan) traffic(o *operand, l *layout) (cycles float64) {
	all, here := o.count(p.Shape), o.count(l.extent)
	if all*o.dtype.Size() > residentBytes {
		elements, bytes := o.run(l.extent)
		cycles = float64(here/elements) * (perRun + perByte*float64(bytes))
	}
	if p.access(o, l.space) != staged {
		return cycles
	}
	copying := p.newStage(o, l.space, l.extent).cycles(p.Level)
	if all == here && !o.written {
		// It is the same in every tile, and is copied once for many.
		copying *= max(float64(op.Elements(l.extent))/float64(op.Elements(p.Shape)), 1.0/16)
	}
	return cycles + copying
}

// run returns how many of an operand's elements within a tile lie together in memory, and the bytes that they span.
func (o *operand) run(extent []int) (n, reach int) {
	// The processor's own prefetching crosses a gap of this size.
	const gap = 256
	n, reach = 1, o.dtype.Size()
	used := make([]bool, len(extent))
	for axis := 0; axis < len(extent); axis++ {
		if stride := abs(o.strides[axis]); !used[axis] && stride != 0 && stride < reach+gap && extent[axis] > 1 {
			n, reach = n*extent[axis], reach+stride*(extent[axis]-1)
			used[axis], axis = true, -1
		}
	}
	return n, reach
}
