package reference

import (
	"math"

	"github.com/tenon/tenon/core/dtype"
)

// cast returns the conversion between two real dtypes. It rounds once, except
// from a 64-bit integer to a narrow float, which no step asks for.
func cast(source, target dtype.DType) Func {
	if source == target {
		return identity
	}
	switch source {
	case dtype.I8:
		return castFrom[int8](target)
	case dtype.I16:
		return castFrom[int16](target)
	case dtype.I32:
		return castFrom[int32](target)
	case dtype.I64:
		return castFrom[int64](target)
	case dtype.Bool, dtype.U8, dtype.U16, dtype.U32, dtype.U64:
		return castFrom[uint64](target)
	case dtype.F8E4M3:
		return castFromNarrow(dtype.Float8E4M3.Float32, target)
	case dtype.F8E5M2:
		return castFromNarrow(dtype.Float8E5M2.Float32, target)
	case dtype.F16:
		return castFromNarrow(dtype.Float16.Float32, target)
	case dtype.BF16:
		return castFromNarrow(dtype.BFloat16.Float32, target)
	case dtype.F32:
		return castFrom[float32](target)
	default:
		return castFrom[float64](target)
	}
}

func castFromNarrow[T dtype.Element](widen func(T) float32, target dtype.DType) Func {
	if target == dtype.F32 {
		return unary(widen)
	}
	convert := castFrom[float32](target)
	return func(a, _ uint64) uint64 { return convert(bitsOf(widen(from[T](a))), 0) }
}

func castFrom[T number](target dtype.DType) Func {
	switch target {
	case dtype.Bool:
		return unary(func(a T) bool { return a != 0 })
	case dtype.I8:
		return castToInteger[T, int8](math.MinInt8, math.MaxInt8)
	case dtype.I16:
		return castToInteger[T, int16](math.MinInt16, math.MaxInt16)
	case dtype.I32:
		return castToInteger[T, int32](math.MinInt32, math.MaxInt32)
	case dtype.I64:
		return castToInteger[T, int64](math.MinInt64, math.MaxInt64)
	case dtype.U8:
		return castToInteger[T, uint8](0, math.MaxUint8)
	case dtype.U16:
		return castToInteger[T, uint16](0, math.MaxUint16)
	case dtype.U32:
		return castToInteger[T, uint32](0, math.MaxUint32)
	case dtype.U64:
		return castToInteger[T, uint64](0, math.MaxUint64)
	case dtype.F8E4M3:
		return castToNarrow[T](dtype.NewFloat8E4M3)
	case dtype.F8E5M2:
		return castToNarrow[T](dtype.NewFloat8E5M2)
	case dtype.F16:
		return castToNarrow[T](dtype.NewFloat16)
	case dtype.BF16:
		return castToNarrow[T](dtype.NewBFloat16)
	case dtype.F32:
		return unary(func(a T) float32 { return float32(a) })
	default:
		return unary(func(a T) float64 { return float64(a) })
	}
}

func castToNarrow[T number, R dtype.Element](round func(float64) R) Func {
	return unary(func(a T) R { return round(float64(a)) })
}

// castToInteger wraps an integer, and saturates a float.
func castToInteger[T number, R integer](lowest, highest R) Func {
	if dtype.For[T]().In(dtype.Integers) {
		return unary(func(a T) R { return R(a) })
	}
	return unary(func(a T) R {
		switch x := float64(a); {
		case math.IsNaN(x):
			return 0
		case x <= float64(lowest):
			return lowest
		case x >= float64(highest):
			return highest
		default:
			return R(x)
		}
	})
}
