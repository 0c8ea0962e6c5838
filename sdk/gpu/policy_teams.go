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
	case problem.Kind == core.KernelMatVec && problem.Length > usualThreads:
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
	var launch core.Launch
	switch tile, few := max(scalarTile, problem.Vector), problem.Rows < p.Processors; {
	case problem.Kind == core.KernelScan && few && problem.Vector > 1:
		launch = p.team(problem.Length, 2*tile, residentThreads/2)
	case problem.Kind == core.KernelScan:
		launch = p.team(problem.Length, tile, usualThreads)
	case few:
		launch = p.team(problem.Length, tile, residentThreads)
	default:
		launch = p.team(problem.Length, tile, residentThreads/2)
	}
	launch.Splits = p.fillingSplits(problem, launch)
	return launch
}

// passesLaunch keeps a row on the chip: in registers, in shared memory, or in those of several blocks.
func (p policy) passesLaunch(problem core.Problem) core.Launch {
	elementBytes, tile := problem.DType.Size()*problem.Streams, heldTile
	// Half a tile of wide elements is enough to keep memory busy, and compiles sooner.
	halves := problem.DType.Size() >= 4 && problem.Length <= scalarTile*usualThreads
	if problem.Vector == 1 || elementBytes > 8 || halves {
		tile = scalarTile
	}
	rowBytes := problem.Length * elementBytes
	most := residentThreads / 2
	if elementBytes == 4 && problem.Vector > 1 && problem.Rows >= p.Processors {
		most = residentThreads
	}
	if launch := p.team(problem.Length, tile, most); p.batches(problem, launch) == 1 {
		return launch
	}
	// Rows that the registers of the whole device nearly hold are split at every batch.
	launch := p.team(problem.Length, tile, usualThreads)
	if p.batches(problem, launch)*problem.Rows <= p.Processors/4 {
		launch = p.team(problem.Length, scalarTile, usualThreads/2)
	}
	if batches := p.batches(problem, launch); batches <= p.Processors && batches*problem.Rows <= 8*p.Processors {
		launch.Splits = batches
		return launch
	}
	batch := max(batchAccesses*problem.Vector, scalarTile)
	for _, blocks := range []int{4, 2, 1} {
		// A block that has a processor to itself leaves it idle between passes, so it must have few.
		if rowBytes <= p.room(blocks) && problem.Rows >= p.Processors && (blocks > 1 || problem.Passes == 2) {
			launch = p.cached(problem, p.team(problem.Length, batch, residentThreads/blocks), p.room(blocks))
			launch.Wave = blocks * p.Processors
			launch.Prefetched = prefetchedBytes / launch.Wave / elementBytes
			return launch
		}
	}
	launch = p.team(problem.Length, batch, residentThreads/4)
	if launch.Splits = max(ceilDiv(rowBytes, p.room(4)), p.Processors/problem.Rows); launch.Splits <= p.Processors {
		return p.cached(problem, launch, p.room(4))
	}
	launch = p.team(problem.Length, batch, residentThreads)
	launch.Splits = p.Processors
	return p.cached(problem, launch, p.room(1))
}

// room returns the shared memory for the rows of each of the blocks on a processor, less what a block needs besides.
func (p policy) room(blocks int) int { return max(p.SharedBytes/blocks-1536, 0) }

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
	tile, rows, most := max(scalarTile, problem.Vector), 2, usualThreads
	switch {
	case problem.Vector == packedWidth:
		rows, most = 4, 2*p.WarpWidth
	case problem.Vector > 1 && problem.Length > most*tile:
		tile, rows = 2*tile, 1
	case problem.Streams == 1 && problem.Length < most*tile:
		rows = 4
	}
	launch := p.team(problem.Length, tile, most)
	launch.RowTile, launch.Prefetched = rows, min(problem.Length, 4096)
	launch.Wave = prefetchedBytes / (launch.Prefetched * problem.DType.Size() * problem.Streams)
	if problem.Rows < p.Processors*rows {
		launch.Splits = p.fillingSplits(problem, launch)
	}
	return launch
}

// The bytes that a block reads side by side, from each step along interleaved rows.
const narrowLine, wideLine = 64, 256

// columnsLaunch spreads a block across enough interleaved rows to read whole cache lines, and the rest of it along them.
func (p policy) columnsLaunch(problem core.Problem) core.Launch {
	long := problem.Length > 4*scalarTile
	if long && (problem.Passes > 1 || problem.Kind == core.KernelScan) {
		return p.wholeColumnsLaunch(problem)
	}
	launch := core.Launch{Threads: p.threads(usualThreads), RowTile: problem.Vector, Tile: max(heldTile/problem.Vector, batchAccesses)}
	if problem.Vector == 1 && !long {
		launch.Tile = scalarTile
	}
	return p.spread(problem, launch, wideLine)
}

// wholeColumnsLaunch is for long rows that are better not split, since the blocks would have to wait for each other.
func (p policy) wholeColumnsLaunch(problem core.Problem) core.Launch {
	rows := min(problem.Vector, max(8/problem.DType.Size(), 1))
	launch := core.Launch{Threads: p.threads(columnThreads), RowTile: rows, Tile: scalarTile}
	if rows > 1 {
		launch.Tile /= 2
	}
	holders := func(line int) int { return ceilDiv(line*problem.Length*problem.Streams, p.columnRoom(launch)) }
	if problem.Passes > 1 && holders(narrowLine) > 1 {
		launch.Threads = p.threads(usualThreads)
		launch = p.spread(problem, launch, 2*narrowLine)
		line := launch.Threads / launch.RowThreads * rows * problem.DType.Size()
		launch.Splits = max(launch.Splits, min(holders(line), p.Processors))
		return p.cached(problem, launch, p.columnRoom(launch))
	}
	line := wideLine
	for line > narrowLine && (problem.Rows*problem.DType.Size()/line < p.Processors*3/4 || problem.Passes > 1 && holders(line) > 1) {
		line /= 2
	}
	launch = p.spread(problem, launch, line)
	if problem.Passes > 1 {
		launch = p.cached(problem, launch, p.columnRoom(launch))
	}
	return launch
}

// columnRoom leaves some of a block's room for combining its teams.
func (p policy) columnRoom(launch core.Launch) int {
	return max(p.room(residentThreads/launch.Threads)-launch.Threads*16, 1)
}

// spread lays a block's threads across a line of at most some bytes.
func (p policy) spread(problem core.Problem, launch core.Launch, line int) core.Launch {
	slots := min(line/(launch.RowTile*problem.DType.Size()), ceilPow2(ceilDiv(problem.Interleaved, launch.RowTile)), launch.Threads/4)
	launch.RowThreads = min(launch.Threads/max(slots, 1), ceilPow2(ceilDiv(problem.Length, launch.Tile)))
	launch.Splits = p.fillingSplits(problem, launch)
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
