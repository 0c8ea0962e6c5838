// Package functions writes the elementary functions of f32 and f64 in terms of vector
// operations. Each is within a few ulps, and has the special cases of C's math library.
package functions

import (
	"math"

	"github.com/tenon/tenon/backends/cpu/internal/lanes"
	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
)

type value = lanes.Value

var (
	unary = map[op.Code]func(x value) value{
		op.Expm1: expm1, op.Sinh: sinh, op.Cosh: cosh, op.Tanh: tanh, op.Erf: erf,
		op.Log1p: log1p, op.Asinh: asinh, op.Acosh: acosh, op.Atanh: atanh,
		op.Sin: sin, op.Cos: cos, op.Tan: tan, op.Asin: asin, op.Acos: acos, op.Atan: atan,
	}
	binary = map[op.Code]func(x, y value) value{op.Pow: pow, op.Atan2: atan2, op.Hypot: hypot, op.Rem: rem}
)

// Apply returns code(x, others...) for floats. Codes that are not composed here go to [lanes.Value.Apply].
func Apply(code op.Code, x lanes.Value, others ...lanes.Value) lanes.Value {
	if f, ok := unary[code]; ok {
		return f(x)
	}
	if f, ok := binary[code]; ok {
		return f(x, others[0])
	}
	return x.Apply(code, others...)
}

// sized returns the first choice for f32, and the second for f64.
func sized[T any](x value, single, double T) T {
	if x.DType == dtype.F32 {
		return single
	}
	return double
}

func fractionBits(x value) int       { return sized(x, 23, 52) }
func bias(x value) float64           { return sized(x, 127.0, 1023) }
func largest(x value) float64        { return sized(x, math.MaxFloat32, math.MaxFloat64) }
func smallestNormal(x value) float64 { return sized(x, 0x1p-126, 0x1p-1022) }

// rounder is a number whose ulp is 1. Adding it to a small one leaves that as an integer in the low bits.
func rounder(x value) float64 { return math.Ldexp(1.5, fractionBits(x)) }

func plus(x value, c float64) value  { return x.Add(x.Const(c)) }
func times(x value, c float64) value { return x.Mul(x.Const(c)) }
func below(x value, c float64) value { return x.Lt(x.Const(c)) }
func above(x value, c float64) value { return x.Const(c).Lt(x) }
func is(x value, c float64) value    { return x.Eq(x.Const(c)) }
func sqrt(x value) value             { return x.Apply(op.Sqrt) }
func exp(x value) value              { return x.Apply(op.Exp) }

func log(x value) value { return x.Apply(op.Log) }

// withSign returns the positive x with the sign of y.
func withSign(x, y value) value { return x.Or(y.Sign()) }

// orZero returns x with zero for NaN.
func orZero(x value) value { return x.And(x.Eq(x)) }

func erf(x value) value {
	a := x.Abs()
	near := a.Mul(a).Polynomial(series(sized(x, 9, 17), func(k int) float64 {
		return 2 / math.SqrtPi * alternating(k) / (factorial(k) * float64(2*k+1))
	})).Mul(a)
	return withSign(below(a, 0.8).Select(near, x.Const(1).Sub(a.Apply(op.Erfc))), x)
}

func hypot(x, y value) value {
	squares := x.MulAdd(x, y.Mul(y))
	tiny := below(squares, math.Ldexp(smallestNormal(x), fractionBits(x))).And(x.Or(y).Ne(x.Const(0)))
	return sqrt(squares).Except(tiny.Or(squares.Le(x.Const(largest(x))).Not()), op.Hypot, x, y)
}

// rem is exact: while the quotient is small, rounding makes it at most one too large.
func rem(x, y value) value {
	a, b := x.Abs(), y.Abs()
	quotient := a.Div(b).Apply(op.Trunc)
	rest := quotient.Neg().MulAdd(b, a)
	rest = rest.Add(b.And(below(rest, 0)))
	ordinary := below(quotient, math.Ldexp(1, fractionBits(x))).And(below(b, math.Inf(1)))
	return withSign(rest, x).Except(ordinary.Not(), op.Rem, x, y)
}
