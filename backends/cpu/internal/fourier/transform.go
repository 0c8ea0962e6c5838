package fourier

import (
	"math"
	"math/cmplx"
	"runtime"
	"slices"

	"github.com/tenon/tenon/backends/cpu/internal/isa"
	"github.com/tenon/tenon/backends/cpu/internal/micro"
	"github.com/tenon/tenon/backends/cpu/internal/strided"
	"github.com/tenon/tenon/core/dtype"
)

// A transform takes a row in one buffer. It returns the buffer that has the result, and the one that is then spare.
type transform func(row, spare micro.Ptr) (micro.Ptr, micro.Ptr)

// A direction is the sign of a transform's exponent.
type direction int

const (
	forward direction = -1
	inverse direction = 1
)

// A designer makes the transforms of one complex dtype.
type designer struct {
	*micro.Complexes
	strided.Copier
	// points is the length of the longest row that they work on, and tableBytes the memory that they hold.
	points, tableBytes int
}

func newDesigner(level isa.Level, t dtype.DType) designer {
	return designer{Complexes: micro.ComplexesFor(level, t), Copier: strided.Copier{Level: level, Size: t.Size()}}
}

// A table is factors in the designer's dtype, with a cache line after them.
type table []byte

func (t table) address() micro.Ptr { return micro.Address(t) }

func (d *designer) table(length int, factor func(i int) complex128) table {
	// The allocator starts whole cache lines on one.
	t := make(table, micro.RoundUp(length*d.Size, micro.CacheLine)+micro.CacheLine)
	d.tableBytes += len(t)
	for i := range length {
		if d.Size == dtype.C64.Size() {
			micro.Slice[complex64](t.address(), length)[i] = complex64(factor(i))
		} else {
			micro.Slice[complex128](t.address(), length)[i] = factor(i)
		}
	}
	return t
}

// design returns a transform whose results are scaled.
func (d *designer) design(n int, sign direction, scale float64) transform {
	if d.convolves(n) {
		return d.byConvolution(n, sign, scale)
	}
	rows, _ := d.split(n)
	return d.asMatrix(rows, n/rows, sign, scale)
}

func (d *designer) convolves(n int) bool {
	rows, _ := d.split(n)
	return rows == 0
}

// radixes returns places in [micro.Radixes] of factors that make up n, and false if there are none.
func radixes(n int) (places []int, ok bool) {
	for place, radix := range slices.Backward(micro.Radixes[:]) {
		for ; n%radix == 0; n /= radix {
			if twos := n & -n; radix == 8 && twos == 16 {
				break // Two fours are quicker than an eight and a two.
			}
			places = append(places, place)
		}
	}
	return places, n == 1
}

// split returns the rows of the matrix as which n points are quickest to transform, and that cost.
// There are none if n has a large prime factor, or too few points to fill the vectors.
func (d *designer) split(n int) (rows int, cost float64) {
	lanes := micro.CacheLine / d.Size
	columnsCost := func(rows, cols int) (vectors float64) {
		places, ok := radixes(rows)
		if !ok {
			return math.Inf(1)
		}
		for _, place := range places {
			// Each group costs about one more butterfly.
			vectors += float64(rows * (micro.Count(cols, lanes) + 1))
			rows, cols = rows/micro.Radixes[place], cols*micro.Radixes[place]
		}
		return vectors
	}
	cost = math.Inf(1)
	for side := lanes; side*side <= n; side++ {
		if n%side == 0 {
			if c := columnsCost(side, n/side) + columnsCost(n/side, side); c < cost {
				rows, cost = side, c
			}
		}
	}
	return rows, cost
}

