package audio

import (
	"cmp"
	"math"

	"github.com/tenon/tenon/core"
)

// Mel is a bank of triangular filters, evenly spaced on the mel scale, over the bins of an [STFT].
type Mel struct {
	STFT
	// SampleRate is in hertz.
	SampleRate int
	// Bands is the number of filters.
	Bands int
	// Low and High bound them, in hertz. A High of zero means half of the sample rate.
	Low, High float64
	// Slaney takes the scale that is linear below 1 kHz, and not HTK's.
	Slaney bool
	// EqualArea divides each filter by half of its width in hertz, which torchaudio calls Slaney's norm.
	EqualArea bool
}

// Slaney's scale has 15 mels at 1 kHz, and from there 27 more for each factor of 6.4.
const (
	kneeHertz, kneeMels = 1000.0, 15.0
	factor, factorMels  = 6.4, 27.0
)

func (m Mel) toMels(hertz float64) float64 {
	switch {
	case !m.Slaney:
		return 2595 * math.Log10(1+hertz/700)
	case hertz < kneeHertz:
		return hertz * kneeMels / kneeHertz
	default:
		return kneeMels + factorMels*math.Log(hertz/kneeHertz)/math.Log(factor)
	}
}

func (m Mel) toHertz(mels float64) float64 {
	switch {
	case !m.Slaney:
		return 700 * (math.Pow(10, mels/2595) - 1)
	case mels < kneeMels:
		return mels * kneeHertz / kneeMels
	default:
		return kneeHertz * math.Pow(factor, (mels-kneeMels)/factorMels)
	}
}

// Filters returns the bank as [bands, bins], in f32 or f64.
func (m Mel) Filters(owner core.Owner, t core.DType) *core.Tensor {
	nyquist := float64(m.SampleRate / 2)
	high := cmp.Or(m.High, nyquist)
	if valid := m.Size > 1 && m.SampleRate > 1 && m.Bands > 0 && m.Bands < largestTable && m.Low >= 0 && m.Low < high; !valid {
		return refuse("mel", core.ErrArgument, "%d bands from %v to %v Hz do not fit frames of %d at %d Hz", m.Bands, m.Low, high, m.Size, m.SampleRate)
	}
	corners := make([]float64, m.Bands+2)
	for i := range corners {
		corners[i] = m.toHertz(m.toMels(m.Low) + (m.toMels(high)-m.toMels(m.Low))*float64(i)/float64(m.Bands+1))
	}
	return table(owner, t, m.Bands, m.Size/2+1, func(band, bin int) float64 {
		left, peak, right := corners[band], corners[band+1], corners[band+2]
		hertz := nyquist * float64(bin) / float64(m.Size/2)
		weight := max(min((hertz-left)/(peak-left), (right-hertz)/(right-peak)), 0)
		if m.EqualArea {
			weight *= 2 / (right - left)
		}
		return weight
	})
}

// Spectrogram returns the power of x in each band, as [..., bands, frames].
func (m Mel) Spectrogram(x *core.Tensor) *core.Tensor {
	return scoped(x, func(x *core.Tensor) *core.Tensor { return core.MatMul(m.Filters(x, x.DType()), m.Power(x)) })
}

// MFCC returns the first few cosine coefficients of the spectrogram in decibels, over a range of 80, as [..., count, frames].
func (m Mel) MFCC(x *core.Tensor, count int) *core.Tensor {
	if count > m.Bands {
		return refuse("mfcc", core.ErrArgument, "%d bands do not give %d coefficients", m.Bands, count)
	}
	return scoped(x, func(x *core.Tensor) *core.Tensor {
		bands := float64(m.Bands)
		cosines := table(x, x.DType(), count, m.Bands, func(k, band int) float64 {
			return math.Sqrt(float64(1+min(k, 1))/bands) * math.Cos(math.Pi*float64(k)*(float64(band)+0.5)/bands)
		})
		return core.MatMul(cosines, Decibels(m.Spectrogram(x), 80))
	})
}

// Decibels returns 10 log₁₀ of a power, and no less than -100. If dynamicRange is not zero,
// nothing is left more than that far below the peak of its own spectrogram: the last two axes.
func Decibels(power *core.Tensor, dynamicRange float64) *core.Tensor {
	if !(dynamicRange >= 0) {
		return refuse("decibels", core.ErrArgument, "the range %v is not positive", dynamicRange)
	}
	return scoped(power, func(x *core.Tensor) *core.Tensor {
		levels := core.MulScalar(core.Log10(core.ClampMin(x, 1e-10)), 10)
		if dynamicRange == 0 {
			return levels
		}
		floors := core.SubScalar(core.Max(levels, -2, -1), dynamicRange)
		return core.Maximum(levels, withTail(floors, 0, 1, 1))
	})
}

// WhisperRate is the sample rate that Whisper takes.
const WhisperRate = 16000

// WhisperFeatures returns the log-mel features that Whisper takes, as [..., bands, frames], with 100 frames a second.
// It has 80 bands, or 128 from large-v3 on, and takes clips that are padded with zeros to 30 seconds.
func WhisperFeatures(x *core.Tensor, bands int) *core.Tensor {
	mel := Mel{STFT: STFT{Size: 400, Hop: 160}, SampleRate: WhisperRate, Bands: bands, Slaney: true, EqualArea: true}
	return scoped(x, func(x *core.Tensor) *core.Tensor {
		power := mel.Power(x)
		power = core.Slice(power, -1, 0, power.Dim(-1)-1)
		levels := Decibels(core.MatMul(mel.Filters(x, x.DType()), power), 80)
		return core.AddScalar(core.DivScalar(levels, 40), 1)
	})
}
