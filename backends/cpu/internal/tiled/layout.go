package tiled

import (
	"math"
	"slices"

	"github.com/tenon/tenon/backends/cpu/internal/isa"
	"github.com/tenon/tenon/backends/cpu/internal/lanes"
	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/core/op"
)

// A space is what one program loops over: an axis of rows, and lanes that run through some
// axes as if they were one. A tile may cut the rows and the first of those, but holds the others whole.
type space struct {
	row   int
	lanes []int
}

// A layout is a way to cut a map into tiles. It never depends on the threads, since it fixes the order of sums.
type layout struct {
	space
	kind core.KernelKind
	// level has the programs' instructions, and width is its block's.
	level isa.Level
	width int
	// extent is a tile's length along each axis. Along the reduced one, that is a chunk.
	extent []int
	// cycles is the estimated time for each element.
	cycles float64
}

const (
	// Lanes run through at most this many axes, with this many elements in those that stay whole.
	mostLaneAxes   = 4
	mostInnerLanes = 512
	// A sum takes this many terms one after another, before the tree takes over.
	sequentialTerms = 64
	// A side of this many elements keeps a transposed tile's runs long enough for memory.
	transposeSide = 256
	// stagedTile is the elements that stay in the first-level cache, between a copy and the passes over it.
	stagedTile = 4096
	// residentBytes is what stays in a core's second-level cache from one pass to the next.
	residentBytes = 256 << 10
)

func (p *plan) bestLayout() layout {
	free := len(p.Shape)
	if p.reduced != none {
		free--
	}
	best := layout{cycles: math.Inf(1)}
	consider := func(row int, axes ...int) {
		l := p.cut(space{row, axes})
		// A row that would leave half of AVX-512's block empty is quicker in AVX2's.
		if l.level = p.Level; l.extent[l.lanes[0]]*p.inner(l.space) <= lanes.Width(isa.AVX2) {
			l.level = min(l.level, isa.AVX2)
		}
		l.width = lanes.Width(l.level)
		if l.cycles = p.estimate(&l); l.cycles < best.cycles {
			best = l
		}
	}
	withEachRow := func(axes ...int) {
		for row := free - 1; row >= 0; row-- {
			if !slices.Contains(axes, row) {
				consider(row, axes...)
			}
		}
	}
	choose := withEachRow
	if p.reduced != none {
		withEachRow(p.reduced)
		choose = func(axes ...int) { consider(p.reduced, axes...) }
	}
	var group []int
	for axis := free - 1; axis > 0; axis-- {
		choose(axis)
		group = slices.Concat([]int{axis}, group)
		if len(group) > 1 && len(group) <= mostLaneAxes && p.inner(space{lanes: group}) <= mostInnerLanes {
			choose(group...)
		}
	}
	if p.running != none && best.row == p.reduced && len(best.lanes) == 1 {
		// Threads cannot share a scan's rows, but its lanes may be cut anywhere without changing a bit.
		axis, tiles := best.lanes[0], p.Rows()/best.extent[best.lanes[0]]
		pieces := ceilDiv(p.Policy.Limits().MaxThreads, tiles)
		best.extent[axis] = evenly(p.Shape[axis], max(best.extent[axis]/pieces, min(best.extent[axis], transposeSide)), lanes.MaxWidth)
	}
	return best
}

// inner returns the lanes in one step along a space's first lane axis.
func (p *plan) inner(s space) int {
	n := 1
	for _, axis := range s.lanes[1:] {
		n *= p.Shape[axis]
	}
	return n
}

// laneCount returns the lanes in all of a space's tiles along one row.
func (p *plan) laneCount(s space) int { return p.Shape[s.lanes[0]] * p.inner(s) }

// cut chooses the sides of a space's tiles.
func (p *plan) cut(s space) layout {
	l := layout{space: s, kind: core.KernelElementwise, extent: slices.Repeat([]int{1}, len(p.Shape))}
	transposed := slices.ContainsFunc(p.operands, func(o operand) bool {
		return o.plain() && p.inBody(&o) && abs(o.strides[s.row]) == o.dtype.Size() && p.access(&o, s) == staged
	})
	switch {
	case p.running != none:
		l.kind = core.KernelScan
	case p.reduced == s.row:
		l.kind = core.KernelColumns
	case p.reduced != none:
		l.kind = core.KernelRows
	case transposed:
		l.kind = core.KernelTranspose
	}
	inner := p.inner(s)
	allRows, allLanes := p.Shape[s.row], p.laneCount(s)
	tile := p.Policy.Launch(core.Problem{Kind: l.kind, DType: p.Outputs[0].DType, Rows: p.Rows(), Length: p.Length()}).Tile

	rows, width := max(tile/allLanes, 1), tile
	switch {
	case transposed:
		if p.reduced != none {
			tile = min(tile, stagedTile)
		}
		width = max(tile/allRows, transposeSide)
		rows = max(tile/min(width, allLanes), transposeSide)
	case p.reduced == s.row && p.revisits():
		if width = min(max(residentBytes/4/allRows, transposeSide), tile); allLanes < 2*width {
			width = allLanes
		}
	}
	switch {
	case p.reduced == s.row:
		rows = sequentialTerms
	case p.sums():
		width = min(width, sequentialTerms*lanes.Width(p.Level))
	case p.reduced != none && p.running == none && !transposed && !p.revisits():
		// Leaders change ever more rarely as a chunk goes on.
		width *= 8
	}

	for _, axis := range s.lanes {
		l.extent[axis] = p.Shape[axis]
	}
	l.extent[s.row] = evenly(allRows, rows, 1)
	// Whole blocks keep every tile's start aligned, if a tile has room for them.
	steps, unit := max(width/inner, 1), lanes.MaxWidth/min(inner&-inner, lanes.MaxWidth)
	if unit > steps && inner > 1 {
		unit = 1
	}
	l.extent[s.lanes[0]] = evenly(p.Shape[s.lanes[0]], steps, unit)
	return l
}

// evenly returns the length of the fewest equal pieces of about the given length, in whole units.
func evenly(length, piece, unit int) int {
	return min(roundUp(ceilDiv(length, ceilDiv(length, piece)), unit), length)
}

func (p *plan) sums() bool {
	return slices.ContainsFunc(p.Nodes, func(n op.Node) bool { return n.Code == op.ReduceSum })
}

// revisits reports whether any element is used after a reduction, which takes a second pass.
func (p *plan) revisits() bool {
	for id, stage := range p.stages {
		if stage > 0 && (p.varies(op.NodeID(id)) || stage > 1) {
			return true
		}
	}
	return false
}

// varies reports whether a node changes along a row. In a map that does not reduce, all count as doing so.
func (p *plan) varies(id op.NodeID) bool { return p.reduced == none || p.variation[id].Has(p.reduced) }

// inBody reports whether an operand is used at each element, rather than once a row.
func (p *plan) inBody(o *operand) bool {
	return p.reduced == none || !o.written || o.strides[p.reduced] != 0
}
