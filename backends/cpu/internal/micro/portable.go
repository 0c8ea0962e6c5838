package micro

import (
	"math"
	"sync"

	"github.com/tenon/tenon/core/dtype"
)

const portablePanel = 8

type lane interface{ float32 | float64 | int32 }

func portable(t dtype.DType) loops {
	switch t {
	case dtype.F32:
		return wideKernels[float32]()
	case dtype.F64:
		return wideKernels[float64]()
	case dtype.I32:
		return wideKernels[int32]()
	case dtype.I8:
		return loops{gather: gather[int8, int32]}
	case dtype.BF16:
		return narrowKernels(bf16Values(), dtype.NewBFloat16)
	case dtype.F16:
		return narrowKernels(f16Values(), dtype.NewFloat16)
	case dtype.F8E4M3:
		return narrowKernels(e4m3Values(), dtype.NewFloat8E4M3)
	default:
		return narrowKernels(e5m2Values(), dtype.NewFloat8E5M2)
	}
}

func wideKernels[T lane]() loops {
	return loops{multiply: multiply[T], dot: dot[T], dotRows: 1, gather: gather[T, T], combine: combine[T]}
}

type narrowFloat interface {
	~uint8 | ~uint16
	Float32() float32
}

var (
	bf16Values = sync.OnceValue(values[dtype.BFloat16])
	f16Values  = sync.OnceValue(values[dtype.Float16])
	e4m3Values = sync.OnceValue(values[dtype.Float8E4M3])
	e5m2Values = sync.OnceValue(values[dtype.Float8E5M2])
)

// values lists every number of a narrow float by its bits.
func values[T narrowFloat]() []float32 {
	list := make([]float32, int(^T(0))+1)
	for bits := range list {
		list[bits] = T(bits).Float32()
	}
	return list
}

func narrowKernels[T narrowFloat](values []float32, round func(float64) T) loops {
	return loops{
		gather: func(dst Panels, src Matrix, rows, cols int) {
			for i := range rows {
				row := Slice[float32](dst.At.Add(i*dst.Row), cols)
				for j := range row {
					row[j] = values[*Element[T](src.From(i, j).At)]
				}
			}
		},
		narrow: func(dst, src Ptr, n int) {
			out := Slice[T](dst, n)
			for i, x := range Slice[float32](src, n) {
				out[i] = round(float64(x))
			}
		},
	}
}

func gather[T int8 | lane, W lane](dst Panels, src Matrix, rows, cols int) {
	for i := range rows {
		row := Slice[W](dst.At.Add(i*dst.Row), cols)
		for j := range row {
			row[j] = W(*Element[T](src.From(i, j).At))
		}
	}
}

func multiply[T lane](c, addend, a Matrix, b Panels, rows, depth, cols int, _ Stream) {
	for j := 0; j < cols; j += portablePanel {
		for i := range rows {
			var s0, s1, s2, s3, s4, s5, s6, s7 T
			left, right := a.From(i, 0).At, b.At
			for range depth {
				x, y := *Element[T](left), Element[[portablePanel]T](right)
				s0, s1, s2, s3 = s0+x*y[0], s1+x*y[1], s2+x*y[2], s3+x*y[3]
				s4, s5, s6, s7 = s4+x*y[4], s5+x*y[5], s6+x*y[6], s7+x*y[7]
				left, right = left.Add(a.Col), right.Add(b.Row)
			}
			sums := [portablePanel]T{s0, s1, s2, s3, s4, s5, s6, s7}
			width := min(portablePanel, cols-j)
			if addend.Col != 0 {
				for n, x := range Slice[T](addend.From(i, j).At, width) {
					sums[n] += x
				}
			}
			copy(Slice[T](c.From(i, j).At, width), sums[:])
		}
		b.At = b.At.Add(b.Next)
	}
}

func dot[T lane](c, a, b Matrix, _, depth, cols int, _ lead) {
	out := Slice[T](c.At, cols)
	for j := range out {
		out[j] = pairwiseDot(Slice[T](a.At, depth), Slice[T](b.From(0, j).At, depth))
	}
}

