package order

import (
	"math"
	"math/rand/v2"

	"github.com/tenon/tenon/backends/cpu/internal/micro"
)

// A lottery draws from the softmax of some logits.
type lottery struct {
	floats      *micro.Floats
	logits      []float32
	peak, scale float32
	scratch     micro.Ptr
	// The logits that take part are those above bound, and those equal to it that lie before place.
	bound float32
	place int
	// masses has the weight of those in each piece.
	masses []float32
}

// pieceLength is the logits in a piece. A search narrows it down by pieceParts at a time.
const (
	pieceParts  = 16
	pieceLength = pieceParts * pieceParts * pieceParts
)

// draw picks a logit and weighs those that sort before it. If they reach topP, the pick is
// outside the nucleus, which lies among them, and the next round draws from them alone.
// A round passes over the row once, and most draws take one. There is no
// draw if the peak, whose weight is 1, fills the nucleus alone, or if it is not finite.
func (l *lottery) draw(random *rand.PCG, topP float64) (pick int, ok bool) {
	l.peak = l.floats.Max(micro.Address(l.logits), len(l.logits), l.scratch)
	l.bound, l.masses = float32(math.Inf(-1)), micro.Slice[float32](l.scratch, micro.Count(len(l.logits), pieceLength))
	total := l.weigh()
	if !(topP*total > 1) {
		return 0, false
	}
	for left := total; ; {
		pick = l.find(left * float64(random.Uint64()>>11) / (1 << 53))
		if topP >= 1 {
			return pick, true
		}
		l.bound, l.place = l.logits[pick], pick
		if left = l.weigh(); left < topP*total || left == 0 {
			return pick, true
		}
	}
}

func (l *lottery) weigh() (total float64) {
	for i := range l.masses {
		l.masses[i] = l.mass(i*pieceLength, pieceLength)
		total += float64(l.masses[i])
	}
	return total
}

// mass returns the weight of up to n logits from start.
func (l *lottery) mass(start, n int) (mass float32) {
	end := min(start+n, len(l.logits))
	split := min(max(l.place, start), end)
	if split > start {
		justBelow := math.Nextafter32(l.bound, float32(math.Inf(-1)))
		mass = l.floats.MassAbove(micro.Address(l.logits[start:]), split-start, justBelow, l.peak, l.scale)
	}
	if end > split {
		mass += l.floats.MassAbove(micro.Address(l.logits[split:]), end-split, l.bound, l.peak, l.scale)
	}
	return mass
}

// find returns the logit at which the running weight passes target.
func (l *lottery) find(target float64) int {
	piece, target := passing(l.masses, target)
	start := piece * pieceLength
	for n := pieceLength / pieceParts; n > 0; n /= pieceParts {
		var masses [pieceParts]float32
		for i := range masses {
			masses[i] = l.mass(start+i*n, n)
		}
		piece, target = passing(masses[:], target)
		start += piece * n
	}
	return start
}

// passing returns the mass at which a running sum passes target, and what was
// left of target there. If rounding makes the sum fall short, it is the last that is not zero.
func passing(masses []float32, target float64) (place int, left float64) {
	for i, mass := range masses {
		if mass > 0 {
			place, left = i, target
			if target -= float64(mass); target < 0 {
				break
			}
		}
	}
	return place, left
}
