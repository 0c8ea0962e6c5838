package core

import (
	"math"
	"math/bits"

	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
)

// FFT returns the discrete Fourier transform of x over its last axis. It takes O(n log n) work at every length.
func FFT(x *Tensor) *Tensor { return fftOperator.call(x) }

// IFFT is the inverse of [FFT].
func IFFT(x *Tensor) *Tensor { return ifftOperator.call(x) }

// RFFT returns the first n/2 + 1 terms of the [FFT] of a real x. The rest are their conjugates.
func RFFT(x *Tensor) *Tensor { return rfftOperator.call(x) }

// IRFFT is the inverse of [RFFT], for a result of length n. Terms that x lacks are zero.
func IRFFT(x *Tensor, n int) *Tensor { return irfftOperator.with(irfftAttrs{&n}).call(x) }

var (
	fftOperator  = transforming("fft", dtype.All, forward.of)
	ifftOperator = transforming("ifft", dtype.All, func(b *op.Builder, rows op.View) op.View {
		sums := inverse.of(b, rows)
		l := b.Loop(sums.Shape)
		return l.Result(timesReal(l.Load(sums), 1/float64(rows.Shape[1])), sums.DType)
	})
	rfftOperator = transforming("rfft", dtype.Reals, realTransform)
)

// transforming defines an operator that maps the rows of a matrix to others.
func transforming(name string, types dtype.Set, transform func(b *op.Builder, rows op.View) op.View) *Operator {
	return define(definition[none]{
		name: name, inputs: "x", types: types, samples: onMatrix(""),
		lower: func(b *op.Builder, in []op.View, _ none) []op.View {
			return one(transformRows(b, in[0], func(rows op.View) op.View { return transform(b, rows) }))
		},
	}).Operator
}

func transformRows(b *op.Builder, x op.View, transform func(rows op.View) op.View) op.View {
	requireRank(b, "x", x, 1)
	last := x.Rank() - 1
	b.Require(x.Shape[last] > 0 && x.Shape[last] < longestTransform, ErrShape, "the length is %d, but must be from 1 up to 2^30", x.Shape[last])
	out := transform(b.Reshape(x, op.Elements(x.Shape[:last]), x.Shape[last]))
	return b.Reshape(out, withLength(x.Shape, last, out.Shape[1])...)
}

const (
	// longestTransform keeps the product of two indices within an i64.
	longestTransform = 1 << 30
	// A length up to widestRadix is one matrix product. So is a prime or a real transform up to widestDirect.
	widestRadix  = 40
	widestDirect = 512
)

// A direction is the sign of a transform's exponent.
type direction float64

const (
	forward direction = -1
	inverse direction = 1
)

// root returns e to the ±2πi·turn/n, as a complex number of dtype t.
func (d direction) root(turn op.Expr, n int, t DType) op.Expr {
	// Whole quarter turns are taken out in integers, so they are exact, and the angle that is left is small.
	length := turn.Param(float64(n))
	fourfold := turn.Apply(op.Rem, length).Times(4)
	quarters := fourfold.Add(length.Shr(1)).Div(length)
	rest := fourfold.Sub(quarters.Mul(length)).Cast(t.Real())
	angle := rest.Mul(rest.Param(math.Pi / 2 / float64(n)))
	cos, sin := angle.Apply(op.Cos), angle.Apply(op.Sin)
	even, near := quarters.And(quarters.Const(1)).Is(0), quarters.And(quarters.Const(2)).Is(0)
	cos, sin = even.Select(cos, sin.Neg()), even.Select(sin, cos)
	return near.Select(cos, cos.Neg()).WithImag(near.Select(sin, sin.Neg()).Mul(sin.Param(float64(d))))
}

// roots returns the matrix whose element [j, k] is the root for j·k of n.
func (d direction) roots(b *op.Builder, rows, columns, n int, t DType) op.View {
	l := b.Loop([]int{rows, columns})
	return l.Result(d.root(l.Index(0).Cast(I64).Mul(l.Index(1).Cast(I64)), n, t), t)
}

// of returns the unscaled transform of each row of a matrix.
func (d direction) of(b *op.Builder, rows op.View) op.View {
	rows = inDType(b, rows, floatType(rows.DType).Complex())
	return b.Reshape(d.digits(b, rows), rows.Shape...)
}

