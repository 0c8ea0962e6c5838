package gpu

import (
	"math/bits"

	"github.com/tenon/tenon/core"
)

// NewPolicy returns the default block policy for a device.
//
// A vendor may wrap it and change its answers. Threads must be whole warps, and
// RowThreads a divisor of it: a power of two, or for contiguous rows whole warps.
// Tile and RowTile are powers of two. Blocks that split a row for a scan, or for
// more than one pass, wait for each other, so Splits of them must run at once.
func NewPolicy(limits core.BlockLimits) core.BlockPolicy { return policy{limits} }

type policy struct{ core.BlockLimits }

const (
	// usualThreads leaves a processor room for several blocks, so that some load while others compute.
	usualThreads = 256
	// residentThreads is about as many threads as keep a processor's memory requests full.
	residentThreads = 2048
	// batchAccesses is the vectors that a thread asks for before it waits.
	batchAccesses = 4
	// scalarTile is the elements that it asks for where they come one at a time.
	scalarTile = 16
	// heldTile is the elements of a row that a thread keeps in registers between passes.
	heldTile = 32
)

func (p policy) Limits() core.BlockLimits { return p.BlockLimits }

func (p policy) Launch(problem core.Problem) core.Launch {
	problem.Rows, problem.Length = max(problem.Rows, 1), max(problem.Length, 1)
	problem.Vector, problem.Passes = ceilPow2(problem.Vector), max(problem.Passes, 1)
	switch problem.Kind {
	case core.KernelTranspose:
		return p.transposeLaunch(problem)
	case core.KernelRows, core.KernelColumns, core.KernelMatVec, core.KernelScan:
		return p.teamLaunch(problem)
	case core.KernelMatMul:
		return p.productLaunch(problem)
	case core.KernelSort:
		return p.sortLaunch(problem)
	case core.KernelSelect:
		return p.selectLaunch(problem)
	case core.KernelScatter:
		return p.scatterLaunch(problem)
	default:
		return p.elementwiseLaunch(problem)
	}
}

// threads returns the block size nearest to n that the device allows.
func (p policy) threads(n int) int { return min(max(n, p.WarpWidth), p.MaxThreads) }

// small reports whether a thread for each element leaves the device idle. Such
// problems take a tile of one, whose kernel serves every layout.
func (p policy) small(problem core.Problem) bool {
	return problem.Rows <= p.Processors*usualThreads/problem.Length
}

func (p policy) elementwiseLaunch(problem core.Problem) core.Launch {
	threads, tile := p.threads(usualThreads), max(2*problem.Vector, scalarTile/2)
	if p.small(problem) {
		tile = 1
	}
	return core.Launch{Threads: threads, RowThreads: threads, Tile: tile, Splits: 1}
}

// transposeLaunch covers a square whose lines are at least a cache line long.
func (p policy) transposeLaunch(problem core.Problem) core.Launch {
	edge := 64
	if problem.DType.Size() > 4 {
		edge = 32
	}
	threads := p.threads(usualThreads)
	tile := max(edge*edge/threads, problem.Vector)
	return core.Launch{Threads: threads, RowThreads: max(edge/tile, 1), Tile: tile, Splits: 1}
}

func (p policy) teamLaunch(problem core.Problem) core.Launch {
	var launch core.Launch
	switch {
	case p.small(problem) && problem.Length <= usualThreads:
		threads := p.threads(usualThreads)
		return core.Launch{Threads: threads, RowThreads: min(ceilPow2(problem.Length), threads), Tile: 1, Splits: 1}
	case problem.Interleaved > 1:
		launch = p.columnsLaunch(problem)
	default:
		launch = p.rowsLaunch(problem)
	}
	launch.Splits = p.splits(problem, launch)
	return launch
}

// rowsLaunch gives a row as few threads as cover it in one batch, so short rows share a warp.
func (p policy) rowsLaunch(problem core.Problem) core.Launch {
	launch := core.Launch{Tile: max(batchAccesses*problem.Vector, scalarTile), RowTile: 1}
	most := p.threads(usualThreads)
	if problem.Passes > 1 && problem.Vector > 1 {
		launch.Tile = heldTile
	}
	if problem.Kind == core.KernelMatVec {
		launch.RowTile = 2
	}
	need := ceilDiv(problem.Length, launch.Tile)
	switch {
	case need <= p.WarpWidth:
		launch.RowThreads = ceilPow2(need)
	case need <= most, problem.Passes > 1 && need <= p.threads(2*usualThreads):
		launch.RowThreads = ceilDiv(need, p.WarpWidth) * p.WarpWidth
	default:
		launch.RowThreads = most
	}
	launch.Threads = launch.RowThreads * max(p.threads(usualThreads/2)/launch.RowThreads, 1)
	return launch
}

// columnsLaunch spreads a block across enough interleaved rows to read whole cache lines, and the rest of it along them.
func (p policy) columnsLaunch(problem core.Problem) core.Launch {
	launch := core.Launch{Threads: p.threads(usualThreads), Tile: scalarTile, RowTile: problem.Vector}
	lanes := 32
	if problem.Vector > 1 {
		launch.Tile = max(heldTile/problem.Vector, batchAccesses)
		if problem.Passes > 1 {
			lanes = 8
		}
	}
	lanes = min(lanes, ceilPow2(ceilDiv(problem.Interleaved, problem.Vector)))
	launch.RowThreads = min(launch.Threads/lanes, ceilPow2(ceilDiv(problem.Length, launch.Tile)))
	return launch
}

// splits returns how many blocks share a row: as many as hold it for several passes, or as fill the device.
func (p policy) splits(problem core.Problem, launch core.Launch) int {
	batches := ceilDiv(problem.Length, launch.RowThreads*launch.Tile)
	blocks := ceilDiv(problem.Rows, launch.Threads/launch.RowThreads*launch.RowTile)
	fill := p.Processors * residentThreads / launch.Threads / blocks
	switch {
	case problem.Passes > 1:
		return min(batches, p.Processors)
	case problem.Kind == core.KernelScan:
		return max(min(batches, fill/4, p.Processors), 1)
	default:
		return max(min(batches/2, fill, p.MaxBlocks), 1)
	}
}

func ceilDiv(n, d int) int { return (n + d - 1) / d }

// ceilPow2 returns the least power of two that is at least n.
func ceilPow2(n int) int { return 1 << bits.Len(uint(max(n, 1)-1)) }
