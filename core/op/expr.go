package op

import (
	"math"

	"github.com/tenon/tenon/core/dtype"
)

// An Expr is a scalar value in a [Loop]. Its methods follow the [Code]s of the
// same names. Those that say so take complex values too, and expand to real arithmetic.
type Expr struct {
	l  *Loop
	id NodeID
}

// Loop returns the loop that x belongs to.
func (x Expr) Loop() *Loop { return x.l }

// DType returns x's dtype.
func (x Expr) DType() dtype.DType { return x.node().DType }

func (x Expr) node() Node { return x.l.m.Nodes[x.id] }

func (x Expr) arg(i int) Expr { return Expr{x.l, x.node().Args[i]} }

func (x Expr) derive(code Code, t dtype.DType, more ...Expr) Expr {
	n := Node{Code: code, DType: t, Args: [3]NodeID{x.id}}
	for i, arg := range more {
		n.Args[i+1] = arg.id
	}
	x.l.b.Require(t.In(code.Gives()) && x.l.m.wellTyped(n), ErrDType, "%v is not defined for %v", code, x.DType())
	return x.l.node(n)
}

// Apply returns the node of the given code over x and any further arguments, in x's dtype.
func (x Expr) Apply(code Code, more ...Expr) Expr { return x.derive(code, x.DType(), more...) }

// Const returns a constant of x's dtype.
func (x Expr) Const(value float64) Expr { return x.l.Const(value, x.DType()) }

// Param returns a kernel argument of x's dtype. Use it for values that come from attributes or shapes.
func (x Expr) Param(value float64) Expr { return x.l.Param(ScalarOf(value), x.DType()) }

// Plus returns x + c.
func (x Expr) Plus(c float64) Expr { return x.Add(x.Const(c)) }

// Times returns x * c.
func (x Expr) Times(c float64) Expr { return x.Mul(x.Const(c)) }

// Square returns x * x.
func (x Expr) Square() Expr { return x.Mul(x) }

// Reciprocal returns 1 / x.
func (x Expr) Reciprocal() Expr { return x.Const(1).Div(x) }

// Neg returns -x, which may be complex.
func (x Expr) Neg() Expr { return x.byParts(func(x Expr) Expr { return x.Apply(Neg) }) }

// Add returns x + y, which may be complex.
func (x Expr) Add(y Expr) Expr {
	return x.byPartsWith(y, func(x, y Expr) Expr { return x.Apply(Add, y) })
}

// Sub returns x - y, which may be complex.
func (x Expr) Sub(y Expr) Expr {
	return x.byPartsWith(y, func(x, y Expr) Expr { return x.Apply(Sub, y) })
}

// Mul returns x * y, which may be complex.
func (x Expr) Mul(y Expr) Expr {
	if x.isComplex() {
		return complexMul(x, y)
	}
	return x.Apply(Mul, y)
}

// Div returns x / y, which may be complex.
func (x Expr) Div(y Expr) Expr {
	if x.isComplex() {
		return complexDiv(x, y)
	}
	return x.Apply(Div, y)
}

// Abs returns the magnitude of x, which may be complex.
func (x Expr) Abs() Expr {
	if x.isComplex() {
		return x.Real().Apply(Hypot, x.Imag())
	}
	return x.Apply(Abs)
}

// Exp returns e^x, which may be complex.
func (x Expr) Exp() Expr { return x.realOrComplex(Exp, complexExp) }

// Log returns the natural logarithm of x, which may be complex.
func (x Expr) Log() Expr { return x.realOrComplex(Log, complexLog) }

// Sqrt returns the square root of x, which may be complex.
func (x Expr) Sqrt() Expr { return x.realOrComplex(Sqrt, complexSqrt) }

// Max returns the larger of x and y.
func (x Expr) Max(y Expr) Expr { return x.Apply(Max, y) }

// Min returns the smaller of x and y.
func (x Expr) Min(y Expr) Expr { return x.Apply(Min, y) }

