package casefile

import (
	"bytes"
	"fmt"
	"math"
	"math/cmplx"
	"slices"

	"github.com/tenon/tenon/core/dtype"
)

// A Tolerance lets a value lie within ATol + RTol*|want| of the expected one.
// With neither, the match is exact, the sign of zero included.
type Tolerance struct {
	RTol *float64 `json:"rtol,omitempty"`
	ATol *float64 `json:"atol,omitempty"`
}

// Compare reports how the row-major array got differs from the row-major array want.
func (t Tolerance) Compare(got, want *Array) error {
	if t.RTol == nil && t.ATol == nil {
		return Compare(got, want, func(int) bool { return false })
	}
	var rtol, atol float64
	if t.RTol != nil {
		rtol = *t.RTol
	}
	if t.ATol != nil {
		atol = *t.ATol
	}
	return Compare(got, want, func(place int) bool {
		g, w := got.Complex(place), want.Complex(place)
		distance := math.Hypot(Distance(real(g), real(w)), Distance(imag(g), imag(w)))
		if !want.DType.In(dtype.Floats | dtype.Complexes) {
			// Unequal 64-bit integers can be one float.
			distance = max(distance, 1)
		}
		if cmplx.IsInf(w) || cmplx.IsNaN(w) {
			return distance <= atol
		}
		return distance <= atol+rtol*cmplx.Abs(w)
	})
}

// Distance returns |x-y|. NaN is at no distance from NaN, nor an infinity
// from itself, and both are infinitely far from all else.
func Distance(x, y float64) float64 {
	switch {
	case x == y || math.IsNaN(x) && math.IsNaN(y):
		return 0
	case math.IsNaN(x) || math.IsNaN(y):
		return math.Inf(1)
	default:
		return math.Abs(x - y)
	}
}

// Compare reports how two row-major arrays differ. It asks near about each
// element that is not the same in both. All NaNs are the same.
func Compare(got, want *Array, near func(place int) bool) error {
	if got.DType != want.DType || !slices.Equal(got.Shape, want.Shape) {
		return fmt.Errorf("got %v, want %v", got, want)
	}
	if bytes.Equal(got.Data, want.Data) {
		return nil
	}
	var first, wrong int
	for place := want.Len() - 1; place >= 0; place-- {
		if !same(got, want, place) && !near(place) {
			first = place
			wrong++
		}
	}
	if wrong == 0 {
		return nil
	}
	return fmt.Errorf("%d of %d elements differ; at %v got %s, want %s",
		wrong, want.Len(), unravel(first, want.Shape), got.Format(first), want.Format(first))
}

func same(got, want *Array, place int) bool {
	if bytes.Equal(got.Element(place), want.Element(place)) {
		return true
	}
	w := want.Complex(place)
	return (math.IsNaN(real(w)) || math.IsNaN(imag(w))) && got.Format(place) == want.Format(place)
}

func unravel(ordinal int, shape []int) []int {
	index := make([]int, len(shape))
	for axis, length := range slices.Backward(shape) {
		ordinal, index[axis] = ordinal/length, ordinal%length
	}
	return index
}
