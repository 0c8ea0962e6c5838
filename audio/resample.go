package audio

import (
	"math"
	"math/big"

	"github.com/tenon/tenon/core"
)

const (
	// The filter is a sinc of this many zero crossings on each side, under a Hann window.
	crossings = 6
	// It passes this much of the band that both rates can hold.
	rolloff = 0.99

	highestRate = 1 << 21
)

// Resample returns x at another sample rate, with what the lower one cannot hold filtered out.
// Its work for each sample does not depend on whether the rates have a common factor.
func Resample(x *core.Tensor, fromRate, toRate int) *core.Tensor {
	if min(fromRate, toRate) < 1 || max(fromRate, toRate) > highestRate {
		return refuse("resample", core.ErrArgument, "the rates are %d and %d, but must be from 1 to 2^21", fromRate, toRate)
	}
	return scoped(x, func(x *core.Tensor) *core.Tensor {
		n := x.Dim(-1)
		if fromRate == toRate || n == 0 {
			return core.Copy(x)
		}
		// A period of the input has from samples, and gives one output at each of to phases.
		ratio := big.NewRat(int64(fromRate), int64(toRate))
		from, to := int(ratio.Num().Int64()), int(ratio.Denom().Int64())
		cutoff := rolloff * float64(min(from, to)) / float64(from)
		reach := int(math.Ceil(crossings / cutoff))
		length := n/from*to + ceilDiv(n%from*to, from)
		periods, phases := ceilDiv(length, to), min(to, length)

		starts := make([]int32, phases)
		for phase := range starts {
			starts[phase] = int32(phase * from / to)
		}
		filters := table(x, x.DType(), phases, 2*reach+1, func(phase, tap int) float64 {
			return cutoff * windowedSinc(cutoff*(float64(tap-reach)-float64(phase*from%to)/float64(to)))
		})
		windows := core.Unfold(core.Unfold(padTime(x, reach, periods*from-n+reach), -1, from+2*reach, from), -1, 2*reach+1, 1)
		out := polyphase.Call(windows, core.FromSlice(x, starts, phases), filters)[0]
		return core.Slice(withTail(out, 2, periods*phases), -1, 0, length)
	})
}

// polyphase is compiled so that the windows that it gathers are never stored.
var polyphase = core.Compile(func(in ...*core.Tensor) []*core.Tensor {
	windows, starts, filters := in[0], in[1], in[2]
	return []*core.Tensor{core.Sum(core.Mul(core.Gather(windows, starts, -2), filters), -1)}
})

func windowedSinc(t float64) float64 {
	switch {
	case t == 0:
		return 1
	case math.Abs(t) >= crossings:
		return 0
	default:
		return math.Sin(math.Pi*t) / (math.Pi * t) * Hann(0.5+t/(2*crossings))
	}
}