// pairwiseDot halves a long sum, since four chains alone would gather more error than a vector's many do.
func pairwiseDot[T lane](x, y []T) T {
	const longest = 512
	if half := len(x) / 2; len(x) > longest {
		return pairwiseDot(x[:half], y[:half]) + pairwiseDot(x[half:], y[half:])
	}
	var s0, s1, s2, s3 T
	for ; len(x) >= 4 && len(y) >= 4; x, y = x[4:], y[4:] {
		s0, s1, s2, s3 = s0+x[0]*y[0], s1+x[1]*y[1], s2+x[2]*y[2], s3+x[3]*y[3]
	}
	for i := range x {
		s0 += x[i] * y[i]
	}
	return (s0 + s1) + (s2 + s3)
}

func combine[T lane](x, y Matrix, rows, cols int, alpha, beta float64) {
	for i := range rows {
		row := Slice[T](x.From(i, 0).At, cols)
		for j := range row {
			if row[j] *= T(alpha); y.Col != 0 {
				row[j] += T(beta) * *Element[T](y.From(i, j).At)
			}
		}
	}
}

func eachInStrips(x Matrix, rows, cols int, visit func(x *float32, col int)) {
	for i := range rows {
		row := Slice[float32](x.From(i, 0).At, RoundUp(cols, Strip))
		for j := range row {
			visit(&row[j], j)
		}
	}
}

var portableFloats = Floats{
	ColumnMax: func(peaks Ptr, x Matrix, rows, cols int) {
		eachInStrips(x, rows, cols, func(x *float32, col int) {
			if peak := Element[float32](peaks.Add(4 * col)); *x > *peak {
				*peak = *x
			}
		})
	},
	ColumnExp: func(sums Ptr, x Matrix, peaks Ptr, rows, cols int, scale float32) {
		for col, peak := range Slice[float32](peaks, RoundUp(cols, Strip)) {
			var sum float32
			for row := range rows {
				x := Element[float32](x.From(row, 0).At.Add(4 * col))
				*x = float32(math.Exp(float64((*x - peak) * scale)))
				sum += *x
			}
			*Element[float32](sums.Add(4 * col)) += sum
		}
	},
	ColumnScale: func(x Matrix, factors Ptr, rows, cols int) {
		eachInStrips(x, rows, cols, func(x *float32, col int) { *x *= *Element[float32](factors.Add(4 * col)) })
	},
	Hide: func(x, keep Matrix, rows, cols int) {
		for i := range rows {
			for j, kept := range Slice[int32](keep.From(i, 0).At, cols) {
				if kept == 0 {
					*Element[float32](x.From(i, j).At) = float32(math.Inf(-1))
				}
			}
		}
	},
	MassAbove: func(x Ptr, n int, bound, peak, scale float32) float32 {
		mass := 0.0
		for _, x := range Slice[float32](x, n) {
			if !(x <= bound) {
				mass += math.Exp(float64((x - peak) * scale))
			}
		}
		return float32(mass)
	},
	Rank: func(ranks, words Ptr, n int) {
		all := Slice[int64](words, n)
		for i, word := range all {
			var smaller int64
			for _, other := range all {
				smaller += int64(uint64(other-word) >> 63)
			}
			Slice[int64](ranks, n)[i] = smaller
		}
	},
	Convolve: func(sums, weights, bias Matrix, x Ptr, taps []Tap, rows, cols int) {
		for j := 0; j < cols; j += portablePanel {
			for i := range rows {
				var s0, s1, s2, s3, s4, s5, s6, s7 float32
				filter, run, b := weights.From(i, 0).At, x.Add(4*j), *Element[float32](bias.From(i, 0).At)
				for _, tap := range taps {
					w, y := *Element[float32](filter.Add(int(tap.Weight))), Element[[portablePanel]float32](run.Add(int(tap.Input)))
					s0, s1, s2, s3 = s0+w*y[0], s1+w*y[1], s2+w*y[2], s3+w*y[3]
					s4, s5, s6, s7 = s4+w*y[4], s5+w*y[5], s6+w*y[6], s7+w*y[7]
				}
				*Element[[portablePanel]float32](sums.From(i, j).At) = [...]float32{s0 + b, s1 + b, s2 + b, s3 + b, s4 + b, s5 + b, s6 + b, s7 + b}
			}
		}
	},
	Alternate: func(dst, src Matrix, rows, cols int) {
		gather[float32, float32](Panels{At: dst.At, Row: dst.Row}, src, rows, cols)
	},
	FindBeyond: func(places Ptr, x Ptr, n int, bound float32, above bool) (found int) {
		list := Slice[int32](places, n)
		for i, x := range Slice[float32](x, n) {
			if within := above && x <= bound || !above && x >= bound; !within {
				list[found] = int32(i)
				found++
			}
		}
		return found
	},
}
