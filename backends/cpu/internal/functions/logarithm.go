package functions

import "math"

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

// atanhTail returns 2·atanh(s)/s - 2, for |s| up to 0.172.
func atanhTail(s value, terms int) value {
	square := s.Mul(s)
	return square.Polynomial(series(terms, func(k int) float64 { return 2 / float64(2*k+3) })).Mul(square)
}

// logarithm returns ofTwo·log₂(x), where ofE is the same base's logarithm of e.
// log(1+f) is 2·atanh(s) with s = f/(2+f), and 2s is f - s·f.
func logarithm(x value, ofTwo, ofE float64) value {
	f, exponent := nearOne(x)
	s := f.Div(plus(f, 2))
	y := atanhTail(s, sized(x, 4, 10)).Sub(f).MulAdd(s, f)
	if ofE != 1 {
		y = times(y, ofE)
	}
	high, low := split(x, ofTwo, 0)
	return logEdges(x, exponent.MulAdd(x.Const(high), exponent.MulAdd(x.Const(low), y)))
}

// logEdges returns y, or the logarithm of an x that is not positive and finite.
func logEdges(x, y value) value {
	return is(x, 0).Select(x.Const(math.Inf(-1)), below(x, math.Inf(1)).Select(y, x)).Or(below(x, 0))
}

func log(x value) value   { return logarithm(x, math.Ln2, 1) }
func log2(x value) value  { return logarithm(x, 1, math.Log2E) }
func log10(x value) value { return logarithm(x, math.Ln2/math.Ln10, math.Log10E) }

// preciseLog returns log(x) in two words.
func preciseLog(x value) (high, low value) {
	f, exponent := nearOne(x)
	divisor := plus(f, 2)
	s := f.Div(divisor)
	divisorLow := x.Const(2).Sub(divisor).Add(f)
	sLow := s.Neg().MulAdd(divisorLow, s.Neg().MulAdd(divisor, f)).Div(divisor)
	// The derivative of 2·atanh(s) is about 2 + 2s².
	small := atanhTail(s, sized(x, 5, 12)).MulAdd(s, times(s.Mul(s).MulAdd(sLow, sLow), 2))

	ln2High, ln2Low := ln2(x)
	whole := times(exponent, ln2High)
	wholeLow := exponent.MulAdd(x.Const(ln2Low), exponent.MulAdd(x.Const(ln2High), whole.Neg()))
	sum, lost := twoSum(whole, times(s, 2))
	high, low = twoSum(sum, lost.Add(wholeLow).Add(small))
	return logEdges(x, high), low
}

// log1p corrects log(1+x) by what the sum lost.
func log1p(x value) value {
	sum := plus(x, 1)
	y := log(sum).Add(orZero(x.Sub(plus(sum, -1)).Div(sum)))
	return is(x, 0).Select(x, y)
}

// logOfRoot returns log1p(excess), or log(2a) where a is so large that excess may have overflowed.
func logOfRoot(a, excess value) value {
	large := above(a, 0x1p30)
	return log1p(large.Select(plus(a, -1), excess)).Add(a.Const(math.Ln2).And(large))
}

func asinh(x value) value {
	a := x.Abs()
	square := a.Mul(a)
	return withSign(logOfRoot(a, square.Div(plus(sqrt(plus(square, 1)), 1)).Add(a)), x)
}

func acosh(x value) value {
	t := plus(x, -1)
	return logOfRoot(x, sqrt(t.Mul(plus(t, 2))).Add(t)).Or(below(x, 1))
}

func atanh(x value) value {
	a := x.Abs()
	return withSign(times(log1p(times(a, 2).Div(x.Const(1).Sub(a))), 0.5), x)
}
