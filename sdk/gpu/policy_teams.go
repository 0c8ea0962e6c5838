package gpu

import "github.com/tenon/tenon/core"

// teamLaunch shapes the kernels in which threads share a row.
func (p policy) teamLaunch(problem core.Problem) core.Launch {
	switch {
	case p.small(problem) && problem.Length <= usualThreads:
		threads := p.threads(usualThreads)
		return core.Launch{Threads: threads, RowThreads: min(ceilPow2(problem.Length), threads), Tile: 1, Splits: 1}
	case problem.Interleaved > 1:
		return p.columnsLaunch(problem)
	case problem.Kind == core.KernelMatVec:
		return p.matVecLaunch(problem)
	default:
		return p.rowsLaunch(problem)
	}
}

// team gives a row as few threads as cover it in one batch, up to a limit, so short rows share a warp.
func (p policy) team(length, tile, most int) core.Launch {
	need := min(ceilDiv(length, tile), p.threads(most))
	launch := core.Launch{RowThreads: ceilPow2(need), Tile: tile, RowTile: 1, Splits: 1}
	if need > p.WarpWidth {
		launch.RowThreads = ceilDiv(need, p.WarpWidth) * p.WarpWidth
	}
	launch.Threads = launch.RowThreads * max(p.threads(usualThreads/2)/launch.RowThreads, 1)
	if need < p.WarpWidth {
		launch.Threads = p.threads(usualThreads)
	}
	return launch
}

func (p policy) rowsLaunch(problem core.Problem) core.Launch {
	// Threads that share a warp with other rows take a sector each, which keeps their accesses close together.
	const sectorBytes = 32
	if tile := max(min(sectorBytes/problem.DType.Size(), scalarTile), problem.Vector); problem.Length <= tile*p.WarpWidth {
		return p.team(problem.Length, tile, usualThreads)
	}
	if problem.Passes > 1 {
		return p.passesLaunch(problem)
	}
	tile, most := max(scalarTile, problem.Vector), 2*usualThreads
	if problem.Rows < p.Processors {
		most = residentThreads
	}
	launch := p.team(problem.Length, tile, most)
	launch.Splits = p.fillingSplits(problem, launch)
	return launch
}

// passesLaunch keeps a row on the chip: in registers, in shared memory, or in those of several blocks.
func (p policy) passesLaunch(problem core.Problem) core.Launch {
	tile, batch := heldTile, max(batchAccesses*problem.Vector, scalarTile)
	if problem.Vector == 1 {
		tile = scalarTile
	}
	rowBytes := problem.Length * problem.DType.Size() * problem.Streams
	if launch := p.team(problem.Length, tile, 2*usualThreads); p.batches(problem, launch) == 1 {
		return launch
	}
	if launch := p.team(problem.Length, scalarTile, usualThreads); p.batches(problem, launch)*problem.Rows <= 4*p.Processors && p.batches(problem, launch) <= p.Processors {
		launch.Splits = p.batches(problem, launch)
		return launch
	}
	launch := p.team(problem.Length, batch, residentThreads/2)
	room := p.SharedBytes * 15 / 32 // leaves room for a second block
	launch.Splits = min(max(ceilDiv(rowBytes, room), p.Processors/problem.Rows), p.batches(problem, launch), p.Processors)
	return p.cached(problem, launch, room)
}

// cached has a block keep as much of its rows as fits in some bytes.
func (p policy) cached(problem core.Problem, launch core.Launch, room int) core.Launch {
	rows := launch.Threads / launch.RowThreads * launch.RowTile
	launch.Cached = ceilDiv(p.batches(problem, launch), launch.Splits) * launch.RowThreads * launch.Tile
	if piece := p.WarpWidth * launch.Tile; rows == 1 {
		launch.Cached = min(launch.Cached, ceilDiv(problem.Length, piece)*piece)
	}
	launch.Cached = min(launch.Cached, room/(rows*problem.DType.Size()*problem.Streams))
	return launch
}

// matVecLaunch lets a thread use each element of the vector for several rows.
func (p policy) matVecLaunch(problem core.Problem) core.Launch {
	// Much more than this is evicted before it is used.
	const prefetchedBytes = 6 << 20
	launch := p.team(problem.Length, max(scalarTile, problem.Vector), usualThreads)
	launch.RowTile = 2
	if problem.Vector == packedWidth {
		launch = p.team(problem.Length, packedWidth, 2*p.WarpWidth)
		launch.RowTile = 4 / min(problem.Streams, 2)
	}
	launch.Prefetched = min(problem.Length, 4096)
	launch.Wave = prefetchedBytes / (launch.Prefetched * problem.DType.Size() * problem.Streams)
	launch.Splits = p.fillingSplits(problem, launch)
	return launch
}

// columnsLaunch spreads a block across enough interleaved rows to read whole cache lines, and the rest of it along them.
func (p policy) columnsLaunch(problem core.Problem) core.Launch {
	launch := core.Launch{Threads: p.threads(usualThreads), Tile: scalarTile, RowTile: problem.Vector, Splits: 1}
	accessBytes, lineBytes := problem.Vector*problem.DType.Size(), 256
	switch {
	case problem.Vector > 1:
		launch.Tile = max(heldTile/problem.Vector, batchAccesses)
	case problem.Passes > 1 || problem.Kind == core.KernelScan:
		launch.Threads = p.threads(columnThreads)
	case problem.Length > 4*scalarTile:
		launch.Tile = 2 * scalarTile
	}
	if problem.Passes > 1 {
		for lineBytes > 64 && lineBytes*problem.Length*problem.Streams > p.SharedBytes*15/32 {
			lineBytes /= 2
		}
	}
	slots := min(max(lineBytes/accessBytes, 1), ceilPow2(ceilDiv(problem.Interleaved, problem.Vector)), launch.Threads/4)
	// Where rows are few, narrower blocks fill the device for less than splitting them would cost.
	for (problem.Passes > 1 || problem.Kind == core.KernelScan) && slots*accessBytes > 64 && problem.Rows/slots/problem.Vector < p.Processors {
		slots /= 2
	}
	launch.RowThreads = min(launch.Threads/slots, ceilPow2(ceilDiv(problem.Length, launch.Tile)))
	launch.Splits = p.fillingSplits(problem, launch)
	if problem.Passes > 1 {
		launch = p.cached(problem, launch, p.SharedBytes*15/32)
	}
	return launch
}

func (p policy) batches(problem core.Problem, launch core.Launch) int {
	return ceilDiv(problem.Length, launch.RowThreads*launch.Tile)
}

// fillingSplits returns how many blocks must share a row for the device to be full.
func (p policy) fillingSplits(problem core.Problem, launch core.Launch) int {
	blocks := ceilDiv(problem.Rows, launch.Threads/launch.RowThreads*launch.RowTile)
	splits := min(p.Processors*residentThreads/launch.Threads/blocks, p.batches(problem, launch)/2, p.MaxBlocks)
	if problem.Passes > 1 || problem.Kind == core.KernelScan {
		// These blocks wait for each other, which pays only where most of the device would be idle.
		if splits = min(splits, p.Processors); blocks >= p.Processors/2 {
			return 1
		}
	}
	return max(splits, 1)
}
