package gpu

import (
	"math/bits"

	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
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
	residentThreads = 1024
	// batchAccesses is the vectors that a thread asks for before it waits.
	batchAccesses = 4
	// scalarTile is the elements that it asks for where they come one at a time.
	scalarTile = 16
	// heldTile is the elements of a row that a thread keeps in registers between passes.
	heldTile = 32
	// prefetchedBytes is about the most that stays in the cache until it is used.
	prefetchedBytes = 6 << 20
	// columnThreads is the largest block for interleaved rows.
	columnThreads = 512
)

func (p policy) Limits() core.BlockLimits { return p.BlockLimits }

func (p policy) Launch(problem core.Problem) core.Launch {
	// Programs may ask about anything.
	within := func(n, most int) int { return min(max(n, 1), most) }
	problem.Length = within(problem.Length, op.MaxElements)
	problem.Rows, problem.Interleaved = within(problem.Rows, op.MaxElements), within(problem.Interleaved, op.MaxElements)
	problem.Vector = ceilPow2(within(problem.Vector, packedWidth))
	problem.Passes, problem.Streams = max(problem.Passes, 1), within(problem.Streams, op.MaxOperands)
	if !problem.DType.In(dtype.All) {
		problem.DType = dtype.F32
	}
	switch problem.Kind {
	case core.KernelTranspose:
		return p.transposeLaunch(problem)
	case core.KernelRows, core.KernelColumns, core.KernelMatVec, core.KernelScan:
		return p.teamLaunch(problem)
	case core.KernelMatMul:
		return p.productLaunch(problem)
	case core.KernelSort:
		return p.sortLaunch(problem)
	case core.KernelSelect, core.KernelSample:
		return p.selectLaunch(problem)
	case core.KernelAttention:
		return p.attentionLaunch(problem)
	case core.KernelQuantized:
		return p.quantizedLaunch(problem)
	case core.KernelFourier:
		return p.fourierLaunch(problem)
	case core.KernelDepthwise:
		return p.depthwiseLaunch(problem)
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

// elementwiseLaunch gives a thread one access, or enough elements to pay for finding its place.
func (p policy) elementwiseLaunch(problem core.Problem) core.Launch {
	threads, tile := p.threads(usualThreads), max(problem.Vector, batchAccesses)
	switch {
	case p.small(problem):
		tile = 1
	case problem.DType.Size() < 4 && problem.Vector == 1:
		tile = scalarTile / 2
	}
	return core.Launch{Threads: threads, RowThreads: threads, Tile: tile, Splits: 1}
}

// transposeLaunch covers a square whose lines are at least a cache line long, unless much of it would be empty.
func (p policy) transposeLaunch(problem core.Problem) core.Launch {
	edge, threads := 64, p.threads(2*usualThreads)
	switch size, shorter := problem.DType.Size(), min(problem.Length, problem.Interleaved); {
	case size > 4 || shorter <= edge/2:
		edge, threads = edge/2, p.threads(usualThreads/2)
	case size < 4 && problem.Vector == 1:
		threads = p.threads(usualThreads)
	case size < 4 && problem.Streams*size <= 2 && shorter >= 16*edge && staticRoom(p.BlockLimits) > 4*edge*(edge+2)*2:
		edge *= 2
	}
	tile := max(edge*edge/threads, problem.Vector)
	return core.Launch{Threads: p.threads(edge * edge / tile), RowThreads: max(edge/tile, 1), Tile: tile, Splits: 1}
}

func ceilDiv(n, d int) int { return (n + d - 1) / d }

// ceilPow2 returns the least power of two that is at least n.
func ceilPow2(n int) int { return 1 << bits.Len(uint(max(n, 1)-1)) }
