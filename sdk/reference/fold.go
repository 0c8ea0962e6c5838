package reference

import (
	"math"

	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
)

// A fold takes element i of a row, and returns the reduction of the row so far.
// Element 0 starts a new row.
type fold func(i int, bits uint64) uint64

// newFold returns the fold of a reduction over elements of dtype t.
func newFold(code op.Code, t dtype.DType) fold {
	switch code {
	case op.ReduceSum:
		switch t {
		case dtype.F32:
			return floatSum[float32]()
		case dtype.F64:
			return floatSum[float64]()
		}
		return leftFold(Scalar(op.Add, t, t))
	case op.ReduceProd:
		return leftFold(Scalar(op.Mul, t, t))
	case op.ReduceMax:
		return leftFold(Scalar(op.Max, t, t))
	case op.ReduceMin:
		return leftFold(Scalar(op.Min, t, t))
	default:
		return placeOfBest(t, code == op.ArgMax)
	}
}

func leftFold(combine Func) fold {
	var result uint64
	return func(i int, bits uint64) uint64 {
		if i > 0 {
			bits = combine(result, bits)
		}
		result = bits
		return result
	}
}

func floatSum[T float]() fold {
	var s sum
	return func(i int, bits uint64) uint64 {
		if x := float64(from[T](bits)); i == 0 {
			s = sum{rounded: x}
		} else {
			s = s.plus(x)
		}
		return bitsOf(T(s.total()))
	}
}

func placeOfBest(t dtype.DType, largest bool) fold {
	key := sortKey(t, largest)
	isNaN := Scalar(op.Ne, dtype.Bool, t)
	var best, place uint64
	return func(i int, bits uint64) uint64 {
		rank := key(bits)
		if isNaN(bits, bits) != 0 {
			rank = 0
		}
		if i == 0 || rank < best {
			best, place = rank, uint64(i)
		}
		return place
	}
}

// A sum is a running f64 sum, with what its roundings have lost.
type sum struct{ rounded, lost float64 }

// plus finds the addition's exact error by Knuth's two-sum.
func (s sum) plus(x float64) sum {
	rounded := s.rounded + x
	taken := rounded - s.rounded
	return sum{rounded, s.lost + ((s.rounded - (rounded - taken)) + (x - taken))}
}

func (s sum) total() float64 {
	// An infinite sum has no meaningful loss, and adding a zero one would turn -0 into +0.
	if s.lost == 0 || math.IsNaN(s.lost) {
		return s.rounded
	}
	return s.rounded + s.lost
}
