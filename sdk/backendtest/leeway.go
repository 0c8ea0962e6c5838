package backendtest

import (
	"math/cmplx"

	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/internal/casefile"
)

// A leeway is a rounding that the rules allow one operator, beyond that of its result.
type leeway struct {
	// narrowed names the input whose rounding to its own dtype has the effect of an intermediate's.
	narrowed string
	// unit returns an absolute error, of which each element of an output of dtype t may have baseRoundings.
	unit func(t dtype.DType, exact *casefile.Array) float64
}

var leeways = map[string]leeway{
	"attention":        {narrowed: "v", unit: smallestValue}, // the probabilities multiply v, and may be subnormal
	"paged_attention":  {narrowed: "v", unit: smallestValue},
	"quantized_linear": {narrowed: "x"},       // the decoded weights multiply x
	"log_softmax":      {unit: roundingOfOne}, // the logarithm of a sum that starts at 1
	"cross_entropy":    {unit: roundingOfOne},
	"fft":              {unit: roundingOfLargest}, // a fast transform bounds only the norm of its error
	"ifft":             {unit: roundingOfLargest},
	"rfft":             {unit: roundingOfLargest},
	"irfft":            {unit: roundingOfLargest},
}

func smallestValue(t dtype.DType, _ *casefile.Array) float64 {
	if t.Size() == 1 {
		return 0 // probabilities are never that coarse
	}
	scalar := casefile.NewArray(t)
	scalar.SetBits(0, 1)
	return scalar.Float(0)
}

func roundingOfOne(t dtype.DType, _ *casefile.Array) float64 { return roundoff(t.Wide()) }

func roundingOfLargest(t dtype.DType, exact *casefile.Array) float64 {
	var largest float64
	for place := range exact.Len() {
		if z := exact.Complex(place); finite(z) {
			largest = max(largest, cmplx.Abs(z))
		}
	}
	return roundoff(t.Wide()) * largest
}
