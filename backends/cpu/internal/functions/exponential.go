package functions

import (
	"math"

	"github.com/tenon/tenon/core/op"
)

// ln2 returns the logarithm of 2 in two words.
func ln2(x value) (high, low float64) { return split(x, math.Ln2, 2.3190468138462996e-17) }

// expTail returns (e^r - 1 - r) / r², for a small r.
func expTail(r value, terms int) value {
	return r.Polynomial(series(terms, func(k int) float64 { return 1 / factorial(k+2) }))
}

// clamped returns x within ±limit. A NaN stays.
func clamped(x value, limit float64) value {
	return above(x.Abs(), limit).Select(withSign(x.Const(limit), x), x)
}

// scale returns x·2^n for a whole n of up to twice the bias. Two factors make overflow and subnormals come out right.
func scale(x, n value) value {
	biased := plus(n, rounder(x)+2*bias(x)).Unsigned()
	half := biased.Shr(1)
	return x.Mul(half.Shl(fractionBits(x)).As(x.DType)).Mul(biased.Sub(half).Shl(fractionBits(x)).As(x.DType))
}

func exp2(x value) value {
	x = clamped(x, 1.5*bias(x))
	n := x.Apply(op.Round)
	powers := series(sized(x, 8, 14), func(k int) float64 { return math.Pow(math.Ln2, float64(k)) / factorial(k) })
	return scale(x.Sub(n).Polynomial(powers), n)
}

func expm1(x value) value {
	near := expTail(x, sized(x, 8, 16)).MulAdd(x, x.Const(1)).Mul(x)
	return below(x.Abs(), math.Ln2).Select(near, plus(exp(x), -1))
}

// halfExps returns e^a/2 and e^-a/2, by way of a root so that the first does not overflow early.
func halfExps(a value) (growing, shrinking value) {
	root := exp(times(a, 0.5))
	growing = times(root, 0.5).Mul(root)
	return growing, a.Const(0.25).Div(growing)
}

func sinh(x value) value {
	a := x.Abs()
	growing, shrinking := halfExps(a)
	near := odd(a, series(sized(x, 5, 9), func(k int) float64 { return 1 / factorial(2*k+3) }))
	return withSign(below(a, 1).Select(near, growing.Sub(shrinking)), x)
}

func cosh(x value) value {
	growing, shrinking := halfExps(x.Abs())
	return growing.Add(shrinking)
}

func tanh(x value) value {
	// The series follows from tanh' = 1 - tanh².
	c := []float64{1}
	for k := 1; k < sized(x, 9, 19); k++ {
		products := 0.0
		for i := range k {
			products += c[i] * c[k-1-i]
		}
		c = append(c, -products/float64(2*k+1))
	}
	a := x.Abs()
	far := plus(x.Const(-2).Div(plus(exp(times(a, 2)), 1)), 1)
	return withSign(below(a, 0.55).Select(odd(a, c[1:]), far), x)
}

// pow carries y·log|x| and its exponential in two words, so that a result which can be exact is.
func pow(x, y value) value {
	a := x.Abs()
	logHigh, logLow := preciseLog(a)
	power := y.Mul(logHigh)
	rest := y.MulAdd(logLow, y.MulAdd(logHigh, power.Neg()))
	const beyondRange = 1.5 * math.Ln2
	rest = rest.And(below(power.Abs(), beyondRange*bias(x)))
	result := preciseExp(clamped(power, beyondRange*bias(x)), rest)

	one := is(y, 0).Or(is(x, 1)).Or(is(a, 1).And(y.Eq(y)))
	whole := y.Apply(op.Trunc).Eq(y)
	half := times(y, 0.5)
	isOdd := half.Apply(op.Trunc).Ne(half).And(whole)
	undefined := below(x, 0).And(above(x, math.Inf(-1))).And(whole.Not())
	return one.Select(x.Const(1), result).Xor(x.Sign().And(isOdd)).Or(undefined)
}

// preciseExp returns e^(x+rest), and rounds once unless that is subnormal.
func preciseExp(x, rest value) value {
	high, low := ln2(x)
	n := times(x, math.Log2E).Apply(op.Round)
	r, rLow := twoSum(n.MulAdd(x.Const(-high), x), n.MulAdd(x.Const(-low), rest))
	sum := plus(r, 1)
	lost := x.Const(1).Sub(sum).Add(r)
	return scale(expTail(r, sized(x, 7, 13)).MulAdd(r.Mul(r), rLow.MulAdd(sum, lost)).Add(sum), n)
}

// twoSum returns x+y and its rounding error.
func twoSum(x, y value) (sum, lost value) {
	sum = x.Add(y)
	taken := sum.Sub(x)
	return sum, x.Sub(sum.Sub(taken)).Add(y.Sub(taken))
}
