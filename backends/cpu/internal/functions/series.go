package functions

import "math"

// series returns the first n coefficients of a power series.
func series(n int, term func(k int) float64) []float64 {
	coefficients := make([]float64, n)
	for k := range coefficients {
		coefficients[k] = term(k)
	}
	return coefficients
}

func factorial(n int) float64 { return math.Gamma(float64(n + 1)) }

func alternating(k int) float64 { return float64(1 - 2*(k&1)) }

// odd returns x + x³·(c[0] + c[1]x² + ...).
func odd(x value, c []float64) value {
	square := x.Mul(x)
	return square.Polynomial(c).Mul(square).MulAdd(x, x)
}
