package functions

import (
	"math"

	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
)

// ln2Low is what an f64 leaves out of log 2.
const ln2Low = 2.3190468138462996e-17

// pow carries y·log|x| in twice the digits of its dtype, so that a result which can be exact is.
func pow(x, y value) value {
	a := x.Abs()
	if x.DType == dtype.F32 {
		bases, exponents := a.Widen(), y.Widen()
		return powerEdges(x, y, exp(log(bases[0]).Mul(exponents[0])).Narrow(exp(log(bases[1]).Mul(exponents[1]))))
	}
	const beyondRange = 1000
	logHigh, logLow := preciseLog(a)
	power := y.Mul(logHigh)
	rest := y.MulAdd(logLow, y.MulAdd(logHigh, power.Neg())).And(below(power.Abs(), beyondRange))
	return powerEdges(x, y, preciseExp(clamped(power, beyondRange), rest))
}

// powerEdges returns x to the power y, given e^(y·log|x|).
func powerEdges(x, y, magnitude value) value {
	one := is(x.Abs(), 1).And(y.Eq(y)).Or(is(y, 0)).Or(is(x, 1))
	whole := y.Apply(op.Trunc).Eq(y)
	half := times(y, 0.5)
	isOdd := half.Apply(op.Trunc).Ne(half).And(whole)
	undefined := below(x, 0).And(above(x, math.Inf(-1))).And(whole.Not())
	return one.Select(x.Const(1), magnitude).Xor(x.Sign().And(isOdd)).Or(undefined)
}

// nearOne writes a positive, finite x as (1+f)·2^exponent, with 1+f between √½ and √2.
func nearOne(x value) (f, exponent value) {
	bits := fractionBits(x)
	subnormal := below(x, smallestNormal(x))
	x = subnormal.Select(times(x, math.Ldexp(1, bits)), x)
	lowest := x.Const(math.Sqrt2 / 2).Unsigned()
	// This carries into the exponent just where the fraction reaches √2.
	moved := x.Unsigned().Add(x.Const(1).Unsigned().Sub(lowest))
	f = plus(moved.And(moved.Bits(1<<bits-1)).Add(lowest).As(x.DType), -1)
	exponent = moved.Shr(bits).Or(x.Const(rounder(x))).As(x.DType)
	offset := rounder(x) + bias(x)
	return f, exponent.Sub(subnormal.Select(x.Const(offset+float64(bits)), x.Const(offset)))
}

// preciseLog returns log(x) in two words, for an x that is not negative. log(1+f) is 2·atanh(s) with s = f/(2+f).
func preciseLog(x value) (high, low value) {
	f, exponent := nearOne(x)
	divisor := plus(f, 2)
	s := f.Div(divisor)
	divisorLow := x.Const(2).Sub(divisor).Add(f)
	sLow := s.Neg().MulAdd(divisorLow, s.Neg().MulAdd(divisor, f)).Div(divisor)
	// The derivative of 2·atanh(s) is about 2 + 2s².
	square := s.Mul(s)
	tail := square.Polynomial(series(12, func(k int) float64 { return 2 / float64(2*k+3) })).Mul(square)
	small := tail.MulAdd(s, times(square.MulAdd(sLow, sLow), 2))

	whole := times(exponent, math.Ln2)
	wholeLow := exponent.MulAdd(x.Const(ln2Low), exponent.MulAdd(x.Const(math.Ln2), whole.Neg()))
	sum, lost := twoSum(whole, times(s, 2))
	high, low = twoSum(sum, lost.Add(wholeLow).Add(small))
	return is(x, 0).Select(x.Const(math.Inf(-1)), below(x, math.Inf(1)).Select(high, x)), low
}

// preciseExp returns e^(x+rest), and rounds once unless that is subnormal.
func preciseExp(x, rest value) value {
	n := times(x, math.Log2E).Apply(op.Round)
	r, rLow := twoSum(n.MulAdd(x.Const(-math.Ln2), x), n.MulAdd(x.Const(-ln2Low), rest))
	sum := plus(r, 1)
	lost := x.Const(1).Sub(sum).Add(r)
	return scale(expTail(r, 13).MulAdd(r.Mul(r), rLow.MulAdd(sum, lost)).Add(sum), n)
}

// twoSum returns x+y and its rounding error.
func twoSum(x, y value) (sum, lost value) {
	sum = x.Add(y)
	taken := sum.Sub(x)
	return sum, x.Sub(sum.Sub(taken)).Add(y.Sub(taken))
}
