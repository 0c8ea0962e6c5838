package backendtest

import (
	"math"
	"math/rand/v2"

	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/internal/casefile"
)

// A flavor is a kind of random values. It applies to inputs that take any value.
type flavor string

const (
	ordinary flavor = "ordinary" // floats from -3 to 3; small integers, and any bits
	tied     flavor = "tied"     // a few small integers, so that most values repeat
	special  flavor = "special"  // tied, with about one NaN, infinity or negative zero in a row
	extreme  flavor = "extreme"  // any bits at all
)

var specialValues = []float64{math.NaN(), math.Inf(1), math.Inf(-1), math.Copysign(0, -1)}

// fill draws the elements of an array's view.
func (f flavor) fill(a *casefile.Array, domain op.SampleInput, random *rand.Rand) {
	parts := a.Parts()
	perElement := a.DType.Size() / parts.DType.Size()
	length := 1
	if len(a.Shape) > 0 {
		length = a.View().Length(-1)
	}
	for _, place := range a.Places() {
		for part := range perElement {
			if domain.Low != 0 || domain.High != 0 {
				parts.SetFloat(place*perElement+part, within(parts.DType, domain.Low, domain.High, random))
			} else {
				f.draw(parts, place*perElement+part, length, random)
			}
		}
	}
}

func (f flavor) draw(a *casefile.Array, place, length int, random *rand.Rand) {
	float := a.DType.In(dtype.Floats)
	switch {
	case a.DType == dtype.Bool:
		a.SetBits(place, random.Uint64N(2))
	case f == extreme, f == ordinary && !float && random.IntN(2) == 0:
		a.SetBits(place, random.Uint64())
	case f == special && float && random.IntN(length+1) == 0:
		a.SetFloat(place, specialValues[random.IntN(len(specialValues))])
	case f == ordinary:
		a.SetFloat(place, within(a.DType, -3, 3, random))
	default:
		a.SetFloat(place, float64(random.IntN(4)-1))
	}
}

// within returns a number from low to high, which is whole unless t is a float.
func within(t dtype.DType, low, high float64, random *rand.Rand) float64 {
	if t.In(dtype.Floats) {
		return low + (high-low)*random.Float64()
	}
	low, high = math.Ceil(low), math.Floor(high)
	return low + math.Floor((high-low+1)*random.Float64())
}
