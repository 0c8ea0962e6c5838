package cpu

import (
	"math"

	"github.com/klauspost/cpuid/v2"

	"github.com/tenon/tenon/backends/cpu/internal/isa"
	"github.com/tenon/tenon/core"
)

// A blockPolicy chooses tile sizes and threads. A tile's size never depends on the
// threads, since it fixes the order of a sum.
type blockPolicy struct {
	level   isa.Level
	threads int
}

// sizes holds, for each kind of kernel, the elements in a tile, and the least work that pays for a thread.
var sizes = map[core.KernelKind]struct{ tile, grain int }{
	core.KernelElementwise: {tile: 1 << 12, grain: 1 << 15},
	core.KernelTranspose:   {tile: 1 << 16, grain: 1 << 15},
	core.KernelRows:        {tile: 1 << 14, grain: 1 << 14},
	core.KernelColumns:     {tile: 1 << 12, grain: 1 << 15},
	core.KernelScan:        {tile: 1 << 12, grain: 1 << 14},
	core.KernelSort:        {tile: 1 << 12, grain: 1 << 12},
	core.KernelScatter:     {tile: 1 << 12, grain: 1 << 15},
	core.KernelMatMul:      {tile: 1 << 16, grain: 1 << 16},
	core.KernelFourier:     {tile: 1 << 12, grain: 1 << 12},
	core.KernelAttention:   {tile: 1 << 12, grain: 1 << 14},
}

// smallWork is the elements below which full tiles of rows would be too few to share out.
const smallWork = 1 << 19

func (p blockPolicy) Limits() core.BlockLimits {
	return core.BlockLimits{
		WarpWidth:   max(p.level.VectorBytes()/4, 1),
		MaxThreads:  p.threads,
		MaxBlocks:   math.MaxInt,
		SharedBytes: max(cpuid.CPU.Cache.L2, 0),
		Processors:  p.threads,
	}
}

func (p blockPolicy) Launch(problem core.Problem) core.Launch {
	size, known := sizes[problem.Kind]
	if !known {
		size = sizes[core.KernelElementwise]
	}
	rows := max(problem.Rows, 1)
	work := float64(rows) * float64(problem.Length)
	threads := int(max(min(work/float64(size.grain), float64(p.threads)), 1))
	// Too few rows to go round evenly are shared between threads.
	sharing := 1
	if rows < 4*threads && rows%threads != 0 {
		sharing = threads
	}
	tile := size.tile
	if problem.Kind == core.KernelRows && work < smallWork {
		tile /= 4
	}
	return core.Launch{Threads: threads, RowThreads: sharing, Tile: tile, Splits: sharing}
}
