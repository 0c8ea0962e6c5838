package order

import (
	"encoding/json"
	"math"
	"math/rand/v2"

	"github.com/tenon/tenon/backends/cpu/internal/micro"
	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/sdk"
)

type sampling struct {
	Temperature float64 `json:"temperature"`
	TopK        int     `json:"top_k"`
	TopP        float64 `json:"top_p"`
	Seed        uint64  `json:"seed"`
}

// A sampler is a call of sample.
type sampler struct {
	sampling
	*selector
	in     micro.Stack
	out    micro.Ptr
	length int

	logits       micro.Matrix
	heap, masses micro.Ptr
}

// Sample prepares a call of sample, for floats that f32 holds. It sorts nothing: see [lottery.draw].
func Sample(machine micro.Machine, call *op.Call) (sdk.Kernel, error) {
	in := call.Inputs[0]
	s := &sampler{sampling: sampling{Temperature: 1, TopP: 1}, selector: newSelector(machine.Level, in.DType, true)}
	if json.Unmarshal(call.Attrs, &s.sampling) != nil || s.Temperature == 0 || in.Elements() == 0 || in.Length(-1) > MaxLength {
		return sdk.Kernel{}, core.ErrUnsupported
	}
	s.in, s.length = micro.LinesOf(in), in.Length(-1)
	if s.TopK >= s.length {
		s.TopK = 0
	}
	s.logits = s.Matrix(s.kernels.Wide, 1, s.length)
	s.heap, s.masses = s.Reserve(entryBytes*max(s.TopK, 1)), s.Reserve(4*(micro.Count(s.length, pieceLength)+micro.Strip))

	rows := in.Elements() / s.length
	launch := machine.Policy.Launch(core.Problem{Kind: core.KernelSort, DType: in.DType, Rows: rows, Length: s.length})
	launch.Threads = min(launch.Threads, rows)
	run := machine.Spread(launch.Threads, rows, s.Bytes, func(row int, scratch micro.Ptr) {
		micro.Slice[int64](s.out, rows)[row] = int64(s.sample(row, scratch))
	})
	return sdk.Kernel{Name: "sample", Launch: launch, Scratch: launch.Threads * s.Bytes, Run: func(operands []sdk.Ptr, scratch sdk.Ptr) error {
		s.in.At, s.out = operands[0], operands[len(call.Inputs)]
		run(scratch)
		return nil
	}}, nil
}

func (s *sampler) sample(row int, scratch micro.Ptr) int {
	in := s.in.Nth(row)
	first := func(n int) []uint64 {
		h := heap(micro.Slice[entry](scratch+s.heap, n))
		s.fill(h, in, 0, s.length, scratch)
		return h.places()
	}
	// The scale stays finite and above zero, also as a power of two.
	l := lottery{floats: s.floats, scale: float32(min(max(1/s.Temperature, 1e-37), 1e38)), scratch: scratch + s.masses}
	var places []uint64
	if s.TopK > 0 {
		places, l.logits = first(s.TopK), micro.Slice[float32](scratch+s.logits.At, s.TopK)
		for i, place := range places {
			l.logits[i] = *micro.Element[float32](s.widen(in.From(0, int(place)), 1, scratch))
		}
	} else {
		l.logits = micro.Slice[float32](s.kernels.Widened(s.logits.In(scratch), in, 1, s.length).At, s.length)
	}
	var random rand.PCG
	random.Seed(s.Seed, uint64(row))
	switch pick, ok := l.draw(&random, s.TopP); {
	case !ok:
		return int(first(1)[0])
	case places != nil:
		return int(places[pick])
	default:
		return pick
	}
}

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
// A round passes over the row once, and most draws take one. There is no draw unless the peak is finite.
func (l *lottery) draw(random *rand.PCG, topP float64) (pick int, ok bool) {
	l.peak = l.floats.Max(micro.Address(l.logits), len(l.logits), l.scratch)
	l.bound, l.masses = float32(math.Inf(-1)), micro.Slice[float32](l.scratch, micro.Count(len(l.logits), pieceLength))
	total := l.weigh()
	if !(total > 0) {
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