// Eq returns x == y, which may be complex.
func (x Expr) Eq(y Expr) Expr {
	if x.isComplex() {
		return x.Real().Eq(y.Real()).And(x.Imag().Eq(y.Imag()))
	}
	return x.derive(Eq, dtype.Bool, y)
}

// Ne returns x != y, which may be complex.
func (x Expr) Ne(y Expr) Expr {
	if x.isComplex() {
		return x.Eq(y).Not()
	}
	return x.derive(Ne, dtype.Bool, y)
}

// Lt returns x < y.
func (x Expr) Lt(y Expr) Expr { return x.derive(Lt, dtype.Bool, y) }

// Le returns x <= y.
func (x Expr) Le(y Expr) Expr { return x.derive(Le, dtype.Bool, y) }

// Is returns x == c.
func (x Expr) Is(c float64) Expr { return x.Eq(x.Const(c)) }

// Negative returns x < 0.
func (x Expr) Negative() Expr { return x.Lt(x.Const(0)) }

// SignBit reports whether the float x is negative or -0, which its reciprocal tells from +0.
func (x Expr) SignBit() Expr { return x.Negative().Or(x.Reciprocal().Negative()) }

// Positive returns x > 0.
func (x Expr) Positive() Expr { return x.Const(0).Lt(x) }

// IsNaN reports whether x, or a part of it, is NaN.
func (x Expr) IsNaN() Expr { return x.Ne(x) }

// IsInf reports whether the float x, or a part of it, is infinite.
func (x Expr) IsInf() Expr {
	if x.isComplex() {
		return x.Real().IsInf().Or(x.Imag().IsInf())
	}
	return x.Abs().Is(math.Inf(1))
}

// Not returns the complement of x.
func (x Expr) Not() Expr { return x.Apply(Not) }

// And returns x & y.
func (x Expr) And(y Expr) Expr { return x.Apply(And, y) }

// Or returns x | y.
func (x Expr) Or(y Expr) Expr { return x.Apply(Or, y) }

// Xor returns x ^ y.
func (x Expr) Xor(y Expr) Expr { return x.Apply(Xor, y) }

// Shl returns x << count.
func (x Expr) Shl(count int) Expr { return x.Apply(Shl, x.Const(float64(count))) }

// Shr returns x >> count.
func (x Expr) Shr(count int) Expr { return x.Apply(Shr, x.Const(float64(count))) }

// Select returns a where the bool x holds, and b elsewhere. They may have any dtype, and keep their bits.
func (x Expr) Select(a, b Expr) Expr {
	if t := a.DType(); t.Wide() != t {
		return x.Select(a.bits(), b.bits()).fromBits(t)
	}
	return a.byPartsWith(b, func(a, b Expr) Expr { return x.derive(Select, a.DType(), a, b) })
}

// ReduceSum returns the sum of x, which may be complex, along the row.
func (x Expr) ReduceSum() Expr {
	return x.byParts(func(x Expr) Expr { return x.reduce(ReduceSum, x.DType(), 0) })
}

// ReduceProd returns the product of x along the row.
func (x Expr) ReduceProd() Expr { return x.reduce(ReduceProd, x.DType(), 1) }

// ReduceMax returns the largest x in the row. Over an empty row it is -Inf, or the lowest integer.
func (x Expr) ReduceMax() Expr { return x.reduce(ReduceMax, x.DType(), math.Inf(-1)) }

// ReduceMin returns the smallest x in the row. Over an empty row it is +Inf, or the highest integer.
func (x Expr) ReduceMin() Expr { return x.reduce(ReduceMin, x.DType(), math.Inf(1)) }

// ArgMax returns the place of the row's largest x.
func (x Expr) ArgMax() Expr { return x.reduce(ArgMax, dtype.I64, 0) }

// ArgMin returns the place of the row's smallest x.
func (x Expr) ArgMin() Expr { return x.reduce(ArgMin, dtype.I64, 0) }

func (x Expr) reduce(code Code, t dtype.DType, identity float64) Expr {
	if x.l.Length() == 0 {
		return x.l.Const(identity, t)
	}
	return x.derive(code, t)
}
