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
	return launch
}

func (p policy) rowsLaunch(problem core.Problem) core.Launch {
	tile := max(batchAccesses*problem.Vector, scalarTile)
	if problem.Passes > 1 {
		return p.passesLaunch(problem, tile)
	}
	launch := p.team(problem.Length, tile, usualThreads)
	if problem.Kind == core.KernelScan {
		if problem.Rows < p.Processors {
			launch = p.team(problem.Length, heldTile, residentThreads/2)
		}
		launch.Prefetched = launch.RowThreads * launch.Tile
	}
	launch.Splits = p.fillingSplits(problem, launch)
	return launch
}

// passesLaunch keeps a row on the chip: in registers, in shared memory, or in that of several blocks.
func (p policy) passesLaunch(problem core.Problem, batch int) core.Launch {
	tile := heldTile
	if problem.Vector == 1 || problem.Length <= heldTile*p.WarpWidth/4 {
		tile = scalarTile
	}
	rowBytes := problem.Length * problem.DType.Size() * problem.Streams
	switch launch := p.team(problem.Length, tile, 2*usualThreads); {
	case launch.RowThreads*tile >= problem.Length:
		return launch
	case problem.Rows <= p.Processors/4 && problem.Length <= p.Processors*p.threads(usualThreads)*tile:
		launch = p.team(problem.Length, tile, usualThreads)
		launch.Splits = ceilDiv(problem.Length, launch.RowThreads*tile)
		return launch
	case rowBytes > p.SharedBytes/2 && rowBytes <= p.SharedBytes && problem.Rows >= p.Processors:
		return p.cached(problem, p.team(problem.Length, batch, residentThreads), p.SharedBytes)
	default:
		launch = p.team(problem.Length, batch, residentThreads/2)
		room := p.SharedBytes * 15 / 32 // leaves room for a second block
		launch.Splits = min(max(ceilDiv(rowBytes, room), p.Processors/problem.Rows), p.batches(problem, launch), p.Processors)
		return p.cached(problem, launch, room)
	}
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
	launch := p.team(problem.Length, max(scalarTile, problem.Vector), usualThreads/2)
	launch.RowTile = 2
	if problem.Vector == packedWidth {
		launch.RowTile = 4
	}
	launch.Prefetched = 4096
	launch.Splits = p.fillingSplits(problem, launch)
	return launch
}

// columnsLaunch spreads a block across enough interleaved rows to read whole cache lines, and the rest of it along them.
func (p policy) columnsLaunch(problem core.Problem) core.Launch {
	launch := core.Launch{Threads: p.threads(usualThreads), Tile: scalarTile, RowTile: problem.Vector, Splits: 1}
	accessBytes, lineBytes := problem.Vector*problem.DType.Size(), 256
	if problem.Vector > 1 {
		launch.Tile = max(heldTile/problem.Vector, batchAccesses)
	}
	if problem.Passes > 1 {
		for lineBytes > 64 && lineBytes*problem.Length*problem.Streams > p.SharedBytes/3 {
			lineBytes /= 2
		}
	}
	slots := min(max(lineBytes/accessBytes, 1), ceilPow2(ceilDiv(problem.Interleaved, problem.Vector)), 64)
	launch.RowThreads = min(launch.Threads/slots, ceilPow2(ceilDiv(problem.Length, launch.Tile)))
	if problem.Passes == 1 || launch.RowThreads*launch.Tile < problem.Length {
		launch.Splits = p.fillingSplits(problem, launch)
	}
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
