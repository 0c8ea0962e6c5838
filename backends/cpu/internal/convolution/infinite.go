package convolution

import (
	"slices"

	"github.com/tenon/tenon/backends/cpu/internal/micro"
)

// A transposed convolution has no terms for the zeros around a patch. That shows only where a weight
// is infinite or NaN, since its product with zero is NaN, so the sums of such a filter are done again.

func float32At(at micro.Ptr) float32 { return micro.Slice[float32](at, 1)[0] }

func finite(x float32) bool { return x*0 == 0 }

// hasNonFiniteWeight looks at one of a filter's sums first, since such a weight leaves none of them finite.
func hasNonFiniteWeight(sums, weights micro.Ptr, taps []micro.Tap) bool {
	return !finite(float32At(sums)) &&
		slices.ContainsFunc(taps, func(tap micro.Tap) bool { return !finite(float32At(weights.Add(int(tap.Weight)))) })
}

// sumWithoutPadding sets a filter's sums from those taps that are on inputs.
func (c *convolution) sumWithoutPadding(t *task, sums, weights micro.Ptr, bias float32, planes micro.Ptr, taps []micro.Tap) {
	rows, cols := c.down.run(t.down, 0), c.across.run(t.across, 0)
	for at := range c.length(t.down.count, t.across.count) {
		sum := float64(bias)
		for _, tap := range taps {
			if place := at + int(tap.Input)%c.planeBytes/4; rows.has(place/c.pitch) && cols.has(place%c.pitch) {
				sum += float64(float32At(weights.Add(int(tap.Weight)))) * float64(float32At(planes.Add(int(tap.Input)+4*at)))
			}
		}
		micro.Slice[float32](sums.Add(4*at), 1)[0] = float32(sum)
	}
}

func (s span) has(i int) bool { return s.start <= i && i < s.start+s.count }
