package matmul

import (
	"math"

	"github.com/tenon/tenon/backends/cpu/internal/micro"
)

// Sizes of a block. Its part of b stays in the second cache while a's rows pass by.
const (
	blockDepth = 512
	blockRows  = 1056
	// streamDepth is the rows of an unpacked b that are read at a time: as many as the processor prefetches.
	streamDepth = 16
)

// tileCost estimates the time for tiles, in that of loading one element from a contiguous row.
func (p *product) tileCost() float64 {
	const transposing, gathering, multiplying = 4, 16, 0.25
	if p.b.kernels.Length > 1 {
		return math.Inf(1)
	}
	moving := func(o *operand, rows, cols int) float64 {
		switch elements := float64(rows) * float64(cols); {
		case o.rowsContiguous():
			return elements
		case o.columnsContiguous():
			return transposing * elements
		default:
			return gathering * elements
		}
	}
	// A row of the result takes whole vectors, and one vector is slower than its share of a panel.
	width := max(micro.RoundUp(p.n, max(p.wide().Panel/4, 8)), p.wide().Panel/3)
	return moving(&p.a, p.m, p.k)*float64(micro.Count(p.n, 256)) + moving(&p.b, p.k, p.n)*float64(micro.Count(p.m, blockRows)) +
		moving(&p.out, p.m, p.n) + multiplying*float64(p.m)*float64(p.k)*float64(width)
}

// tiles computes a product a tile of registers at a time, as outer products.
type tiles struct {
	epilogue
	depth  int // of a block
	height int // of a tile
	// pairs is set if both operands are multiplied as pairs.
	pairs *micro.Pairs
	// guard is set if pairs flush subnormal numbers.
	guard *underflowGuard
	// Each of these says that a matrix is used where it lies, with no copy in scratch.
	aInPlace, bInPlace, outInPlace bool
	// keepSums says that scratch holds the sums of a whole block, and not only of a tile's rows.
	keepSums bool

	strip, sums, unwoven micro.Matrix
	packed               micro.Panels
}

func newTiles(p *product, cut *plan, threads int) *tiles {
	wide := p.wide()
	t := &tiles{depth: blockDepth, height: wide.TileRows}
	const smallBytes = 32 << 10 // of a b that the first cache holds
	small := p.k*p.n*p.b.kernels.Size <= smallBytes && p.b.isWide()
	t.bInPlace = (p.m <= fewRows || small) && p.b.rowsContiguous() && p.b.kernels.Multiplies()
	if !t.bInPlace && !p.unpaired && p.a.kernels.Pairs != nil {
		t.pairs, t.depth, t.height = p.b.kernels.Pairs, 2*blockDepth, p.b.kernels.Pairs.TileRows
		if t.pairs.LeastExponent != nil {
			t.guard = new(underflowGuard)
		}
		if t.pairs.WholeTiles {
			// Chips with matrix registers have twice the cache, and are slowed most by reloading sums.
			t.depth *= 2
		}
	}
	if t.bInPlace && !small {
		t.depth = streamDepth
	}
	// Equal blocks leave no sliver at the end.
	t.depth = min(micro.RoundUp(micro.Count(p.k, micro.Count(p.k, t.depth)), max(p.a.kernels.Length, 4)), p.k)
	t.cut(p, cut, threads)

	t.epilogue = newEpilogue(p, cut, t.height)
	wholeTiles := t.pairs != nil && t.pairs.WholeTiles
	t.aInPlace = p.a.isWide() && (p.a.rowsContiguous() || p.n <= wide.Panel && p.m*p.k*wide.Size <= smallBytes)
	if t.pairs != nil {
		_, t.aInPlace = t.pairs.AsWords(p.a.Matrix, p.k)
		t.aInPlace = t.aInPlace && !wholeTiles
		t.unwoven = cut.Matrix(wide, micro.WeaveRows, cut.cols)
		t.packed = cut.Panels(wide, t.pairs.Words(t.depth), cut.cols)
	} else if !t.bInPlace {
		t.packed = cut.Panels(wide, t.depth, cut.cols)
	}
	if !t.aInPlace {
		t.strip = cut.Matrix(wide, stripTiles*t.height, t.depth)
	}
	plain := func(o *operand) bool { return o.isWide() && o.rowsContiguous() }
	t.outInPlace = !wholeTiles && plain(&p.out) && p.alpha == 1 && (!p.c.present() || plain(&p.c) && p.beta == 1)
	if t.keepSums = t.flipped || t.depth < p.k; t.outInPlace {
		return t
	}
	if t.keepSums {
		t.sums = cut.Matrix(wide, cut.rows, cut.cols)
	} else {
		t.sums = cut.Matrix(wide, t.height, cut.cols)
	}
	return t
}

