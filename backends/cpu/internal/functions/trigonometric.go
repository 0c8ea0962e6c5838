package functions

import (
	"math"

	"github.com/tenon/tenon/core/op"
)

// An angle is a number of quarter turns, and the sine and cosine of the rest.
type angle struct {
	// quarters holds the number in its low bits.
	quarters, sin, cos value
	// huge marks the lanes for which three words of π are too few.
	huge value
}

func reduce(a value) angle {
	quarterTurn := sized(a,
		[]float64{0x1.921fb6p0, -0x1.777a5cp-25, -0x1.ee59dap-50},
		[]float64{0x1.921fb54442d18p0, 0x1.1a62633145c07p-54, -0x1.f1976b7ed8fbcp-110})
	quarters := a.MulAdd(a.Const(2/math.Pi), a.Const(rounder(a)))
	n, r := plus(quarters, -rounder(a)), a
	for _, part := range quarterTurn {
		r = n.MulAdd(a.Const(-part), r)
	}
	return angle{
		quarters: quarters.Unsigned(),
		sin:      odd(r, series(sized(a, 4, 8), func(k int) float64 { return -alternating(k) / factorial(2*k+3) })),
		cos:      r.Mul(r).Polynomial(series(sized(a, 6, 9), func(k int) float64 { return alternating(k) / factorial(2*k) })),
		huge:     above(a, sized(a, 0x1p18, 0x1p40)),
	}
}

func (t angle) isOdd() value { return t.quarters.And(t.quarters.Bits(1)).Ne(t.quarters.Bits(0)) }

func (t angle) sine() value {
	halfTurns := t.quarters.Shl(8*t.sin.DType.Size() - 2).As(t.sin.DType)
	return t.isOdd().Select(t.cos, t.sin).Xor(halfTurns.Sign())
}

func sin(x value) value {
	t := reduce(x.Abs())
	return t.sine().Xor(x.Sign()).Except(t.huge, op.Sin, x)
}

func cos(x value) value {
	t := reduce(x.Abs())
	t.quarters = t.quarters.Add(t.quarters.Bits(1))
	return t.sine().Except(t.huge, op.Cos, x)
}

func tan(x value) value {
	t := reduce(x.Abs())
	y := t.isOdd().Select(t.cos.Neg(), t.sin).Div(t.isOdd().Select(t.sin, t.cos))
	return y.Xor(x.Sign()).Except(t.huge, op.Tan, x)
}

// firstQuadrant returns atan(y/x) for x, y ≥ 0, whose sum is finite and normal.
// It turns the angle by none, one or two eighths, into the range where the series is quick.
func firstQuadrant(y, x value) value {
	const tanOfSixteenth = math.Sqrt2 - 1
	flat, steep := y.Le(times(x, tanOfSixteenth)), x.Lt(times(y, tanOfSixteenth))
	pick := func(ifFlat, between, ifSteep value) value { return flat.Select(ifFlat, steep.Select(ifSteep, between)) }
	t := pick(y, y.Sub(x), x.Neg()).Div(pick(x, y.Add(x), y))
	rest := odd(t, series(sized(x, 8, 19), func(k int) float64 { return -alternating(k) / float64(2*k+3) }))
	return rest.Add(pick(x.Const(0), x.Const(math.Pi/4), x.Const(math.Pi/2)))
}

// mirrored returns π - a where x is negative, and otherwise a.
func mirrored(a, x value) value {
	return below(withSign(x.Const(1), x), 0).Select(x.Const(math.Pi).Sub(a), a)
}

// otherLeg returns √(1-x²).
func otherLeg(x value) value { return sqrt(x.Const(1).Sub(x).Mul(plus(x, 1))) }

func atan(x value) value { return withSign(firstQuadrant(x.Abs(), x.Const(1)), x) }
func asin(x value) value { return withSign(firstQuadrant(x.Abs(), otherLeg(x)), x) }
func acos(x value) value { return mirrored(firstQuadrant(otherLeg(x), x.Abs()), x) }

func atan2(y, x value) value {
	sum := y.Abs().Add(x.Abs())
	nonzero := sum.Ne(x.Const(0))
	a := firstQuadrant(y.Abs(), x.Abs()).And(nonzero)
	extreme := below(sum, smallestNormal(x)).And(nonzero).Or(is(sum, math.Inf(1)))
	return withSign(mirrored(a, x), y).Except(extreme, op.Atan2, y, x)
}
