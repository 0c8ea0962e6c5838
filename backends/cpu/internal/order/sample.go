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

// A sampler draws a token from each row of logits, which are floats that f32 holds. It sorts no more than the top k.
type sampler struct {
	*selector
	in           micro.Stack
	rows, length int

	logits micro.Matrix
	masses micro.Ptr
}

// Sample prepares a call of sample.
func Sample(machine micro.Machine, call *op.Call) (sdk.Kernel, error) {
	settings := core.Sampling{Temperature: 1, TopP: 1}
	if json.Unmarshal(call.Attrs, &settings) != nil || settings.Temperature == 0 {
		return sdk.Kernel{}, core.ErrUnsupported
	}
	return prepareSampler(machine, call, settings.TopK, func(row int, _ []sdk.Ptr) (core.Sampling, uint64) { return settings, uint64(row) })
}

// SampleRows prepares a call of sample_rows.
func SampleRows(machine micro.Machine, call *op.Call) (sdk.Kernel, error) {
	const temperature, topK, topP, seed = 1, 2, 3, 4
	in := call.Inputs
	most := 1
	if in[topK].Present() {
		most = in[0].Length(-1)
	}
	seeds := newRanking(machine.Level, in[seed].DType, false)
	read := func(row int, operands []sdk.Ptr) (s core.Sampling, stream uint64) {
		at := func(input int) micro.Ptr {
			if in[input].Elements() == 1 {
				return operands[input]
			}
			return operands[input].Add(row * in[input].Stride(0) * in[input].DType.Size())
		}
		s.Temperature, s.Seed = float64(*micro.Element[float32](at(temperature))), seeds.load(at(seed))
		if in[topK].Present() {
			s.TopK = micro.Index(at(topK), in[topK].DType)
		}
		if in[topP].Present() {
			s.TopP = float64(*micro.Element[float32](at(topP)))
		}
		if s.TopP == 0 {
			s.TopP = 1
		}
		return s, 0
	}
	return prepareSampler(machine, call, most, read)
}

// prepareSampler takes the largest top k, and a function that gives a row's settings and its stream of random numbers.
func prepareSampler(machine micro.Machine, call *op.Call, most int, read func(row int, operands []sdk.Ptr) (core.Sampling, uint64)) (sdk.Kernel, error) {
	in := call.Inputs[0]
	if in.Elements() == 0 || in.Length(-1) > MaxLength {
		return sdk.Kernel{}, core.ErrUnsupported
	}
	s := &sampler{in: micro.LinesOf(in), rows: in.Elements() / in.Length(-1), length: in.Length(-1)}
	s.selector = newSelector(machine.Level, in.DType, true, min(max(most, 1), s.length), s.length)
	s.logits, s.masses = s.Matrix(s.kernels.Wide, 1, s.length), s.Reserve(4*(micro.Count(s.length, pieceLength)+micro.Strip))
	launch := machine.Policy.Launch(core.Problem{Kind: core.KernelSort, DType: in.DType, Rows: s.rows, Length: s.length})
	launch.Threads = min(launch.Threads, s.rows)

	var operands []sdk.Ptr
	run := machine.Spread(launch.Threads, s.rows, s.Bytes, func(row int, scratch micro.Ptr) {
		token := 0
		if settings, stream := read(row, operands); valid(settings) {
			token = s.sample(s.in.Nth(row), settings, stream, scratch)
		}
		micro.Slice[int64](operands[len(call.Inputs)], s.rows)[row] = int64(token)
	})
	return sdk.Kernel{Name: "sample", Launch: launch, Scratch: launch.Threads * s.Bytes, Run: func(addresses []sdk.Ptr, scratch sdk.Ptr) error {
		operands, s.in.At = addresses, addresses[0]
		for row := 0; row < s.rows && call.Fault.Present(); row++ {
			if settings, _ := read(row, operands); !valid(settings) {
				*micro.Element[int32](operands[len(operands)-1]) = call.FaultCode
			}
		}
		run(scratch)
		return nil
	}}, nil
}

func valid(s core.Sampling) bool {
	return s.Temperature >= 0 && s.Temperature <= math.MaxFloat64 && s.TopK >= 0 && s.TopP >= 0 && s.TopP <= 1
}

func (s *sampler) sample(row micro.Matrix, settings core.Sampling, stream uint64, scratch micro.Ptr) int {
	likeliest := func() int { return s.first(1, row, 0, s.length, scratch)[0].place() }
	if settings.Temperature == 0 {
		return likeliest()
	}
	// The scale stays finite and above zero, also as a power of two.
	l := lottery{floats: s.floats, scale: float32(min(max(1/settings.Temperature, 1e-37), 1e38)), scratch: scratch + s.masses}
	var top []word
	if k := settings.TopK; 0 < k && k < s.length {
		top, l.logits = s.first(k, row, 0, s.length, scratch), micro.Slice[float32](scratch+s.logits.At, k)
		for i, w := range top {
			l.logits[i] = s.value(row.From(0, w.place()), scratch)
		}
	} else {
		l.logits = micro.Slice[float32](s.kernels.Widened(s.logits.In(scratch), row, 1, s.length).At, s.length)
	}
	var random rand.PCG
	random.Seed(settings.Seed, stream)
	switch pick, ok := l.draw(&random, settings.TopP); {
	case !ok:
		return likeliest()
	case top != nil:
		return top[pick].place()
	default:
		return pick
	}
}
