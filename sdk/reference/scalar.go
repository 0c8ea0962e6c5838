package reference

import (
	"math"
	"unsafe"

	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
)

// A Func computes one element from the bits of one or two others.
// Bits lie at the low end of a word, with zeros above them, and a bool is 0 or 1.
type Func func(a, b uint64) uint64

// Scalar returns the meaning of a node that has the dtype result and whose
// first argument has the dtype arg. It covers Cast, Bitcast, arithmetic,
// comparisons, logic and the functions of floats, and is nil for other codes.
func Scalar(code op.Code, result, arg dtype.DType) Func {
	switch code {
	case op.Cast:
		return cast(arg, result)
	case op.Bitcast:
		return identity
	}
	switch arg {
	case dtype.Bool:
		if code == op.Not {
			return func(a, _ uint64) uint64 { return a ^ 1 }
		}
		return integerFunc[uint8](code)
	case dtype.I32:
		return integerFunc[int32](code)
	case dtype.I64:
		return integerFunc[int64](code)
	case dtype.U32:
		return integerFunc[uint32](code)
	case dtype.U64:
		return integerFunc[uint64](code)
	case dtype.F32:
		return floatFunc[float32](code)
	case dtype.F64:
		return floatFunc[float64](code)
	default:
		return nil
	}
}

type (
	integer interface {
		int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64
	}
	float  interface{ float32 | float64 }
	number interface{ integer | float }
)

// from and bitsOf reinterpret a word's low bytes, which come first on every machine that tenon runs on.
func from[T dtype.Element](bits uint64) T { return *(*T)(unsafe.Pointer(&bits)) }

func bitsOf[T dtype.Element](x T) (bits uint64) {
	*(*T)(unsafe.Pointer(&bits)) = x
	return bits
}

func identity(a, _ uint64) uint64 { return a }

func unary[T, R dtype.Element](f func(T) R) Func {
	return func(a, _ uint64) uint64 { return bitsOf(f(from[T](a))) }
}

func binary[T, R dtype.Element](f func(a, b T) R) Func {
	return func(a, b uint64) uint64 { return bitsOf(f(from[T](a), from[T](b))) }
}

func numberFunc[T number](code op.Code) Func {
	switch code {
	case op.Neg:
		return unary(func(a T) T { return -a })
	case op.Add:
		return binary(func(a, b T) T { return a + b })
	case op.Sub:
		return binary(func(a, b T) T { return a - b })
	case op.Mul:
		return binary(func(a, b T) T { return a * b })
	case op.Max:
		return binary(func(a, b T) T { return max(a, b) })
	case op.Min:
		return binary(func(a, b T) T { return min(a, b) })
	case op.Eq:
		return binary(func(a, b T) bool { return a == b })
	case op.Ne:
		return binary(func(a, b T) bool { return a != b })
	case op.Lt:
		return binary(func(a, b T) bool { return a < b })
	case op.Le:
		return binary(func(a, b T) bool { return a <= b })
	default:
		return nil
	}
}

func integerFunc[T integer](code op.Code) Func {
	switch code {
	case op.Abs:
		return unary(func(a T) T {
			if a < 0 {
				return -a
			}
			return a
		})
	case op.Div:
		return zeroOverZero(binary(func(a, b T) T { return a / b }))
	case op.Rem:
		return zeroOverZero(binary(func(a, b T) T { return a % b }))
	case op.Not:
		return unary(func(a T) T { return ^a })
	case op.And:
		return binary(func(a, b T) T { return a & b })
	case op.Or:
		return binary(func(a, b T) T { return a | b })
	case op.Xor:
		return binary(func(a, b T) T { return a ^ b })
	case op.Shl:
		return binary(func(a, b T) T { return a << uint64(b) })
	case op.Shr:
		return binary(func(a, b T) T { return a >> uint64(b) })
	default:
		return numberFunc[T](code)
	}
}

func zeroOverZero(divide Func) Func {
	return func(a, b uint64) uint64 {
		if b == 0 {
			return 0
		}
		return divide(a, b)
	}
}

func floatFunc[T float](code op.Code) Func {
	if f, ok := unaryFunctions[code]; ok {
		return unary(func(a T) T { return T(f(float64(a))) })
	}
	if f, ok := binaryFunctions[code]; ok {
		return binary(func(a, b T) T { return T(f(float64(a), float64(b))) })
	}
	return numberFunc[T](code)
}

// An f32 quotient or root is correctly rounded by way of f64, which has over twice its digits.
var (
	unaryFunctions = map[op.Code]func(float64) float64{
		op.Abs: math.Abs, op.Sqrt: math.Sqrt,
		op.Floor: math.Floor, op.Ceil: math.Ceil, op.Round: math.RoundToEven, op.Trunc: math.Trunc,
		op.Exp: exp, op.Exp2: math.Exp2, op.Expm1: math.Expm1,
		op.Log: log, op.Log2: log2, op.Log10: log10, op.Log1p: math.Log1p,
		op.Erf: math.Erf, op.Erfc: math.Erfc,
		op.Sin: sin, op.Cos: cos, op.Tan: tan, op.Asin: asin, op.Acos: acos, op.Atan: math.Atan,
		op.Sinh: sinh, op.Cosh: cosh, op.Tanh: math.Tanh, op.Asinh: math.Asinh, op.Acosh: math.Acosh, op.Atanh: math.Atanh,
	}
	binaryFunctions = map[op.Code]func(a, b float64) float64{
		op.Div: func(a, b float64) float64 { return a / b },
		op.Rem: math.Mod, op.Pow: pow, op.Atan2: atan2, op.Hypot: math.Hypot,
	}
)
