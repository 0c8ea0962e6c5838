package op

import "github.com/tenon/tenon/core/dtype"

// Widen converts x to the dtype that the device computes it in.
func (x Expr) Widen() Expr { return x.Cast(x.l.b.Compute(x.DType())) }

// Bitcast returns x's bits as another dtype of the same size.
func (x Expr) Bitcast(to dtype.DType) Expr {
	switch {
	case x.DType() == to:
		return x
	case x.node().Code == Bitcast:
		return x.arg(0).Bitcast(to)
	default:
		return x.derive(Bitcast, to)
	}
}

// Cast converts x to any dtype, rounding once. Complex to integer or float is an [ErrDType].
func (x Expr) Cast(to dtype.DType) Expr {
	from := x.DType()
	switch {
	case from == to:
		return x
	case x.widened() && x.arg(0).DType() == to:
		return x.arg(0)
	case to.In(dtype.Complexes):
		return x.Real().Cast(to.Real()).WithImag(x.Imag().Cast(to.Real()))
	case x.isComplex():
		x.l.b.Require(to == dtype.Bool, ErrDType, "%v to %v would drop the imaginary part; take Real or Abs", from, to)
		return x.Ne(x.Const(0))
	case DirectCast(from, to):
		return x.derive(Cast, to)
	case from.Wide() != from:
		return x.Cast(from.Wide()).Cast(to)
	case to.In(dtype.NarrowFloats):
		return x.roundedToOdd().Cast(to)
	case from.In(dtype.Floats):
		low, high := Limits(to)
		wide := x.Cast(dtype.I32)
		return wide.Max(wide.Const(low.Float())).Min(wide.Const(high.Float())).Cast(to)
	default:
		return x.Cast(dtype.I32).Cast(to)
	}
}

// widened reports whether x is a narrow value, converted without loss.
func (x Expr) widened() bool { return x.node().Code == Cast && x.arg(0).DType().Wide() == x.DType() }

// roundedToOdd converts x to the nearer-to-zero f32, with the last bit set if
// that is inexact. Rounding it again to a narrower float gives what rounding x would.
func (x Expr) roundedToOdd() Expr {
	nearest := x.Cast(dtype.F32)
	if x.DType() == dtype.Bool || x.widened() {
		return nearest
	}
	back := nearest.Cast(x.DType())
	awayFromZero := x.Negative().Select(back.Lt(x), x.Lt(back))
	truncated := nearest.Bitcast(dtype.I32).Sub(awayFromZero.Cast(dtype.I32))
	return truncated.Or(back.Ne(x).Cast(dtype.I32)).Bitcast(dtype.F32)
}

// bits returns the bits of a narrow x in an i32.
func (x Expr) bits() Expr { return x.Bitcast(carrier(x.DType())).Cast(dtype.I32) }

func (x Expr) fromBits(t dtype.DType) Expr { return x.Cast(carrier(t)).Bitcast(t) }

func carrier(narrow dtype.DType) dtype.DType {
	switch {
	case narrow.In(dtype.Integers):
		return narrow
	case narrow.Size() == 1:
		return dtype.U8
	default:
		return dtype.U16
	}
}