// digits transforms the last axis of x, and returns it split into the digits of the frequency, from the highest.
// Each stage is a product with a small matrix, and a turn of its results (Cooley and Tukey's method).
func (d direction) digits(b *op.Builder, x op.View) op.View {
	last, n := x.Rank()-1, x.Length(-1)
	radix := radixOf(n)
	direct := func(x op.View) op.View {
		if radix > widestDirect {
			return d.byConvolution(b, x)
		}
		rows := b.Reshape(x, x.Elements()/radix, radix)
		return b.Reshape(product{a: rows, b: d.roots(b, radix, radix, radix, x.DType), alpha: 1}.lower(b, x.DType), x.Shape...)
	}
	if radix == n {
		return direct(x)
	}
	partial := direct(x.SplitAxis(last, radix, n/radix).T()).T()
	l := b.Loop(partial.Shape)
	turned := l.Result(l.Load(partial).Mul(l.Load(d.roots(b, radix, n/radix, n, x.DType))), x.DType)
	return d.digits(b, turned).MoveAxis(last, -1)
}

// radixOf returns the factor of n for the next stage: a narrow one that leaves stages of about equal width, or else the smallest prime.
func radixOf(n int) int {
	stages := math.Ceil(math.Log(float64(n)) / math.Log(widestRadix))
	even, best := math.Pow(float64(n), 1/max(stages, 1)), 1
	for radix := 2; radix <= widestRadix && (best == 1 || float64(best) < even-0.5); radix++ {
		if n%radix == 0 {
			best = radix
		}
	}
	if best > 1 {
		return best
	}
	for prime := widestRadix + 1; prime*prime <= n; prime++ {
		if n%prime == 0 {
			return prime
		}
	}
	return n
}

// byConvolution transforms a length of any kind through transforms of one with small factors (Bluestein's method).
// Since 2jk = j² + k² - (k-j)², the transform is a convolution with a chirp, between two products with it.
func (d direction) byConvolution(b *op.Builder, x op.View) op.View {
	n, t := x.Length(-1), x.DType
	// That is at most 8 times a power of two.
	unit := 1 << (bits.Len(uint(2*n)) - 3)
	size, count := ceilDiv(2*n-1, unit)*unit, x.Elements()/n

	chirp := func(d direction, length int, f func(op.Expr) op.Expr) op.View {
		l := b.Loop([]int{1, length})
		return l.Result(d.root(f(l.Index(1).Cast(I64)).Square(), 2*n, t), t)
	}
	times := func(x, row op.View, scale float64) op.View {
		l := b.Loop(x.Shape)
		return l.Result(timesReal(l.Load(x).Mul(l.Load(row)), scale), t)
	}
	outer := chirp(d, n, func(j op.Expr) op.Expr { return j })
	wrapped := chirp(-d, size, func(j op.Expr) op.Expr { return j.Min(j.Param(float64(size)).Sub(j)) })

	signal := pad(b, times(b.Reshape(x, count, n), outer, 1), padAttrs{Before: []int{0, 0}, After: []int{0, size - n}})
	convolved := inverse.of(b, times(forward.of(b, signal), forward.of(b, wrapped), 1/float64(size)))
	return b.Reshape(times(convolved.Slice(1, 0, n, 1), outer, 1), x.Shape...)
}

func timesReal(z op.Expr, scale float64) op.Expr {
	return scaled(z.Real(), scale).WithImag(scaled(z.Imag(), scale))
}

