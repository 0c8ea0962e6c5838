package gpu

import "github.com/tenon/tenon/core"

// productLaunch shapes a product of Rows outputs, each a sum of Length terms. A thread
// computes a square of Tile by Tile outputs, and Splits blocks share the terms.
func (p policy) productLaunch(problem core.Problem) core.Launch {
	const leastTerms = 128 // of a split, below which its partial sums cost more than they gain
	launch := core.Launch{Threads: p.threads(usualThreads), RowThreads: 16, Tile: 1}
	threads := launch.Threads * p.Processors
	switch {
	case problem.Rows >= 8*8*threads && problem.DType.Size() < 8:
		launch.Tile = 8
	case problem.Rows >= 4*4*threads/ceilDiv(problem.Length, leastTerms):
		launch.Tile = 4
	}
	wanted := 2 * threads * launch.Tile * launch.Tile / problem.Rows
	launch.Splits = max(1, min(wanted, problem.Length/leastTerms))
	return launch
}

// sortLaunch shapes a merge sort. RowThreads sort a run, with Tile entries each.
func (p policy) sortLaunch(problem core.Problem) core.Launch {
	const threadBytes = 64
	_, entryBytes := sortEntry(problem.DType, problem.Length)
	launch := core.Launch{Threads: p.threads(usualThreads), Tile: threadBytes / entryBytes, Splits: 1}
	launch.RowThreads = min(ceilPow2(ceilDiv(problem.Length, launch.Tile)), launch.Threads)
	return launch
}

// selectLaunch shapes a selection or a sample, in which a block has a row. If Splits is above
// one, that many groups of the row are first summed up all over the device.
func (p policy) selectLaunch(problem core.Problem) core.Launch {
	const leastGroups, fewThreads, mostThreads = 32, 128, 512
	threads := min(ceilPow2(problem.Length/16), mostThreads)
	for threads > fewThreads && problem.Rows*threads > 2*p.Processors*mostThreads {
		threads /= 2
	}
	// A sample's draws take a warp each, and where rows are few they should not wait for each other.
	if problem.Kind == core.KernelSample && problem.Rows*fewThreads <= p.Processors*mostThreads {
		threads = max(threads, fewThreads)
	}
	launch := core.Launch{Threads: p.threads(threads), RowThreads: p.threads(threads), Tile: groupSize / groupLanes, Splits: 1}
	if groups := ceilDiv(problem.Length, groupSize); groups >= leastGroups {
		launch.Splits = groups
	}
	return launch
}

// scatterLaunch shapes a scatter of Length slices. A thread adds at most Tile updates
// and one sum for every Tile more, so the square root of Length keeps both short.
func (p policy) scatterLaunch(problem core.Problem) core.Launch {
	tile := 32
	for tile*tile < problem.Length {
		tile *= 2
	}
	return core.Launch{Threads: p.threads(usualThreads), RowThreads: 1, Tile: tile, Splits: 1}
}

// attentionLaunch shapes attention for as many blocks as fill Rows processors, each over Length keys.
// A thread takes Tile keys at a time. The splits are those that finish soonest, in whole waves of blocks.
func (p policy) attentionLaunch(problem core.Problem) core.Launch {
	const (
		startKeys  = 384 // what it costs to start and end a block
		joinKeys   = 4   // and to join one more split
		mostSplits = 64
	)
	cost := func(splits int) int {
		return ceilDiv(problem.Rows*splits, p.Processors) * (problem.Length/splits + startKeys + joinKeys*splits)
	}
	launch := core.Launch{Threads: p.threads(usualThreads), Tile: 4, Splits: 1}
	launch.RowThreads = launch.Threads
	for splits := 2; splits <= mostSplits && problem.Rows <= 2*p.Processors; splits++ {
		if cost(splits) < cost(launch.Splits) {
			launch.Splits = splits
		}
	}
	return launch
}

// quantizedThreads is as many threads of a quantized product as a processor has registers for.
const quantizedThreads = 512

// quantizedLaunch shapes the product of a quantized weight with Rows rows, of Length groups of columns.
// A thread has one group of RowTile rows. Splits blocks take Tile rows of the weight at a time.
func (p policy) quantizedLaunch(problem core.Problem) core.Launch {
	launch := core.Launch{Threads: p.threads(ceilDiv(problem.Length, p.WarpWidth) * p.WarpWidth), Tile: 4, RowTile: 1}
	if launch.Threads <= quantizedThreads {
		launch.RowTile = min(problem.Rows, 2)
	}
	launch.RowThreads, launch.Splits = launch.Threads, p.Processors*max(quantizedThreads/launch.Threads, 1)
	return launch
}

// fourierLaunch shapes the transforms of Rows rows, of Length points. Splits blocks take RowTile rows at a time.
func (p policy) fourierLaunch(problem core.Problem) core.Launch {
	const pointsPerThread = 8
	threads := p.threads(min(max(ceilPow2(problem.Length/pointsPerThread), usualThreads), residentThreads))
	// Shared memory has two buffers for each row, and up to four more for tables.
	fitting := p.room(1)/(2*problem.Length*problem.DType.Size()) - 2
	rows := max(min(pointsPerThread*threads/problem.Length, problem.Rows/p.Processors, fitting), 1)
	return core.Launch{Threads: threads, RowThreads: threads, Tile: 1, RowTile: rows, Splits: max(residentThreads/threads, 1) * p.Processors}
}

// depthwiseLaunch shapes a convolution whose outputs are Rows columns of some Length. A thread has Tile outputs of one column.
func (p policy) depthwiseLaunch(problem core.Problem) core.Launch {
	launch := core.Launch{Threads: p.threads(usualThreads / 2), RowThreads: 1, Tile: 8, Splits: 1}
	if problem.Length <= launch.Tile/2 || problem.Rows <= p.Processors*usualThreads*launch.Tile/problem.Length {
		launch.Tile = 2
	}
	return launch
}
