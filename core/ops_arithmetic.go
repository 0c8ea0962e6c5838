package core

import (
	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
)

var (
	addOperator     = pairwise("add", keeping(numbers), op.Expr.Add)
	subOperator     = pairwise("sub", keeping(numbers), op.Expr.Sub)
	mulOperator     = pairwise("mul", keeping(numbers), op.Expr.Mul)
	divOperator     = pairwise("div", keeping(numbers), divide).withIntegerOperand(1, 100)
	remOperator     = pairwise("rem", keeping(ordered), remainder).withIntegerOperand(1, 100)
	modOperator     = pairwise("mod", keeping(ordered), modulo).withIntegerOperand(1, 100)
	powOperator     = pairwise("pow", keeping(ordered), power).withIntegerOperand(0, 127)
	maximumOperator = pairwise("maximum", counting(dtype.Reals), op.Expr.Max)
	minimumOperator = pairwise("minimum", counting(dtype.Reals), op.Expr.Min)
	atan2Operator   = pairwise("atan2", floating(dtype.Reals), combining(op.Atan2))
)

// Add returns x + y.
func Add(x, y *Tensor) *Tensor { return addOperator.call(x, y) }

// Sub returns x - y.
func Sub(x, y *Tensor) *Tensor { return subOperator.call(x, y) }

// Mul returns x * y.
func Mul(x, y *Tensor) *Tensor { return mulOperator.call(x, y) }

// Div returns x / y. Integers truncate, and an integer over zero is an [ErrArithmetic].
func Div(x, y *Tensor) *Tensor { return divOperator.call(x, y) }

// Rem returns the remainder of x / y that has the sign of x, as Go's % does.
func Rem(x, y *Tensor) *Tensor { return remOperator.call(x, y) }

// Mod returns the remainder of x / y that has the sign of y, as Python's % does.
func Mod(x, y *Tensor) *Tensor { return modOperator.call(x, y) }

// Pow returns x to the power y. A negative integer y is an [ErrArithmetic].
func Pow(x, y *Tensor) *Tensor { return powOperator.call(x, y) }

// Maximum returns the larger of x and y, or NaN if either is.
func Maximum(x, y *Tensor) *Tensor { return maximumOperator.call(x, y) }

// Minimum returns the smaller of x and y, or NaN if either is.
func Minimum(x, y *Tensor) *Tensor { return minimumOperator.call(x, y) }

// Atan2 returns the angle of the point (x, y).
func Atan2(y, x *Tensor) *Tensor { return atan2Operator.call(y, x) }

// AddInto sets dst to x + y, and returns it. Dst may be x or y, for an update in place.
func AddInto(dst, x, y *Tensor) *Tensor { return addOperator.into(dst, x, y) }

// SubInto sets dst to x - y, and returns it. Dst may be x or y, for an update in place.
func SubInto(dst, x, y *Tensor) *Tensor { return subOperator.into(dst, x, y) }

// MulInto sets dst to x * y, and returns it. Dst may be x or y, for an update in place.
func MulInto(dst, x, y *Tensor) *Tensor { return mulOperator.into(dst, x, y) }

// DivInto sets dst to x / y, and returns it. Dst may be x or y, for an update in place.
func DivInto(dst, x, y *Tensor) *Tensor { return divOperator.into(dst, x, y) }

// nonzero returns the divisor y, and fails the result where it is the integer 0.
func nonzero(y op.Expr) op.Expr {
	if isInteger(y) {
		y.Loop().Assert(y.Ne(y.Const(0)), ErrArithmetic, "integer division by zero")
	}
	return y
}

func divide(x, y op.Expr) op.Expr { return x.Div(nonzero(y)) }

func remainder(x, y op.Expr) op.Expr { return x.Apply(op.Rem, nonzero(y)) }

func modulo(x, y op.Expr) op.Expr {
	r := remainder(x, y)
	r = r.Ne(r.Const(0)).And(r.Negative().Xor(y.Negative())).Select(r.Add(y), r)
	if isInteger(x) {
		return r
	}
	// A zero has the divisor's sign too.
	return r.Is(0).Select(y.Negative().Select(r.Abs().Neg(), r.Abs()), r)
}

func power(x, y op.Expr) op.Expr {
	if !isInteger(x) {
		return x.Apply(op.Pow, y)
	}
	y.Loop().Assert(y.Negative().Not(), ErrArithmetic, "an integer has a negative exponent")
	result, unit := x.Const(1), x.Const(1)
	for range 8 * x.DType().Size() {
		result = y.And(unit).Is(0).Select(result, result.Mul(x))
		x, y = x.Square(), y.Shr(1)
	}
	return result
}
