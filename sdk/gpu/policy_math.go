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

// selectLaunch shapes a selection, in which a thread keeps Tile keys in registers.
func (p policy) selectLaunch(problem core.Problem) core.Launch {
	threads, tile := p.threads(usualThreads), 32
	if problem.DType.Size() > 4 || problem.Length <= 8*threads {
		tile = 8
	}
	return core.Launch{Threads: threads, RowThreads: threads, Tile: tile, Splits: ceilDiv(problem.Length, threads*tile)}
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
