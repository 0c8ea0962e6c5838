package gpu

import "github.com/tenon/tenon/core"

// NewPolicy returns the default block policy for a device.
func NewPolicy(limits core.BlockLimits) core.BlockPolicy { return policy{limits} }

type policy struct{ limits core.BlockLimits }

func (p policy) Limits() core.BlockLimits { return p.limits }

func (p policy) Launch(core.Problem) core.Launch {
	threads := min(256, p.limits.MaxThreads)
	return core.Launch{Threads: threads, RowThreads: threads, Tile: 1, Splits: 1}
}
