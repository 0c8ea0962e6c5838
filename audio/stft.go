package audio

import (
	"cmp"
	"math"
	"slices"

	"github.com/tenon/tenon/core"
)

// A Window gives a frame's weight at a phase from 0 up to 1.
type Window func(phase float64) float64

// The usual windows.
var (
	Hann        Window = func(phase float64) float64 { return cosines(phase, 0.5, 0.5, 0) }
	Hamming     Window = func(phase float64) float64 { return cosines(phase, 0.54, 0.46, 0) }
	Blackman    Window = func(phase float64) float64 { return cosines(phase, 0.42, 0.5, 0.08) }
	Bartlett    Window = func(phase float64) float64 { return 1 - math.Abs(2*phase-1) }
	Rectangular Window = func(float64) float64 { return 1 }
)

func cosines(phase, a, b, c float64) float64 {
	return a - b*math.Cos(2*math.Pi*phase) + c*math.Cos(4*math.Pi*phase)
}

// Tensor returns the periodic window of a length, in f32 or f64.
func (w Window) Tensor(owner core.Owner, t core.DType, length int) *core.Tensor {
	return vector(owner, t, length, STFT{Size: length, Window: w}.complete().weight)
}

// An STFT is a short-time Fourier transform. Only its Size must be set.
type STFT struct {
	// Size is the samples in a frame. There are Size/2 + 1 frequency bins.
	Size int
	// Hop is the samples from one frame to the next. Zero means half of the window.
	Hop int
	// Window is [Hann] if it is nil. It has WindowLength samples, or Size, in the middle of the frame.
	Window       Window
	WindowLength int
	// Unpadded starts the first frame at the first sample. Otherwise it is centred there, and the ends are reflected.
	Unpadded bool
}

func (s STFT) complete() STFT {
	s.WindowLength = cmp.Or(s.WindowLength, s.Size)
	s.Hop = cmp.Or(s.Hop, max(s.WindowLength/2, 1))
	if s.Window == nil {
		s.Window = Hann
	}
	return s
}

func (s STFT) refusal() *core.Tensor {
	if s.WindowLength < 1 || s.WindowLength > s.Size || s.Hop < 1 || max(s.Size, s.Hop) > largestTable {
		return refuse("stft", core.ErrArgument, "a window of %d, frames of %d and a hop of %d do not fit together", s.WindowLength, s.Size, s.Hop)
	}
	return nil
}

func (s STFT) weight(i int) float64 {
	switch i -= (s.Size - s.WindowLength) / 2; {
	case i < 0 || i >= s.WindowLength:
		return 0
	case s.WindowLength == 1:
		return 1
	default:
		return s.Window(float64(i) / float64(s.WindowLength))
	}
}

func (s STFT) margin() int {
	if s.Unpadded {
		return 0
	}
	return s.Size / 2
}

// Forward returns the complex spectrogram of x, as [..., bins, frames].
func (s STFT) Forward(x *core.Tensor) *core.Tensor {
	return scoped(x, func(x *core.Tensor) *core.Tensor { return core.T(s.spectra(x)) })
}

// Power returns the squared magnitudes of [STFT.Forward].
func (s STFT) Power(x *core.Tensor) *core.Tensor {
	return scoped(x, func(x *core.Tensor) *core.Tensor { return core.T(squaredMagnitude.Call(s.spectra(x))[0]) })
}

var squaredMagnitude = core.Compile(func(z ...*core.Tensor) []*core.Tensor {
	return []*core.Tensor{core.Add(core.Square(core.Real(z[0])), core.Square(core.Imag(z[0])))}
})

// spectra returns [..., frames, bins].
func (s STFT) spectra(x *core.Tensor) *core.Tensor {
	s = s.complete()
	if failure := s.refusal(); failure != nil {
		return failure
	}
	if n, margin := x.Dim(-1), s.margin(); n <= margin || n+2*margin < s.Size {
		return refuse("stft", core.ErrShape, "%d samples are too few for frames of %d", n, s.Size)
	} else if margin > 0 {
		x = core.Concat(-1, core.Flip(core.Slice(x, -1, 1, margin+1), -1), x, core.Flip(core.Slice(x, -1, n-1-margin, n-1), -1))
	}
	return core.RFFT(core.Mul(core.Unfold(x, -1, s.Size, s.Hop), vector(x, x.DType(), s.Size, s.weight)))
}

// Inverse returns the first length samples of the sound whose spectrogram is given. Those that no frame reaches are zero.
// It is an [core.ErrArgument] if the windows leave a gap between them.
func (s STFT) Inverse(spectrogram *core.Tensor, length int) *core.Tensor {
	return scoped(spectrogram, func(z *core.Tensor) *core.Tensor {
		s = s.complete()
		if failure := s.refusal(); failure != nil {
			return failure
		}
		frames, t := z.Dim(-1), z.DType().Real()
		if z.Dim(-2) != s.Size/2+1 || frames == 0 || length < 0 {
			return refuse("istft", core.ErrShape, "a shape of %v does not give %d samples from frames of %d", z.Shape(), length, s.Size)
		}
		reached := min(length, (frames-1)*s.Hop+s.Size-s.margin())
		if gap := s.firstGap(frames, reached); gap >= 0 {
			return refuse("istft", core.ErrArgument, "with a hop of %d, no window covers sample %d", s.Hop, gap)
		}
		window := vector(z, t, s.Size, s.weight)
		sum := func(frames *core.Tensor) *core.Tensor {
			return core.Slice(s.overlapAdd(core.Mul(frames, window)), -1, s.margin(), s.margin()+reached)
		}
		sound := core.Div(sum(core.IRFFT(core.T(z), s.Size)), sum(core.BroadcastTo(window, frames, s.Size)))
		return padTime(sound, 0, length-reached)
	})
}

// firstGap returns the first of some samples that every frame weighs as nothing, or -1.
func (s STFT) firstGap(frames, samples int) int {
	// The middle of a long sound repeats what a short one has.
	if surplus := frames - 2*ceilDiv(s.Size, s.Hop) - 1; surplus > 0 {
		frames, samples = frames-surplus, max(samples-surplus*s.Hop, min(samples, s.Size+s.Hop))
	}
	weights := make([]float64, s.Size)
	for i := range weights {
		weights[i] = s.weight(i)
	}
	for sample := range samples {
		place, total := sample+s.margin(), 0.0
		for frame := min(place/s.Hop, frames-1); frame >= 0 && place-frame*s.Hop < s.Size; frame-- {
			total += weights[place-frame*s.Hop] * weights[place-frame*s.Hop]
		}
		if total < 1e-11 {
			return sample
		}
	}
	return -1
}

// overlapAdd adds up frames [..., count, size] that are a hop apart. Each hop of them is added to all the rows of the sum at once.
func (s STFT) overlapAdd(frames *core.Tensor) *core.Tensor {
	count, hops := frames.Dim(-2), ceilDiv(s.Size, s.Hop)
	batch := frames.Shape()[:max(frames.Rank()-2, 0)]
	sum := core.Zeros(frames, frames.DType(), slices.Concat(batch, []int{count + hops - 1, s.Hop})...)
	for hop := range hops {
		part := core.Slice(frames, -1, hop*s.Hop, min((hop+1)*s.Hop, s.Size))
		place := core.Slice(core.Slice(sum, -2, hop, hop+count), -1, 0, part.Dim(-1))
		core.AddInto(place, place, part)
	}
	return withTail(sum, 2, (count+hops-1)*s.Hop)
}
