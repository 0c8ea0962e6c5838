package micro

import (
	"math"

	"github.com/tenon/tenon/backends/cpu/internal/isa"
)

// Strip is the multiple of columns that the column kernels and Hide read and write.
const Strip = 16

// Floats are the loops, nearly all over f32, that softmax, selection and convolution need.
// Their matrices have contiguous rows, and their vectors one element for each column.
// An exponential that is too small to be normal may become zero.
type Floats struct {
	// ColumnMax raises each peak to the largest element of its column, ignoring NaN.
	ColumnMax func(peaks Ptr, x Matrix, rows, cols int)
	// ColumnExp replaces each element, which is no more than its peak, by exp((x-peak) * scale),
	// and adds each column to its sum.
	ColumnExp func(sums Ptr, x Matrix, peaks Ptr, rows, cols int, scale float32)
	// ColumnScale multiplies each column by its factor.
	ColumnScale func(x Matrix, factors Ptr, rows, cols int)
	// Hide sets x to -inf wherever keep, a matrix of i32, is zero.
	Hide func(x, keep Matrix, rows, cols int)
	// FindBeyond lists the places of the elements that are above the bound,
	// or else below it, or that do not compare with it. places has room for n of i32.
	FindBeyond func(places Ptr, x Ptr, n int, bound float32, above bool) (found int)
	// MassAbove sums exp((x-peak) * scale) over those of n elements that are above the bound, or NaN. n may be zero.
	MassAbove func(x Ptr, n int, bound, peak, scale float32) (mass float32)
	// Rank counts, for each of n i64s that are not negative, those that are smaller. It writes whole strips of i64.
	Rank func(ranks, words Ptr, n int)
	// Convolve sets each of up to [ConvolveRows] rows of sums to its bias, plus each tap's run of x times its weight
	// in the same row of weights. There may be no tap. It reads and writes whole strips.
	Convolve func(sums, weights, bias Matrix, x Ptr, taps []Tap, rows, cols int)
	// Alternate copies every other element of src's rows. It may read and write a strip past the end of each.
	Alternate func(dst, src Matrix, rows, cols int)
}

// ConvolveRows is the most rows that [Floats.Convolve] takes.
const ConvolveRows = 6

// A Tap says how many bytes into x its run starts, and how many into a row its weight lies.
type Tap struct{ Input, Weight int32 }

// FloatsFor returns the loops of an instruction set.
func FloatsFor(level isa.Level) *Floats {
	if floats, ok := acceleratedFloats[level]; ok {
		return floats
	}
	return &portableFloats
}

// Max returns the largest of n elements that is a number, or -inf. It overwrites a strip of scratch.
func (f *Floats) Max(x Ptr, n int, scratch Ptr) float32 {
	peaks := Slice[float32](scratch, Strip)
	peak := float32(math.Inf(-1))
	Fill(peaks, peak)
	if n >= Strip {
		f.ColumnMax(scratch, Strips(x), n/Strip, Strip)
	}
	for _, rest := range [...][]float32{peaks, Slice[float32](x, n)[n&^(Strip-1):]} {
		for _, v := range rest {
			if v > peak {
				peak = v
			}
		}
	}
	return peak
}

// Strips returns a vector as a matrix that is one strip wide.
func Strips(x Ptr) Matrix { return Matrix{x, 4 * Strip, 4} }

// Fill sets every element of x to v.
func Fill(x []float32, v float32) {
	for ; len(x) >= 4; x = x[4:] {
		*(*[4]float32)(x) = [4]float32{v, v, v, v}
	}
	for i := range x {
		x[i] = v
	}
}
