package fourier

import (
	"github.com/tenon/tenon/backends/cpu/internal/isa"
	"github.com/tenon/tenon/backends/cpu/internal/micro"
	"github.com/tenon/tenon/core/dtype"
)

// An operator is one of these, or else fft.
type operator string

const (
	ifft  operator = "ifft"
	rfft  operator = "rfft"
	irfft operator = "irfft"
)

// A problem is all that a recipe depends on.
type problem struct {
	level           isa.Level
	operator        operator
	dtype           dtype.DType
	inputs, outputs int // in a row
}

// length returns the samples in a row.
func (p problem) length() int {
	if p.operator == irfft {
		return p.outputs
	}
	return p.inputs
}

// paired reports whether real samples go two at a time, as the parts of half as many complex numbers.
func (p problem) paired() bool {
	return (p.operator == rfft || p.operator == irfft) && p.length()%2 == 0
}

// A recipe is the way to take a row from an operator's input to its output.
type recipe struct {
	problem
	designer
	// reals loads an input that is not complex.
	reals *micro.Kernels
	row   method
}

func newRecipe(p problem) *recipe {
	r := &recipe{problem: p, designer: newDesigner(p.level, p.dtype.Complex())}
	if !p.dtype.In(dtype.Complexes) {
		r.reals = micro.For(p.level, p.dtype)
	}
	r.row = r.choose()
	return r
}

// A method transforms one row, by way of two buffers.
type method func(out micro.Ptr, in micro.Matrix, row, spare micro.Ptr)

func (r *recipe) choose() method {
	switch n := r.length(); {
	case r.operator == ifft:
		return r.whole(r.design(n, inverse, 1/float64(n)))
	case r.operator == irfft && r.paired():
		return r.fromEvenTerms(n)
	case r.operator == irfft:
		return r.fromOddTerms(n)
	case r.paired():
		return r.inPairs(n)
	default:
		return r.whole(r.design(n, forward, 1))
	}
}

func (r *recipe) whole(f transform) method {
	return func(out micro.Ptr, in micro.Matrix, row, spare micro.Ptr) {
		if r.reals == nil {
			r.move(row, in.At, in.Col, r.inputs)
		} else {
			in = r.reals.Widened(micro.Matrix{At: spare, Col: r.part()}, in, 1, r.inputs)
			r.zero(row, 0, 2*r.inputs)
			micro.Copy(row, r.Size, in.At, in.Col, r.inputs, r.part())
		}
		row, _ = f(row, spare)
		r.move(out, row, r.Size, r.outputs)
	}
}

func (r *recipe) inPairs(n int) method {
	f, unpair := r.design(n/2, forward, 0.5), r.mirrored(n, forward)
	return func(out micro.Ptr, in micro.Matrix, row, spare micro.Ptr) {
		r.reals.LoadRows(micro.Matrix{At: row}, in, 1, n)
		row, spare = f(row, spare)
		r.move(row.Add(n/2*r.Size), row, r.Size, 1)
		row, _ = unpair(row, spare)
		r.move(out, row, r.Size, r.outputs)
	}
}

// fromEvenTerms is the inverse of inPairs.
func (r *recipe) fromEvenTerms(n int) method {
	pair, f := r.mirrored(n, inverse), r.design(n/2, inverse, 1/float64(n))
	return func(out micro.Ptr, in micro.Matrix, row, spare micro.Ptr) {
		r.loadTerms(row, in, n, n/2+1)
		r.zero(row, n+1, n+2) // The last term is its own conjugate too.
		row, _ = f(pair(row, spare))
		r.move(out, row, r.Size, n/2)
	}
}

// fromOddTerms counts each term but the first twice, and keeps the real parts of the sums.
func (r *recipe) fromOddTerms(n int) method {
	f := r.design(n, inverse, 2/float64(n))
	// Multiply takes a whole vector, so ones follow the first term's half.
	half := r.table(micro.CacheLine/r.Size, func(i int) complex128 { return complex(min(float64(i)+0.5, 1), 0) })
	return func(out micro.Ptr, in micro.Matrix, row, spare micro.Ptr) {
		r.loadTerms(row, in, n, n)
		r.Multiply(row, half.address(), 1)
		row, _ = f(row, spare)
		micro.Copy(out, r.part(), row, r.Size, n, r.part())
	}
}

// loadTerms fills a length with the terms of a real row of n, and zeros. The first is its own conjugate, so only its real part counts.
func (r *recipe) loadTerms(row micro.Ptr, in micro.Matrix, n, length int) {
	given := min(r.inputs, n/2+1)
	r.move(row, in.At, in.Col, given)
	r.zero(row, 1, 2)
	r.zero(row, 2*given, 2*length)
}

// part returns the bytes of a real or imaginary part.
func (r *recipe) part() int { return r.Size / 2 }

// zero clears a range of parts.
func (r *recipe) zero(row micro.Ptr, from, to int) {
	clear(micro.Slice[byte](row, to*r.part())[from*r.part():])
}

func (r *recipe) move(dst, src micro.Ptr, stride, n int) {
	micro.Copy(dst, r.Size, src, stride, n, r.Size)
}
