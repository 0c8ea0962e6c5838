package functions

import "math"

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
