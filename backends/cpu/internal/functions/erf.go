package functions

import (
	"math"

	"github.com/tenon/tenon/core/op"
)

func erf(x value) value {
	a := x.Abs()
	near := a.Mul(a).Polynomial(series(sized(x, 9, 17), func(k int) float64 {
		return 2 / math.SqrtPi * alternating(k) / (factorial(k) * float64(2*k+1))
	})).Mul(a)
	return withSign(below(a, 0.8).Select(near, x.Const(1).Sub(tail(a))), x)
}

func erfc(x value) value {
	y := tail(x.Abs())
	return below(x, 0).Select(x.Const(2).Sub(y), y)
}

// tail returns erfc(a) for a ≥ 0, as e^-a² · t · p(t) with t = 1/(a+pole), in which p is nearly straight.
func tail(a value) value {
	pole, reach := sized(a, 2.0, 3.75), sized(a, 10.5, 26)
	middle, radius := (1/pole+1/(pole+reach))/2, (1/pole-1/(pole+reach))/2
	p := fit(sized(a, 10, 23), func(u float64) float64 {
		a := 1/(middle+u*radius) - pole
		return math.Erfc(a) * math.Exp(a*a) * (1 + math.FMA(a, a, -float64(a*a))) * (a + pole)
	})
	a = a.Apply(op.Min, a.Const(30)) // where the result is zero, and nothing overflows
	t := a.Const(1).Div(plus(a, pole))
	scaled := t.MulAdd(a.Const(1/radius), a.Const(-middle/radius)).Polynomial(p).Mul(t)
	square := a.Mul(a.Neg())
	lost := a.MulAdd(a, square)
	return exp(square).Mul(a.Const(1).Sub(lost).Mul(scaled))
}
