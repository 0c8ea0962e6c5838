package audio_test

import (
	"encoding/json"
	"errors"
	"flag"
	"math"
	"os"
	"slices"
	"testing"

	"github.com/tenon/tenon/audio"
	_ "github.com/tenon/tenon/backends"
	"github.com/tenon/tenon/core"
)

var backend = flag.String("backend", "cpu", "where the tests and benchmarks run")

func openDevice(tb testing.TB) *core.Device {
	tb.Helper()
	dev, err := core.Open(tb.Context(), *backend)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { dev.Close() })
	return dev
}

// sound is a rising tone over a steady one, as in testdata/generate.py.
func sound(owner core.Owner) *core.Tensor {
	samples := make([]float32, 8000)
	for i := range samples {
		time := float64(i)
		samples[i] = float32(0.5*math.Sin(0.05*time+1.5e-4*time*time) + 0.1*math.Sin(0.9*time))
	}
	return core.FromSlice(owner, samples, len(samples))
}

func values(t *testing.T, x *core.Tensor) []float32 {
	t.Helper()
	list, err := core.ToSlice[float32](t.Context(), x)
	if err != nil {
		t.Fatal(err)
	}
	return list
}

type transform = func(x *core.Tensor) *core.Tensor

var (
	mel    = audio.Mel{STFT: audio.STFT{Size: 256, Hop: 100}, SampleRate: 16000, Bands: 24}
	htk    = audio.Mel{STFT: mel.STFT, SampleRate: 16000, Bands: 24, Low: 50, High: 7000}
	slaney = audio.Mel{STFT: mel.STFT, SampleRate: 16000, Bands: 24, Slaney: true, EqualArea: true}

	transforms = map[string]transform{
		"hamming":  func(x *core.Tensor) *core.Tensor { return audio.Hamming.Tensor(x, core.F32, 20) },
		"blackman": func(x *core.Tensor) *core.Tensor { return audio.Blackman.Tensor(x, core.F32, 20) },
		"bartlett": func(x *core.Tensor) *core.Tensor { return audio.Bartlett.Tensor(x, core.F32, 21) },
		"stft": func(x *core.Tensor) *core.Tensor {
			return core.Imag(audio.STFT{Size: 250, WindowLength: 200}.Forward(x))
		},
		"unpadded":     audio.STFT{Size: 1024, Hop: 300, Window: audio.Hamming, Unpadded: true}.Power,
		"htk":          htk.Spectrogram,
		"slaney":       slaney.Spectrogram,
		"mfcc":         func(x *core.Tensor) *core.Tensor { return mel.MFCC(x, 13) },
		"decibels":     func(x *core.Tensor) *core.Tensor { return audio.Decibels(audio.STFT{Size: 128}.Power(x), 30) },
		"pre-emphasis": func(x *core.Tensor) *core.Tensor { return audio.PreEmphasis(x, 0.97) },
		"down":         func(x *core.Tensor) *core.Tensor { return audio.Resample(x, 44100, 16000) },
		"up":           func(x *core.Tensor) *core.Tensor { return audio.Resample(x, 8000, 22050) },
		"coprime":      func(x *core.Tensor) *core.Tensor { return audio.Resample(x, 1009, 997) },
		"whisper":      func(x *core.Tensor) *core.Tensor { return audio.WhisperFeatures(x, 80) },
	}
)

func compiled(f transform) transform {
	c := core.Compile(func(in ...*core.Tensor) []*core.Tensor { return []*core.Tensor{f(in[0])} })
	return func(x *core.Tensor) *core.Tensor { return c.Call(x)[0] }
}

