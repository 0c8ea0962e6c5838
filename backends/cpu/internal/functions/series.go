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

// fit returns the polynomial of n terms that meets f at the Chebyshev points
// of [-1, 1]. Its error is within a small factor of the best polynomial's.
func fit(n int, f func(float64) float64) []float64 {
	// cosine(m) is that of m steps of π/2n, reduced first so that it keeps its digits.
	cosine := func(m int) float64 {
		m %= 4 * n
		return math.Sin(float64(n-min(m, 4*n-m)) * math.Pi / float64(2*n))
	}
	samples := series(n, func(j int) float64 { return f(cosine(2*j + 1)) })
	powers := make([]float64, n)
	// These are the Chebyshev polynomials k-1 and k. Number -1 is the same as number 1.
	previous, current := make([]float64, n+1), make([]float64, n+1)
	previous[1], current[0] = 1, 1
	for k := range n {
		weight := 0.0
		for j, sample := range samples {
			weight += sample * cosine(k*(2*j+1))
		}
		weight *= float64(min(k+1, 2)) / float64(n)
		previous[0] = -previous[0]
		for i := range powers {
			powers[i] += weight * current[i]
			previous[i+1] = 2*current[i] - previous[i+1]
		}
		previous, current = current, previous
	}
	return powers
}
