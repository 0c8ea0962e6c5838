package matmul

import "github.com/tenon/tenon/backends/cpu/internal/micro"

// fewRows is the most rows for which reading b once, where it lies, beats tiles.
const fewRows = 12

func (p *product) suitsDots() bool {
	// Adding up a vector's lanes costs more than a short dot product.
	return p.m <= fewRows && p.b.columnsContiguous() && p.a.kernels.Length == 1 && p.k >= 16*min(p.m, p.n) &&
		p.b.kernels.DotRows()+p.wide().DotRows() > 0
}

// dots takes the dot product of each of a's few rows with each of b's contiguous columns.
type dots struct {
	epilogue
	rows, sums micro.Matrix
	// columns holds some of b's columns when wide, unless Dot reads them in place.
	columns micro.Matrix
	inPlace bool
	// loaded holds the number of the batch that is in rows.
	loaded micro.Ptr
}

func newDots(p *product, cut *plan, threads int) *dots {
	const (
		mostSums = 2048
		// A block starts with nothing prefetched, so one that is smaller runs well below the speed of memory.
		leastBytes = 512 << 10
		// A quantized Dot decodes b again for each row of a.
		mostDecodings = 2
	)
	bytes := p.n * (p.k / p.b.kernels.Length) * p.b.kernels.Size
	blocks := max(min(bytes/leastBytes, micro.Count(4*tasksPerThread*threads, p.batches)), micro.Count(p.n*p.m, mostSums))
	if p.batches < tasksPerThread*threads {
		blocks = micro.RoundUp(blocks, threads)
	}
	cut.name, cut.rows, cut.cols = "dots", p.m, micro.RoundUp(micro.Count(p.n, blocks), micro.DotColumns)
	d := &dots{
		epilogue: newEpilogue(p, cut, p.m),
		rows:     cut.Matrix(p.wide(), p.m, p.k),
		sums:     cut.Matrix(p.wide(), p.m, cut.cols),
		inPlace:  p.b.kernels.DotRows() > 0 && (p.b.kernels.Length == 1 || p.m <= mostDecodings),
		loaded:   cut.Reserve(8),
	}
	if !d.inPlace {
		d.columns = cut.Matrix(p.wide(), micro.DotColumns, p.k)
	}
	return d
}

func (d *dots) begin(scratch micro.Ptr) { *micro.Element[int](scratch + d.loaded) = -1 }

func (d *dots) block(scratch micro.Ptr, batch, _, j, _, cols int) {
	rows, sums, b := d.rows.In(scratch), d.sums.In(scratch), d.b.Nth(batch).From(0, j)
	if loaded := micro.Element[int](scratch + d.loaded); *loaded != batch {
		d.a.kernels.LoadRows(rows, d.a.Nth(batch), d.m, d.k)
		*loaded = batch
	}
	if d.inPlace {
		d.b.kernels.Dot(sums, rows, b, d.m, d.k, cols)
	} else {
		columns := d.columns.In(scratch)
		for col := 0; col < cols; col += micro.DotColumns {
			width := min(micro.DotColumns, cols-col)
			d.b.kernels.LoadRows(columns, b.From(0, col).T(), width, d.k)
			d.wide().Dot(sums.From(0, col), rows, columns.T(), d.m, d.k, width)
		}
	}
	d.finish(scratch, sums, batch, 0, j, d.m, cols)
}
