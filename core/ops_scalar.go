package core

import (
	"math"

	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
)

// Number is the set of Go types for a scalar operand. Its value is kept exactly, and
// not rounded to a narrow dtype first. Beside an integer tensor it must be a whole number.
type Number = op.Number

type valueAttrs struct {
	Value op.Scalar `json:"value"`
}

var (
	addScalarOperator = withScalar("add_scalar", op.Expr.Add)
	subScalarOperator = withScalar("sub_scalar", op.Expr.Sub)
	mulScalarOperator = withScalar("mul_scalar", op.Expr.Mul)
	divScalarOperator = unaryWith("div_scalar", keeping(numbers), valueAttrs{op.ScalarOf(1)}, divideByScalar, `"value": 3`)
	powScalarOperator = unaryWith("pow_scalar", floating(dtype.All), valueAttrs{op.ScalarOf(1)}, raise, `"value": 3`, `"value": 0.3`)
)

// AddScalar returns x + value.
func AddScalar[T Number](x *Tensor, value T) *Tensor {
	return addScalarOperator.with(valueAttrs{op.ScalarOf(value)}).call(x)
}

// SubScalar returns x - value.
func SubScalar[T Number](x *Tensor, value T) *Tensor {
	return subScalarOperator.with(valueAttrs{op.ScalarOf(value)}).call(x)
}

// MulScalar returns x * value.
func MulScalar[T Number](x *Tensor, value T) *Tensor {
	return mulScalarOperator.with(valueAttrs{op.ScalarOf(value)}).call(x)
}

// DivScalar returns x / value, as [Div] does.
func DivScalar[T Number](x *Tensor, value T) *Tensor {
	return divScalarOperator.with(valueAttrs{op.ScalarOf(value)}).call(x)
}

// PowScalar returns x to a power. It is a real function, so integers give f64.
func PowScalar(x *Tensor, exponent float64) *Tensor {
	return powScalarOperator.with(valueAttrs{op.ScalarOf(exponent)}).call(x)
}

func withScalar(name string, f func(x, value op.Expr) op.Expr) *typedOperator[valueAttrs] {
	return unaryWith(name, keeping(numbers), valueAttrs{}, func(x op.Expr, a valueAttrs) op.Expr {
		return f(x, scalarBeside(x, a.Value))
	}, `"value": 3`)
}

func scalarBeside(x op.Expr, value op.Scalar) op.Expr {
	x.Loop().Builder().Require(!isInteger(x) || value.IsInteger(), ErrArgument, "%v is not a whole number; cast the tensor to a float first", value)
	return x.Loop().Param(value, x.DType())
}

func divideByScalar(x op.Expr, a valueAttrs) op.Expr {
	divisor := scalarBeside(x, a.Value)
	if b := x.Loop().Builder(); isInteger(x) {
		b.Require(a.Value.Float() != 0, ErrArithmetic, "integer division by zero")
		b.Require(a.Value.Fits(x.DType()), ErrArgument, "the divisor %v is out of the range of %v", a.Value, x.DType())
	}
	return x.Div(divisor)
}

func raise(x op.Expr, a valueAttrs) op.Expr {
	// Each product rounds, so only a few are as accurate as Pow.
	const mostFactors = 4
	switch exponent := a.Value.Float(); {
	case exponent == 0:
		return x.Const(1)
	case exponent == -1:
		return x.Reciprocal()
	case exponent > 0 && exponent <= mostFactors && a.Value.IsInteger():
		result := x
		for range int(exponent) - 1 {
			result = result.Mul(x)
		}
		return result
	case x.DType().In(dtype.Complexes):
		return raiseComplex(x, exponent)
	default:
		return raiseReal(x, exponent)
	}
}

// raiseReal keeps all of an exponent that f32 cannot hold, with no need of f64:
// xᵉ is xʰ(1 + (e-h) log x) to the last bit, where h is e rounded.
func raiseReal(x op.Expr, exponent float64) op.Expr {
	rounded := float64(float32(exponent))
	if x.DType() == F64 || rounded == exponent || math.IsNaN(exponent) {
		return x.Apply(op.Pow, x.Param(exponent))
	}
	rounded = math.Copysign(min(max(math.Abs(rounded), math.SmallestNonzeroFloat32), math.MaxFloat32), exponent)
	magnitude := x.Abs().Apply(op.Pow, x.Param(rounded))
	corrected := magnitude.Add(magnitude.Mul(x.Abs().Log().Mul(x.Param(exponent - rounded))))
	magnitude = corrected.IsNaN().Select(magnitude, corrected)
	signed := x.SignBit()
	if exponent != math.Trunc(exponent) {
		signed = x.Negative().And(x.IsInf().Not()) // which gives NaN
	}
	return signed.Select(magnitude.Mul(x.Param(math.Pow(-1, exponent))), magnitude)
}

func raiseComplex(z op.Expr, exponent float64) op.Expr {
	// The exponent multiplies the angle's error.
	if !C128.In(z.Loop().Builder().Lacks) {
		z = z.Cast(C128)
	}
	angle := z.Angle()
	return raiseReal(z.Abs(), exponent).WithAngle(angle.Mul(angle.Param(exponent)))
}

// Clamp returns x limited to the range from low to high. NaN stays NaN.
func Clamp[T Number](x *Tensor, low, high T) *Tensor {
	return clampOperator.with(clampAttrs{new(op.ScalarOf(low)), new(op.ScalarOf(high))}).call(x)
}

// ClampMin returns the larger of x and low.
func ClampMin[T Number](x *Tensor, low T) *Tensor {
	return clampOperator.with(clampAttrs{Min: new(op.ScalarOf(low))}).call(x)
}

// ClampMax returns the smaller of x and high.
func ClampMax[T Number](x *Tensor, high T) *Tensor {
	return clampOperator.with(clampAttrs{Max: new(op.ScalarOf(high))}).call(x)
}

type clampAttrs struct {
	Min *op.Scalar `json:"min"`
	Max *op.Scalar `json:"max"`
}

var clampOperator = define(definition[clampAttrs]{
	name: "clamp", inputs: "x", types: ordered, samples: onMatrix(`"min": -1, "max": 2`),
	lower: func(b *op.Builder, in []op.View, a clampAttrs) []op.View {
		t := in[0].DType
		l := b.Loop(in[0].Shape)
		x := l.Load(in[0])
		bound := func(value op.Scalar) op.Expr {
			if t.In(dtype.Integers) && !math.IsNaN(value.Float()) {
				value = value.Saturate(t)
			}
			return scalarBeside(x, value)
		}
		if a.Min != nil {
			x = x.Max(bound(*a.Min))
		}
		if a.Max != nil {
			x = x.Min(bound(*a.Max))
		}
		return one(l.Result(x, t))
	},
})
