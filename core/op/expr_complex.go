package op

import (
	"math"

	"github.com/tenon/tenon/core/dtype"
)

func (x Expr) isComplex() bool { return x.DType().In(dtype.Complexes) }

// Real returns the real part of x, or a real x itself.
func (x Expr) Real() Expr {
	if !x.isComplex() {
		return x
	}
	return x.part(Real, 0)
}

// Imag returns the imaginary part of x, or zero for a real x.
func (x Expr) Imag() Expr {
	if !x.isComplex() {
		return x.Const(0)
	}
	return x.part(Imag, 1)
}

func (x Expr) part(code Code, arg int) Expr {
	if x.node().Code == Complex {
		return x.arg(arg)
	}
	return x.derive(code, x.DType().Real())
}

// WithImag returns the complex number x + im·i.
func (x Expr) WithImag(im Expr) Expr { return x.derive(Complex, x.DType().Complex(), im) }

func (x Expr) byParts(f func(Expr) Expr) Expr {
	if x.isComplex() {
		return f(x.Real()).WithImag(f(x.Imag()))
	}
	return f(x)
}

func (x Expr) byPartsWith(y Expr, f func(x, y Expr) Expr) Expr {
	if x.isComplex() {
		return f(x.Real(), y.Real()).WithImag(f(x.Imag(), y.Imag()))
	}
	return f(x, y)
}

func (x Expr) realOrComplex(code Code, onComplex func(Expr) Expr) Expr {
	if x.isComplex() {
		return onComplex(x)
	}
	return x.Apply(code)
}

func complexMul(x, y Expr) Expr {
	a, b, c, d := x.Real(), x.Imag(), y.Real(), y.Imag()
	return a.Mul(c).Sub(b.Mul(d)).WithImag(a.Mul(d).Add(b.Mul(c)))
}

// complexDiv divides through by the divisor's larger part first (Smith's method), so that no square overflows.
func complexDiv(x, y Expr) Expr {
	a, b, c, d := x.Real(), x.Imag(), y.Real(), y.Imag()
	// Where d is the larger, both sides are multiplied by -i.
	turn := c.Abs().Lt(d.Abs())
	a, b, c, d = turn.Select(b, a), turn.Select(a.Neg(), b), turn.Select(d, c), turn.Select(c.Neg(), d)
	ratio := d.Is(0).Select(d, d.Div(c))
	scale := c.Add(d.Mul(ratio))
	return a.Add(b.Mul(ratio)).Div(scale).WithImag(b.Sub(a.Mul(ratio)).Div(scale))
}

func complexExp(x Expr) Expr {
	magnitude, angle := x.Real().Exp(), x.Imag()
	// A real argument keeps a zero imaginary part even when the magnitude overflows.
	return magnitude.Mul(angle.Apply(Cos)).WithImag(angle.Is(0).Select(angle, magnitude.Mul(angle.Apply(Sin))))
}

func complexLog(x Expr) Expr { return x.Abs().Log().WithImag(x.Imag().Apply(Atan2, x.Real())) }

// complexSqrt finds the root's larger part, which suffers no cancellation, and the other from it.
func complexSqrt(x Expr) Expr {
	a, b := x.Real(), x.Imag()
	larger := a.Abs().Times(0.5).Add(x.Abs().Times(0.5)).Sqrt()
	smaller := larger.Is(0).Select(larger, b.Abs().Div(larger.Times(2)))
	smaller = b.IsInf().Select(b.Const(math.Inf(1)), smaller)
	im := a.Negative().Select(larger, smaller)
	// The reciprocal tells the sign of a zero, which picks the side of the branch cut.
	below := b.Negative().Or(b.Reciprocal().Negative())
	return a.Negative().Select(smaller, larger).WithImag(below.Select(im.Neg(), im))
}
