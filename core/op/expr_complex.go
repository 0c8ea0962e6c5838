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

// Angle returns the angle of the complex x.
func (x Expr) Angle() Expr { return x.Imag().Apply(Atan2, x.Real()) }

// WithAngle returns the complex number of magnitude x. An angle of zero gives a real one, even if x is infinite.
func (x Expr) WithAngle(angle Expr) Expr {
	return x.Mul(angle.Apply(Cos)).WithImag(angle.Is(0).Select(angle, x.Mul(angle.Apply(Sin))))
}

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

func complexExp(x Expr) Expr { return x.Real().Exp().WithAngle(x.Imag()) }

// rescaled returns x over a power of two, so that its magnitude neither overflows nor is subnormal.
// The second result gives any function of that power.
func rescaled(x Expr) (scaled Expr, ofScale func(func(float64) float64) Expr) {
	const far = 0x1p64
	peak := x.Real().Abs().Max(x.Imag().Abs())
	ofScale = func(f func(float64) float64) Expr {
		small := peak.Lt(peak.Const(1/far)).Select(peak.Const(f(1/far)), peak.Const(f(1)))
		return peak.Const(far).Lt(peak).Select(peak.Const(f(far)), small)
	}
	inverse := ofScale(func(scale float64) float64 { return 1 / scale })
	return x.byParts(inverse.Mul), ofScale
}

func complexLog(x Expr) Expr {
	scaled, ofScale := rescaled(x)
	return scaled.Abs().Log().Add(ofScale(math.Log)).WithImag(x.Angle())
}

// complexSqrt finds the root's larger part, which suffers no cancellation, and the other from it.
func complexSqrt(x Expr) Expr {
	a, b := x.Real(), x.Imag()
	scaled, ofScale := rescaled(x)
	larger := scaled.Real().Abs().Add(scaled.Abs()).Times(0.5).Sqrt().Mul(ofScale(math.Sqrt))
	smaller := larger.Is(0).Select(larger, b.Abs().Div(larger.Times(2)))
	smaller = b.IsInf().Select(b.Const(math.Inf(1)), smaller)
	im := a.Negative().Select(larger, smaller)
	// The sign of a zero picks the side of the branch cut.
	return a.Negative().Select(smaller, larger).WithImag(b.SignBit().Select(im.Neg(), im))
}
