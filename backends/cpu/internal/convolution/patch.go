package convolution

import "github.com/tenon/tenon/backends/cpu/internal/micro"

// A patch is the part of an image that a task reads, as f32 and with its padding. It has a plane for each channel
// and pair of residues. A plane's rows are pitch elements apart, so one run of a tap covers several rows of outputs.
type patch struct {
	kernels      *micro.Kernels
	floats       *micro.Floats
	down, across axis
	channels     int
	pitch        int
	planeBytes   int
	// at and widened are in scratch. widened has one channel's inputs, unless they are read where they lie.
	at      micro.Ptr
	widened micro.Matrix
}

func (p *patch) planes() int { return p.channels * len(p.down.residues) * len(p.across.residues) }

// cut chooses the largest tasks whose patches stay in the second cache, or else the smallest that fill the registers.
func (p *patch) cut() {
	const cachedElements, leastPositions, mostPositions, mostAcross = 96 << 10, 128, 4096, 256
	positions := min(cachedElements/p.planes(), mostPositions)
	if p.down.positions() == 1 {
		p.across.cut(max(positions/(1+p.down.halo), leastPositions))
	} else {
		p.across.cut(mostAcross)
	}
	// Rounding a row in place writes at least this many elements' worth.
	const leastPitch = 4
	p.pitch = max(p.across.most+p.across.halo, leastPitch)
	p.down.cut(max(positions/p.pitch-p.down.halo, leastPositions/p.pitch))
	// An odd number of cache lines spreads the planes over the cache's sets.
	p.planeBytes = micro.RoundUp((p.down.most+p.down.halo)*p.pitch*4, micro.CacheLine) | micro.CacheLine
}

func (p *patch) reserve(arena *micro.Arena) {
	wide := p.kernels.Wide
	// Loading writes past the last plane, and convolving reads past it.
	p.at = arena.Reserve(p.planes()*p.planeBytes + 4*max(wide.Panel, micro.Strip))
	p.widened = arena.Matrix(wide, min(p.down.reach(), p.down.inputs), min(p.across.reach(), p.across.inputs))
}

// offset returns where a pair of taps reads a channel for the first output.
func (p *patch) offset(channel int, down, across tap) int {
	plane := (channel*len(p.down.residues)+down.place)*len(p.across.residues) + across.place
	return plane*p.planeBytes + 4*(down.step*p.pitch+across.step)
}

// length returns the sums that hold some rows and columns of outputs. Those between the rows are of no use.
func (p *patch) length(rows, cols int) int { return (rows-1)*p.pitch + cols }

// load fills the planes from some channels of an image, which are step bytes apart.
func (p *patch) load(scratch micro.Ptr, x micro.Matrix, step int, down, across span) {
	rows, cols := p.down.reads(down), p.across.reads(across)
	plane, end := scratch+p.at, (down.count+p.down.halo)*p.pitch
	for range p.channels {
		var source micro.Matrix
		if rows.count > 0 && cols.count > 0 {
			source = p.kernels.Widened(p.widened.In(scratch), x.From(rows.start, cols.start), rows.count, cols.count)
		}
		for _, i := range p.down.residues {
			for _, j := range p.across.residues {
				p.loadPlane(micro.Slice[float32](plane, end), source, p.down.run(down, i), p.across.run(across, j))
				plane = plane.Add(p.planeBytes)
			}
		}
		x.At = x.At.Add(step)
	}
}

func (p *patch) loadPlane(plane []float32, source micro.Matrix, rows, cols run) {
	if rows.count == 0 || cols.count == 0 {
		clear(plane)
		return
	}
	start := rows.start*p.pitch + cols.start
	dst, src := micro.Matrix{At: micro.Address(plane[start:]), Row: 4 * p.pitch, Col: 4}, source.From(rows.source, cols.source)
	src.Row, src.Col = src.Row*p.down.inStride, src.Col*p.across.inStride
	switch p.across.inStride {
	case 1:
		p.kernels.Wide.LoadRows(dst, src, rows.count, cols.count)
	case 2:
		p.floats.Alternate(dst, src, rows.count, cols.count)
	default:
		for i := range rows.count {
			micro.Copy(dst.From(i, 0).At, dst.Col, src.From(i, 0).At, src.Col, cols.count, dst.Col)
		}
	}
	// The padding comes last, since loads write past the end of a row.
	clear(plane[:start])
	for range rows.count - 1 {
		micro.Fill(plane[start+cols.count:start+p.pitch], 0)
		start += p.pitch
	}
	clear(plane[start+cols.count:])
}
