package core

import (
	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
)

var (
	negOperator        = unary("neg", keeping(numbers), op.Expr.Neg)
	absOperator        = unary("abs", typing{dtype.All, numberType, DType.Real}, op.Expr.Abs)
	signOperator       = unary("sign", counting(dtype.Reals), sign)
	squareOperator     = unary("square", counting(dtype.All), op.Expr.Square)
	floorOperator      = unary("floor", keeping(dtype.Reals), rounding(op.Floor))
	ceilOperator       = unary("ceil", keeping(dtype.Reals), rounding(op.Ceil))
	roundOperator      = unary("round", keeping(dtype.Reals), rounding(op.Round))
	truncOperator      = unary("trunc", keeping(dtype.Reals), rounding(op.Trunc))
	reciprocalOperator = unary("reciprocal", floating(dtype.All), op.Expr.Reciprocal)
	sqrtOperator       = unary("sqrt", floating(dtype.All), op.Expr.Sqrt)
	rsqrtOperator      = unary("rsqrt", floating(dtype.Reals), rsqrt)
	expOperator        = unary("exp", floating(dtype.All), op.Expr.Exp)
	exp2Operator       = unary("exp2", floating(dtype.Reals), applying(op.Exp2))
	expm1Operator      = unary("expm1", floating(dtype.Reals), applying(op.Expm1))
	logOperator        = unary("log", floating(dtype.All), op.Expr.Log)
	log2Operator       = unary("log2", floating(dtype.Reals), applying(op.Log2))
	log10Operator      = unary("log10", floating(dtype.Reals), applying(op.Log10))
	log1pOperator      = unary("log1p", floating(dtype.Reals), applying(op.Log1p))
	erfOperator        = unary("erf", floating(dtype.Reals), applying(op.Erf))
	sinOperator        = unary("sin", floating(dtype.Reals), applying(op.Sin))
	cosOperator        = unary("cos", floating(dtype.Reals), applying(op.Cos))
	tanOperator        = unary("tan", floating(dtype.Reals), applying(op.Tan))
	asinOperator       = unary("asin", floating(dtype.Reals), applying(op.Asin))
	acosOperator       = unary("acos", floating(dtype.Reals), applying(op.Acos))
	atanOperator       = unary("atan", floating(dtype.Reals), applying(op.Atan))
	sinhOperator       = unary("sinh", floating(dtype.Reals), applying(op.Sinh))
	coshOperator       = unary("cosh", floating(dtype.Reals), applying(op.Cosh))
	tanhOperator       = unary("tanh", floating(dtype.Reals), applying(op.Tanh))
	asinhOperator      = unary("asinh", floating(dtype.Reals), applying(op.Asinh))
	acoshOperator      = unary("acosh", floating(dtype.Reals), applying(op.Acosh))
	atanhOperator      = unary("atanh", floating(dtype.Reals), applying(op.Atanh))
	conjOperator       = unary("conj", keeping(dtype.All), conjugate)
	realOperator       = unary("real", typing{dtype.All, sameType, DType.Real}, op.Expr.Real)
	imagOperator       = unary("imag", typing{dtype.All, sameType, DType.Real}, op.Expr.Imag)
)

// Neg returns -x.
func Neg(x *Tensor) *Tensor { return negOperator.call(x) }

// Abs returns the magnitude of x, which is real for a complex x.
func Abs(x *Tensor) *Tensor { return absOperator.call(x) }

// Sign returns -1, 0 or 1 by the sign of x, and NaN for NaN.
func Sign(x *Tensor) *Tensor { return signOperator.call(x) }

// Square returns x * x.
func Square(x *Tensor) *Tensor { return squareOperator.call(x) }

// Floor rounds x down.
func Floor(x *Tensor) *Tensor { return floorOperator.call(x) }

// Ceil rounds x up.
func Ceil(x *Tensor) *Tensor { return ceilOperator.call(x) }

// Round rounds x to the nearest whole number, and halves to the even one.
func Round(x *Tensor) *Tensor { return roundOperator.call(x) }

