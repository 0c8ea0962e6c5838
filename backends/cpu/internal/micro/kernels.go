package micro

import (
	"github.com/tenon/tenon/backends/cpu/internal/isa"
	"github.com/tenon/tenon/core/dtype"
)

const (
	// Overshoot is the multiple of rows that [Kernels.Load] may write.
	Overshoot = 8
	// DotColumns is the columns that [Kernels.Dot] takes at a time, and the multiple that it may write.
	DotColumns = 4
)

// Kernels are the loops that read matrices of one dtype or quantized format. They compute in the wide dtype.
type Kernels struct {
	// Size is the bytes in a block of Length elements. Only a quantized format has more than one in a block.
	Size, Length int
	// Wide has the kernels of the wide dtype.
	Wide *Kernels
	// Panel is the columns in a panel.
	Panel int
	// TileRows is the rows of a product that one pass over a panel computes.
	TileRows int
	// Pairs is set if the processor multiplies this dtype faster in pairs.
	Pairs *Pairs
	loops
}

// loops are what differs between instruction sets. A narrow dtype may lack multiply and dot.
type loops struct {
	// multiply takes up to TileRows rows, and dot up to dotRows.
	multiply func(c, addend, a Matrix, b Panels, rows, depth, cols int, ahead Stream)
	dot      func(c, a, b Matrix, rows, depth, cols int, ahead lead)
	dotRows  int
	// dotSpan is the bytes of a column that fill a vector.
	dotSpan int
	// gather loads from any strides. Where they exist, widen takes its place
	// for contiguous rows, and transpose for up to 32 bytes of contiguous columns.
	gather, widen, transpose func(dst Panels, src Matrix, rows, cols int)
	// narrow rounds wide elements, and may write a multiple of 8. dst may be src.
	narrow  func(dst, src Ptr, n int)
	combine func(x, y Matrix, rows, cols int, alpha, beta float64)
}

// For returns the kernels of a float dtype, or of i8 or i32.
func For(level isa.Level, t dtype.DType) *Kernels {
	k := &Kernels{Size: t.Size(), Length: 1, Panel: portablePanel, TileRows: 6, loops: portable(t)}
	if k.Wide = k; t != t.Wide() {
		k.Wide = For(level, t.Wide())
	}
	accelerate(k, level, t)
	return k
}

// Multiplies reports whether Multiply exists. If not, load an operand and use Wide's.
func (k *Kernels) Multiplies() bool { return k.multiply != nil }

// DotRows returns the rows that one pass of Dot computes, or zero if there is no Dot.
func (k *Kernels) DotRows() int { return k.dotRows }

// Panels returns a matrix with contiguous rows as panels.
func (k *Kernels) Panels(m Matrix) Panels {
	return Panels{m.At, m.Row, k.Panel * k.Size, 0}
}

// Streamed is Panels for a matrix that no cache holds.
func (k *Kernels) Streamed(m Matrix) Panels {
	const rowsAhead = 16

	return Panels{m.At, m.Row, k.Panel * k.Size, rowsAhead * m.Row}
}

// Multiply sets c to a·b + addend. The addend may be c, or the zero Matrix. Only b is not
// wide, and only a may have any strides. Each element of a·b is one chain of additions
// in the order of depth, wherever it lies in c.
//
// It prefetches next, in which a row's Step covers [StreamStep] of depth, as the rows that follow a's first tile.
func (k *Kernels) Multiply(c, addend, a Matrix, b Panels, rows, depth, cols int, next Stream) {
	for i := 0; i < rows; i += k.TileRows {
		k.multiply(c.From(i, 0), addend.From(i, 0), a.From(i, 0), b, min(k.TileRows, rows-i), depth, cols, next)
		next.At = next.At.Add(k.TileRows * next.Row)
	}
}

// Rows returns the stream that runs along m's rows.
func (k *Kernels) Rows(m Matrix) Stream { return Stream{m.At, m.Row, StreamStep * m.Col / k.Length} }