// columns returns the transform of each column of a matrix.
func (d *designer) columns(rows, cols int, sign direction) transform {
	type step struct {
		butterflies func(dst, src micro.Ptr, stage micro.Stage)
		stage       micro.Stage
		roots       table // keeps what stage points to
	}
	var steps []step
	places, _ := radixes(rows)
	for _, place := range places {
		radix := micro.Radixes[place]
		roots := d.table(rows/radix*(radix-1), func(i int) complex128 { return micro.Root(int(sign)*(i/(radix-1))*(i%(radix-1)+1), rows) })
		stage := micro.Stage{Roots: roots.address(), Groups: rows / radix, Run: cols * d.Size, Inverse: max(int(sign), 0)}
		steps = append(steps, step{d.Butterflies[place], stage, roots})
		rows, cols = rows/radix, cols*radix
	}
	return func(row, spare micro.Ptr) (micro.Ptr, micro.Ptr) {
		for i := range steps {
			steps[i].butterflies(spare, row, steps[i].stage)
			row, spare = spare, row
		}
		return row, spare
	}
}

// asMatrix transforms the columns, turns each element, transposes, and transforms the columns again (Bailey's four steps).
func (d *designer) asMatrix(rows, cols int, sign direction, scale float64) transform {
	n := rows * cols
	d.points = max(d.points, n)
	first, second := d.columns(rows, cols, sign), d.columns(cols, rows, sign)
	turns := d.table(n, func(i int) complex128 { return micro.Root(int(sign)*(i/cols)*(i%cols), n) * complex(scale, 0) })
	sides := []strided.Axis{{Length: cols, Dst: rows * d.Size, Src: d.Size}, {Length: rows, Dst: d.Size, Src: cols * d.Size}}
	return func(row, spare micro.Ptr) (micro.Ptr, micro.Ptr) {
		row, spare = first(row, spare)
		d.Multiply(row, turns.address(), n)
		d.Copy(spare, row, sides)
		return second(spare, row)
	}
}

// byConvolution takes any length, as a convolution with a chirp between two products with it (Bluestein's method).
func (d *designer) byConvolution(n int, sign direction, scale float64) transform {
	size := d.quickLength(2*n - 1)
	there, back := d.design(size, forward, 1), d.design(size, inverse, 1)
	chirp := func(i int) complex128 { return micro.Root(int(sign)*i*i, 2*n) }
	outer := d.table(n, chirp)
	// Scaling here, ahead of the way back, keeps its sums no larger than the result's.
	spectrum := d.transformed(there, size, func(i int) complex128 {
		return cmplx.Conj(chirp(min(i, size-i))) * complex(scale/float64(size), 0)
	})
	return func(row, spare micro.Ptr) (micro.Ptr, micro.Ptr) {
		d.Multiply(row, outer.address(), n)
		clear(micro.Slice[byte](row, size*d.Size)[n*d.Size:])
		row, spare = there(row, spare)
		d.Multiply(row, spectrum.address(), size)
		row, spare = back(row, spare)
		d.Multiply(row, outer.address(), n)
		return row, spare
	}
}

// quickLength returns the length, from least up to about twice that, whose transform costs least.
func (d *designer) quickLength(least int) (length int) {
	// Multiples of this unit split into whole vectors, and include a power of two.
	const unit = 64
	best := math.Inf(1)
	for n := micro.RoundUp(least, unit); n < 2*least+unit; n += unit {
		if _, smooth := radixes(n); smooth {
			if _, cost := d.split(n); cost < best {
				length, best = n, cost
			}
		}
	}
	return length
}

func (d *designer) transformed(f transform, length int, element func(i int) complex128) table {
	t := d.table(length, element)
	spare := slices.Clone(t)
	if result, _ := f(t.address(), spare.address()); result != t.address() {
		copy(t, spare)
	}
	runtime.KeepAlive(spare)
	return t
}

// mirrored returns the step between the n/2 + 1 terms of a real row, and the transform of its samples taken in pairs.
func (d *designer) mirrored(n int, sign direction) transform {
	terms := n/2 + 1
	d.points = max(d.points, terms)
	turns := d.table(terms, func(k int) complex128 { return micro.Root(int(sign)*k, n) * complex(0, float64(sign)) })
	return func(row, spare micro.Ptr) (micro.Ptr, micro.Ptr) {
		d.Mirror(spare, row, turns.address(), terms)
		return spare, row
	}
}