func TestAgainstTorchaudioAndTransformers(t *testing.T) {
	var answers map[string]struct {
		Shape  []int
		Step   int
		Values []float64
	}
	text, err := os.ReadFile("testdata/answers.json")
	if err = errors.Join(err, json.Unmarshal(text, &answers)); err != nil {
		t.Fatal(err)
	}
	x := sound(openDevice(t))
	for name, f := range transforms {
		t.Run(name, func(t *testing.T) {
			want := answers[name]
			tolerance := 1e-4 * max(slices.Max(want.Values), -slices.Min(want.Values))
			results := []*core.Tensor{f(x), compiled(f)(x)}
			if batched := f(core.Stack(0, core.MulScalar(x, 100), x)); batched.Rank() > len(want.Shape) {
				results = append(results, core.Select(batched, 0, 1))
			}
			for way, result := range results {
				got := values(t, result)
				if !slices.Equal(result.Shape(), want.Shape) {
					t.Fatalf("way %d: the shape is %v, want %v", way, result.Shape(), want.Shape)
				}
				for i, w := range want.Values {
					if g := got[i*want.Step]; !(math.Abs(float64(g)-w) <= tolerance) {
						t.Fatalf("way %d: element %d is %v, want %v", way, i*want.Step, g, w)
					}
				}
			}
		})
	}
}

func TestInverseReturnsTheSound(t *testing.T) {
	x := core.Reshape(sound(openDevice(t)), 2, -1)
	for _, s := range []audio.STFT{
		{Size: 400, Hop: 160}, {Size: 1024}, {Size: 101, Hop: 7, WindowLength: 60},
		{Size: 200, Hop: 200, Window: audio.Rectangular, Unpadded: true},
	} {
		back := compiled(func(x *core.Tensor) *core.Tensor { return s.Inverse(s.Forward(x), x.Dim(-1)) })
		for _, y := range []*core.Tensor{s.Inverse(s.Forward(x), x.Dim(-1)), back(x)} {
			if worst := values(t, core.Max(core.Abs(core.Sub(y, x))))[0]; !(worst < 1e-5) {
				t.Errorf("%+v: off by %v", s, worst)
			}
		}
	}
}

func TestRefusals(t *testing.T) {
	dev := openDevice(t)
	x, gappy := sound(dev), audio.STFT{Size: 64, Hop: 64}
	for name, test := range map[string]struct {
		result *core.Tensor
		kind   error
	}{
		"no size":             {audio.STFT{}.Forward(x), core.ErrArgument},
		"a window too long":   {audio.STFT{Size: 8, WindowLength: 9}.Power(x), core.ErrArgument},
		"too short":           {audio.STFT{Size: 16000}.Forward(x), core.ErrShape},
		"integers":            {mel.MFCC(core.Cast(x, core.I16), 4), core.ErrDType},
		"gaps":                {gappy.Inverse(gappy.Forward(x), 8000), core.ErrArgument},
		"other bins":          {mel.Inverse(gappy.Forward(x), 8000), core.ErrShape},
		"no bands":            {audio.WhisperFeatures(x, 0), core.ErrArgument},
		"no rate":             {audio.Resample(x, 0, 8000), core.ErrArgument},
		"nil":                 {audio.PreEmphasis(nil, 1), core.ErrArgument},
		"an earlier failure":  {audio.Resample(core.Reshape(x, 7), 1, 2), core.ErrShape},
		"a window past limit": {audio.Hann.Tensor(dev, core.F32, math.MaxInt), core.ErrArgument},
	} {
		if err := test.result.Err(t.Context()); !errors.Is(err, test.kind) {
			t.Errorf("%s: got %v, want %v", name, err, test.kind)
		}
	}
}

func TestOnlyResultsStayAllocated(t *testing.T) {
	dev := openDevice(t)
	scope := dev.NewScope()
	x := sound(scope)
	for _, f := range transforms {
		f(x)
	}
	scope.Close()
	if stats, err := dev.Memory(t.Context()); err != nil || stats.InUse != 0 {
		t.Errorf("memory is %+v, %v", stats, err)
	}
}

// bench/torch_log_mel.py is the peer.
func BenchmarkWhisperFeatures(b *testing.B) {
	dev := openDevice(b)
	clips := core.Normal(dev, core.F32, 1, 32, 30*audio.WhisperRate)
	features := compiled(transforms["whisper"])
	for range 3 {
		features(clips).Free()
	}
	if err := features(clips).Err(b.Context()); err != nil {
		b.Fatal(err)
	}
	b.ResetTimer()
	for range b.N { // not b.Loop, since the wait after the loop must be timed.
		features(clips).Free()
	}
	if err := dev.Sync(b.Context()); err != nil {
		b.Fatal(err)
	}
}