// Trunc rounds x toward zero.
func Trunc(x *Tensor) *Tensor { return truncOperator.call(x) }

// Reciprocal returns 1 / x.
func Reciprocal(x *Tensor) *Tensor { return reciprocalOperator.call(x) }

// Sqrt returns the square root of x.
func Sqrt(x *Tensor) *Tensor { return sqrtOperator.call(x) }

// Rsqrt returns 1 / √x.
func Rsqrt(x *Tensor) *Tensor { return rsqrtOperator.call(x) }

// Exp returns eˣ.
func Exp(x *Tensor) *Tensor { return expOperator.call(x) }

// Exp2 returns 2ˣ.
func Exp2(x *Tensor) *Tensor { return exp2Operator.call(x) }

// Expm1 returns eˣ - 1, which stays accurate near 0.
func Expm1(x *Tensor) *Tensor { return expm1Operator.call(x) }

// Log returns the natural logarithm of x.
func Log(x *Tensor) *Tensor { return logOperator.call(x) }

// Log2 returns the binary logarithm of x.
func Log2(x *Tensor) *Tensor { return log2Operator.call(x) }

// Log10 returns the decimal logarithm of x.
func Log10(x *Tensor) *Tensor { return log10Operator.call(x) }

// Log1p returns log(1 + x), which stays accurate near 0.
func Log1p(x *Tensor) *Tensor { return log1pOperator.call(x) }

// Erf returns the error function of x.
func Erf(x *Tensor) *Tensor { return erfOperator.call(x) }

// Sin returns the sine of x radians.
func Sin(x *Tensor) *Tensor { return sinOperator.call(x) }

// Cos returns the cosine of x radians.
func Cos(x *Tensor) *Tensor { return cosOperator.call(x) }

// Tan returns the tangent of x radians.
func Tan(x *Tensor) *Tensor { return tanOperator.call(x) }

// Asin returns the arcsine of x.
func Asin(x *Tensor) *Tensor { return asinOperator.call(x) }

// Acos returns the arccosine of x.
func Acos(x *Tensor) *Tensor { return acosOperator.call(x) }

// Atan returns the arctangent of x.
func Atan(x *Tensor) *Tensor { return atanOperator.call(x) }

// Sinh returns the hyperbolic sine of x.
func Sinh(x *Tensor) *Tensor { return sinhOperator.call(x) }

// Cosh returns the hyperbolic cosine of x.
func Cosh(x *Tensor) *Tensor { return coshOperator.call(x) }

// Tanh returns the hyperbolic tangent of x.
func Tanh(x *Tensor) *Tensor { return tanhOperator.call(x) }

// Asinh returns the inverse hyperbolic sine of x.
func Asinh(x *Tensor) *Tensor { return asinhOperator.call(x) }

// Acosh returns the inverse hyperbolic cosine of x.
func Acosh(x *Tensor) *Tensor { return acoshOperator.call(x) }

// Atanh returns the inverse hyperbolic tangent of x.
func Atanh(x *Tensor) *Tensor { return atanhOperator.call(x) }

// Conj returns the complex conjugate of x. That of a real is itself.
func Conj(x *Tensor) *Tensor { return conjOperator.call(x) }

// Real returns the real part of x.
func Real(x *Tensor) *Tensor { return realOperator.call(x) }

// Imag returns the imaginary part of x. That of a real is 0.
func Imag(x *Tensor) *Tensor { return imagOperator.call(x) }

func sign(x op.Expr) op.Expr {
	unit := x.Positive().Cast(x.DType()).Sub(x.Negative().Cast(x.DType()))
	return x.IsNaN().Select(x, unit)
}

func rounding(code op.Code) func(op.Expr) op.Expr {
	return func(x op.Expr) op.Expr {
		if !x.DType().In(dtype.Floats) {
			return x
		}
		return x.Apply(code)
	}
}

func rsqrt(x op.Expr) op.Expr { return x.Sqrt().Reciprocal() }

func conjugate(x op.Expr) op.Expr {
	if !x.DType().In(dtype.Complexes) {
		return x
	}
	return x.Real().WithImag(x.Imag().Neg())
}