// cut chooses the largest blocks that the cache allows and that go evenly round the threads.
func (t *tiles) cut(p *product, cut *plan, threads int) {
	const (
		packedBytes = 512 << 10
		streamBytes = 16 << 10 // of sums, which the first cache holds
	)
	wide := p.wide()
	mostCols := packedBytes / (blockDepth * wide.Size)
	if cut.name = "tiles"; t.bInPlace && p.m <= fewRows {
		cut.name, mostCols = "streamed tiles", micro.RoundUp(streamBytes/(p.m*wide.Size), wide.Panel)
	}
	down, across := micro.Count(p.m, blockRows), micro.Count(p.n, mostCols)
	for {
		cut.rows = micro.RoundUp(micro.Count(p.m, down), t.height)
		cut.cols = micro.RoundUp(micro.Count(p.n, across), wide.Panel)
		blocks := p.batches * micro.Count(p.m, cut.rows) * micro.Count(p.n, cut.cols)
		// Each new row of blocks packs b again, and each new column reads a again.
		canSplitRows, canSplitCols := cut.rows > 4*t.height, cut.cols > wide.Panel
		switch {
		case threads == 1, blocks >= 2*tasksPerThread*threads, blocks%threads == 0 && blocks > threads, !canSplitRows && !canSplitCols:
			return
		case canSplitCols && (!canSplitRows || 2*cut.cols > cut.rows):
			across++
		default:
			down++
		}
	}
}

func (*tiles) begin(micro.Ptr) {}

// stripTiles is the tiles of a that are transposed at a time, which makes whole squares.
const stripTiles = 4

func (t *tiles) block(scratch micro.Ptr, batch, i, j, rows, cols int) {
	a, b := t.a.Nth(batch).From(i, 0), t.b.Nth(batch).From(0, j)
	sums, addend := t.sums.In(scratch), micro.Matrix{}
	if t.outInPlace {
		sums, addend = t.out.Nth(batch).From(i, j), t.c.Nth(batch).From(i, j)
	}
	if t.aInPlace && t.bInPlace && t.outInPlace && t.depth == t.k {
		t.b.kernels.Multiply(sums, addend, a, t.b.kernels.Panels(b), rows, t.k, cols, t.a.kernels.Rows(a.From(t.height, 0)))
		return
	}
	for k := 0; k < t.k; k += t.depth {
		depth := min(t.depth, t.k-k)
		kernels, panels, steps := t.right(scratch, b.From(k, 0), depth, cols)
		// The first row of blocks sees all of b, and the first column all of a.
		if i == 0 && t.guard != nil {
			lower(&t.guard.right, t.pairs.LeastExponentInPanels(panels, steps, cols))
		}
		next := t.a.kernels.Rows(a)
		next.Step *= micro.Count(depth, steps)
		var strip micro.Matrix
		for row := 0; row < rows; row += t.height {
			source, height := a.From(row, 0), min(t.height, rows-row)
			if t.a.rowsContiguous() {
				strip = t.left(scratch, source, height, depth)
			} else if row%(stripTiles*t.height) == 0 {
				strip = t.left(scratch, source, min(stripTiles*t.height, rows-row), depth)
			}
			tile := sums
			if t.keepSums || t.outInPlace {
				tile = sums.From(row, 0)
			}
			next.At = source.From(t.height, 0).At
			kernels.Multiply(tile, addend.From(row, 0), strip, panels, height, steps, cols, next)
			if j == 0 && t.guard != nil {
				lower(&t.guard.left, t.pairs.LeastExponent(strip, height, steps))
			}
			strip = strip.From(t.height, 0)
			if k+depth == t.k && !t.outInPlace && !t.flipped {
				t.finish(scratch, tile, batch, i+row, j, height, cols)
			}
		}
		a, addend = a.From(0, depth/t.a.kernels.Length), sums
	}
	if t.flipped {
		t.finish(scratch, sums, batch, i, j, rows, cols)
	}
}

// right readies part of b, and returns the loops that read it and its depth as they count it.
func (t *tiles) right(scratch micro.Ptr, b micro.Matrix, depth, cols int) (*micro.Kernels, micro.Panels, int) {
	packed := t.packed.In(scratch)
	switch {
	case t.bInPlace && t.depth < t.k:
		return t.b.kernels, t.b.kernels.Streamed(b), depth
	case t.bInPlace:
		return t.b.kernels, t.b.kernels.Panels(b), depth
	case t.pairs != nil:
		t.pairs.Pack(packed, b, t.unwoven.In(scratch), depth, cols)
		return t.pairs.Kernels, packed, t.pairs.Words(depth)
	default:
		t.b.kernels.Load(packed, b, depth, cols)
		return t.wide(), packed, depth
	}
}

// left readies some rows of a.
func (t *tiles) left(scratch micro.Ptr, a micro.Matrix, rows, depth int) micro.Matrix {
	strip := t.strip.In(scratch)
	switch {
	case t.pairs != nil && t.aInPlace:
		strip, _ = t.pairs.AsWords(a, depth)
	case t.pairs != nil:
		t.pairs.PackRows(strip, a, rows, depth)
	case t.aInPlace:
		strip = a
	default:
		t.a.kernels.LoadRows(strip, a, rows, depth)
	}
	return strip
}