// Dot sets c to a·b, where a's rows and b's columns are contiguous. Both a and c
// are wide, and c's rows are contiguous. It suits a few rows and a b that no cache holds.
func (k *Kernels) Dot(c, a, b Matrix, rows, depth, cols int) {
	const lookahead = 4096 // bytes, to cover the latency of memory
	passes, bytes := Count(rows, k.dotRows), depth/k.Length*k.Size
	group := DotColumns * Count(lookahead, DotColumns*max(bytes, CacheLine))
	ahead, share := lead{group * b.Col, b.Col, k.dotSpan / passes}, bytes
	if b.Col == bytes {
		// Memory is fastest when read in order.
		ahead.Gap, ahead.Step, share = ahead.Step, DotColumns*ahead.Step, DotColumns*bytes
	}
	if passes == 1 {
		k.dot(c, a, b, rows, depth, cols, ahead)
		return
	}
	// Later passes find a group of columns in cache, and each fetches its share of the next group.
	height := Count(rows, passes)
	for j := 0; j < cols; j += group {
		for i := 0; i < rows; i += height {
			ahead.Bytes = group*b.Col + share*i/(passes*height)
			k.dot(c.From(i, j), a.From(i, 0), b.From(0, j), min(height, rows-i), depth, min(group, cols-j), ahead)
		}
	}
}

// A lead is what dot prefetches as it reads some columns: four lines that are Gap apart,
// from Bytes after the first column, and Step further on for each vector of a column.
type lead struct{ Bytes, Gap, Step int }

// Combine sets x to alpha*x + beta*y, for wide floats in contiguous rows. y may be the zero Matrix.
func (k *Kernels) Combine(x, y Matrix, rows, cols int, alpha, beta float64) {
	k.combine(x, y, rows, cols, alpha, beta)
}

// Load widens src, which has any strides, into dst. It may write anything to the
// rest of the last panel, and if there is more than one row, to the rows up to a multiple of [Overshoot].
func (k *Kernels) Load(dst Panels, src Matrix, rows, cols int) {
	switch {
	case k.widen != nil && (src.Col == k.Size || cols == 1):
		k.widen(dst, src, rows, cols)
	case k.transpose != nil && src.Row == k.Size && rows > 1:
		side := 32 / k.Wide.Size
		for j := 0; j < cols; j += side {
			k.transpose(k.Wide.column(dst, j), src.From(0, j), rows, min(side, cols-j))
		}
	default:
		for j := 0; j < cols; j += k.Panel {
			k.gather(k.Wide.column(dst, j), src.From(0, j), rows, min(k.Panel, cols-j))
		}
	}
}

// LoadRows is Load into a matrix with contiguous rows.
func (k *Kernels) LoadRows(dst, src Matrix, rows, cols int) {
	k.Load(k.Wide.Panels(dst), src, rows, cols)
}

// Widened returns src with wide elements in contiguous rows: in scratch, unless it has those already.
func (k *Kernels) Widened(scratch, src Matrix, rows, cols int) Matrix {
	if k == k.Wide && src.Col == k.Size {
		return src
	}
	k.LoadRows(scratch, src, rows, cols)
	return scratch
}

func (k *Kernels) column(p Panels, j int) Panels {
	p.At = p.At.Add(j/k.Panel*p.Next + j%k.Panel*k.Size)
	return p
}

// Store rounds src into dst, which has any strides. It overwrites src, which is wide and from an [Arena].
func (k *Kernels) Store(dst, src Matrix, rows, cols int) {
	for i := range rows {
		from, to := src.From(i, 0).At, dst.From(i, 0).At
		switch {
		case k.narrow != nil && dst.Col == k.Size && cols%8 == 0:
			k.narrow(to, from, cols)
			continue
		case k.narrow != nil:
			k.narrow(from, from, cols)
		}
		Copy(to, dst.Col, from, k.Size, cols, k.Size)
	}
}

// Copy copies n elements of the given size between strided runs.
func Copy(dst Ptr, dstStride int, src Ptr, srcStride, n, size int) {
	switch {
	case dstStride == size && srcStride == size:
		copy(Slice[byte](dst, n*size), Slice[byte](src, n*size))
	case size == 1:
		copyRun[uint8](dst, dstStride, src, srcStride, n)
	case size == 2:
		copyRun[uint16](dst, dstStride, src, srcStride, n)
	case size == 4:
		copyRun[uint32](dst, dstStride, src, srcStride, n)
	case size == 8:
		copyRun[uint64](dst, dstStride, src, srcStride, n)
	default:
		copyRun[complex128](dst, dstStride, src, srcStride, n)
	}
}

func copyRun[T any](dst Ptr, dstStride int, src Ptr, srcStride, n int) {
	for i := range n {
		*Element[T](dst.Add(i * dstStride)) = *Element[T](src.Add(i * srcStride))
	}
}
