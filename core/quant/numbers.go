package quant

import (
	"math"

	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
)

// The functions named from… turn a small number's bits, held in an i32, into an
// f32. Those named to… round an f32 to the nearest such number.

// The fields of an f32.
const (
	fractionBits = 23
	notFinite    = 0xff // the exponent of infinities and NaNs
)

func float(x op.Expr) op.Expr { return x.Cast(dtype.F32) }

// low returns the low bits of x.
func low(x op.Expr, bits int) op.Expr { return x.And(x.Const(float64(int(1)<<bits - 1))) }

// inverse returns 1/scale, or 0 for the scale of a block of zeros.
func inverse(scale op.Expr) op.Expr { return scale.Is(0).Select(scale.Const(0), scale.Reciprocal()) }

func fromI8(bits op.Expr) op.Expr { return float(bits.Shl(24).Shr(24)) }

// atMost limits a scaled weight before it is rounded. That also keeps a backend from
// contracting the scaling into the rounding, which would send ties the other way.
func atMost(x op.Expr, limit float64) op.Expr { return x.Min(x.Const(limit)) }

// toI8 rounds halves away from zero, as ggml does.
func toI8(x op.Expr) op.Expr {
	x = atMost(x, math.MaxInt8)
	whole := x.Apply(op.Trunc)
	return low(whole.Add(x.Sub(whole).Times(2).Apply(op.Trunc)).Cast(dtype.I32), 8)
}

func fromE4M3(bits op.Expr) op.Expr { return float(bits.Cast(dtype.U8).Bitcast(dtype.F8E4M3)) }

func toE4M3(x op.Expr) op.Expr { return x.Cast(dtype.F8E4M3).Bitcast(dtype.U8).Cast(dtype.I32) }

// E2M1's magnitudes are 0, ½, 1, 1½, 2, 3, 4 and 6: the highest of three lines through the codes.
func fromE2M1(bits op.Expr) op.Expr {
	code := float(low(bits, 3))
	magnitude := code.Times(0.5).Max(code.Plus(-2)).Max(code.Times(2).Plus(-8))
	return bits.Lt(bits.Const(8)).Select(magnitude, magnitude.Neg())
}

func toE2M1(x op.Expr) op.Expr {
	line := func(slope, intercept float64) op.Expr { return x.Abs().Times(slope).Apply(op.Round).Plus(intercept) }
	code := line(2, 0).Min(line(1, 2)).Min(line(0.5, 4)).Min(x.Const(7)).Cast(dtype.I32)
	return code.Or(x.Negative().Cast(dtype.I32).Shl(3))
}

// E8M0 is an f32's exponent alone, but its 0 is 2⁻¹²⁷ and its 255 is NaN.
func fromE8M0(bits op.Expr) op.Expr {
	power := bits.Shl(fractionBits).Bitcast(dtype.F32)
	return bits.Is(notFinite).Select(power.Const(math.NaN()), power.Max(power.Const(0x1p-127)))
}