func realTransform(b *op.Builder, rows op.View) op.View {
	n, t := rows.Shape[1], floatType(rows.DType).Complex()
	terms := n/2 + 1
	rows, out := inDType(b, rows, t.Real()), b.New(t, rows.Shape[0], terms)
	switch half := n / 2; {
	case n <= widestDirect:
		b.MatMul(op.MatMul{A: rows, B: asParts(b, forward.roots(b, n, terms, n, t)), Out: asParts(b, out), Alpha: 1})
	case n%2 == 1:
		b.Copy(out, forward.of(b, rows).Slice(1, 0, terms, 1))
	default:
		// Even and odd samples go through one transform of half the length, as real and imaginary parts.
		l := b.Loop([]int{rows.Shape[0], half})
		z := forward.of(b, l.Result(l.Load(rows.Slice(1, 0, half, 2)).WithImag(l.Load(rows.Slice(1, 1, half, 2))), t))
		turns := forward.roots(b, 2, terms, n, t).At(0, 1)
		unpack := func(start, count, step int, z, mirrored op.View) {
			l := b.Loop([]int{rows.Shape[0], count})
			term := forward.butterfly(l.Load(z), l.Load(mirrored), l.Load(turns.Slice(0, start, count, step)))
			l.Store(out.Slice(1, start, count, step), timesReal(term, 0.5))
			l.End()
		}
		unpack(1, half-1, 1, z.Slice(1, 1, half-1, 1), z.Slice(1, half-1, half-1, -1))
		unpack(0, 2, half, z.Slice(1, 0, 1, 1), z.Slice(1, 0, 1, 1))
	}
	return out
}

// butterfly goes between the transform of a real row and that of its samples taken in pairs, given a term and its mirror image.
func (d direction) butterfly(term, mirrored, turn op.Expr) op.Expr {
	mirrored = conjugate(mirrored)
	odd := timesReal(term.Sub(mirrored).Mul(turn), float64(d))
	return term.Add(mirrored).Add(odd.Imag().Neg().WithImag(odd.Real()))
}

type irfftAttrs struct {
	N *int `json:"n"` // nil for twice the terms less one
}

var irfftOperator = define(definition[irfftAttrs]{
	name: "irfft", inputs: "x", types: dtype.Complexes,
	samples: func(s sampler) []op.Sample {
		if s.length == 1 {
			return onMatrix(`"n": 13`)(s)
		}
		return onMatrix(`"n": 13`, "")(s)
	},
	lower: func(b *op.Builder, in []op.View, a irfftAttrs) []op.View {
		return one(transformRows(b, in[0], func(rows op.View) op.View {
			n := 2 * (rows.Shape[1] - 1)
			if a.N != nil {
				n = *a.N
			}
			b.Require(n > 0 && n < longestTransform, ErrArgument, "n is %d, but must be from 1 up to 2^30", n)
			return inverseRealTransform(b, rows.Slice(1, 0, min(rows.Shape[1], n/2+1), 1), n)
		}))
	},
})

func inverseRealTransform(b *op.Builder, terms op.View, n int) op.View {
	t, rows, half := terms.DType, terms.Shape[0], n/2
	padded := func(x op.View, length int) op.View {
		if x.Shape[1] == length {
			return x
		}
		return pad(b, x, padAttrs{Before: []int{0, 0}, After: []int{0, length - x.Shape[1]}})
	}
	// As a whole operator, it gets a device's own kernel. An infinity becomes NaN first, or the order of stages would decide where it does.
	ifft := func(z op.Expr, length int) op.View {
		nanOrZero := z.Real().Times(0).Add(z.Imag().Times(0))
		z = z.Real().Add(nanOrZero).WithImag(z.Imag().Add(nanOrZero))
		return ifftOperator.defaults.lower(b, one(padded(z.Loop().Result(z, t), length)))[0]
	}
	// The first term is its own conjugate, as is the last of an even length, so only their real parts count.
	load := func(l *op.Loop, v op.View) (z, first op.Expr) {
		z, first = l.Load(v), l.Index(1).Is(0)
		return first.Select(z.Real().Cast(t), z), first
	}
	if n%2 == 1 {
		// Each other term counts twice, and the real part of the sum is the result.
		l := b.Loop(terms.Shape)
		z, first := load(l, terms)
		sums := ifft(first.Select(z, z.Add(z)), n)
		l = b.Loop(sums.Shape)
		return l.Result(l.Load(sums).Real(), t.Real())
	}
	terms = padded(terms, half+1)
	turns := inverse.roots(b, 2, half, n, t).At(0, 1)
	l := b.Loop([]int{rows, half})
	z, _ := load(l, terms.Slice(1, 0, half, 1))
	mirrored, _ := load(l, terms.Slice(1, half, half, -1))
	return asParts(b, ifft(timesReal(inverse.butterfly(z, mirrored, l.Load(turns)), 0.5), half))
}
