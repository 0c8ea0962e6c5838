package functions

import "math"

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
