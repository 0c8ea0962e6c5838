package cpu_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
	"time"
	"unsafe"

	"github.com/hashicorp/go-hclog"

	"github.com/tenon/tenon/backends/cpu"
	"github.com/tenon/tenon/backends/cpu/internal/isa"
	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/internal/gputest"
	"github.com/tenon/tenon/sdk"
	"github.com/tenon/tenon/sdk/reference"
)

type tensor = gputest.Tensor

func openProcessor(tb testing.TB) sdk.Device {
	tb.Helper()
	d, err := cpu.Backend{}.Open(0, hclog.NewNullLogger())
	gputest.Check(tb, err)
	tb.Cleanup(func() { gputest.Check(tb, d.Close()) })
	return d
}

// A rig has each instruction set with one thread, and with several.
type rig map[isa.Level][2]sdk.Device

func newRig(t *testing.T) rig {
	t.Helper()
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	r := rig{}
	for _, level := range isa.Available() {
		t.Setenv("TENON_CPU", level.String())
		var devices [2]sdk.Device
		for i, threads := range []int{1, 5} {
			runtime.GOMAXPROCS(threads)
			devices[i] = openProcessor(t)
		}
		r[level] = devices
	}
	return r
}

// run gives check the operands as each instruction set leaves them, once it has seen that threads change no bit.
func (r rig) run(t *testing.T, name string, step op.Step, operands []tensor, check func(name string, after []tensor)) {
	t.Helper()
	for level, devices := range r {
		name := fmt.Sprint(name, " on ", level)
		alone, shared := runGuarded(t, name, devices[0], step, operands), runGuarded(t, name, devices[1], step, operands)
		for i := range alone {
			if !bytes.Equal(alone[i].Memory, shared[i].Memory) {
				t.Fatalf("%s: operand %d depends on the threads", name, i)
			}
		}
		check(name, alone)
	}
}

// matchReference checks that a step leaves the same bytes in and around all its operands as on the reference.
func (r rig) matchReference(t *testing.T, name string, step op.Step, operands ...tensor) {
	t.Helper()
	want := runGuarded(t, name, reference.Device{}, step, operands)
	r.run(t, name, step, operands, func(name string, got []tensor) {
		for i := range want {
			if !bytes.Equal(got[i].Memory, want[i].Memory) {
				gputest.Near(t, fmt.Sprintf("%s: operand %d", name, i), got[i].Values(), want[i].Values(), 0)
				t.Fatalf("%s: operand %d differs in a sign, a NaN's bits or outside its elements", name, i)
			}
		}
	})
}

// runGuarded fills scratch and the memory around each operand with NaN, and checks that what lies past their ends is kept.
func runGuarded(t *testing.T, name string, d sdk.Device, step op.Step, operands []tensor) []tensor {
	t.Helper()
	kernel, guard := prepareStep(t, d, step), bytes.Repeat([]byte{0xff}, 4096)
	all := append(slices.Clone(operands), tensor{Memory: bytes.Repeat(guard[:1], kernel.Scratch)})
	addresses := make([]sdk.Ptr, len(all))
	for i, x := range all {
		block, err := d.Alloc(len(x.Memory) + len(guard))
		gputest.Check(t, err)
		memory := unsafe.Slice((*byte)(block.Host()), len(x.Memory)+len(guard))
		copy(memory[copy(memory, x.Memory):], guard)
		if x.Present() || i == len(operands) {
			addresses[i] = block.Add(x.Offset * x.DType.Size())
		}
		defer func() {
			if !bytes.HasSuffix(memory, guard) {
				t.Errorf("%s: wrote past operand %d of %d", name, i, len(operands))
			}
			all[i].Memory = slices.Clone(memory[:len(x.Memory)])
			gputest.Check(t, d.Free(block, len(memory)))
		}()
	}
	gputest.Check(t, kernel.Run(addresses[:len(operands)], addresses[len(operands)]))
	return all[:len(operands)]
}

func prepareStep(tb testing.TB, d sdk.Device, step op.Step) (kernel sdk.Kernel) {
	tb.Helper()
	var err error
	switch step := step.(type) {
	case *op.MatMul:
		kernel, err = d.MatMul(step)
	case *op.Sort:
		kernel, err = d.Sort(step)
	case *op.ScatterAdd:
		kernel, err = d.ScatterAdd(step)
	case *op.Map:
		kernel, err = d.Map(step)
	case *op.Call:
		kernel, err = specialize(d, step)
	}
	gputest.Check(tb, err)
	return kernel
}

func specialize(d sdk.Device, call *op.Call) (sdk.Kernel, error) {
	all := d.(sdk.Specializer).Specializations()
	return all[slices.IndexFunc(all, func(s sdk.Specialization) bool { return s.Operator == call.Operator })].Prepare(call)
}

// callOf returns a call and its operands, of which the last is the fault word.
func callOf(operator, attrs string, out tensor, inputs ...tensor) (*op.Call, []tensor) {
	fault := gputest.NewTensor(dtype.I32, gputest.Dense, 1).Fill(func(int) float64 { return 0 })
	call := &op.Call{Operator: operator, Attrs: json.RawMessage(attrs), Outputs: []op.View{out.View}, Fault: fault.View, FaultCode: 7}
	for _, in := range inputs {
		call.Inputs = append(call.Inputs, in.View)
	}
	return call, append(inputs, out, fault)
}

// dice draws the parts of a test case.
type dice struct{ *rand.Rand }

func newDice() dice { return dice{rand.New(rand.NewPCG(1, 2))} }

func oneOf[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

// integers draws from -limit to limit. Small ones add up exactly in any order.
func (d dice) integers(limit int) func(int) float64 {
	return func(int) float64 { return float64(d.IntN(2*limit+1) - limit) }
}

// tensor returns one of rank 2 or more, in any layout and perhaps transposed.
func (d dice) tensor(t dtype.DType, shape ...int) tensor {
	layout := oneOf(d, gputest.Dense, gputest.Dense, gputest.Misaligned, gputest.Padded, gputest.Scrambled)
	if d.IntN(3) > 0 {
		return gputest.NewTensor(t, layout, shape...)
	}
	return transposedTensor(t, layout, shape...)
}

func transposedTensor(t dtype.DType, layout gputest.Layout, shape ...int) tensor {
	x := gputest.NewTensor(t, layout, op.View{Shape: shape, Strides: shape}.T().Shape...)
	x.View = x.T()
	return x
}

// timeStep runs a benchmark that rotates through copies of the operands, so that no cache holds large ones.
// Its rates are those of the tenth percentile of times, which other work on the machine disturbs little.
func timeStep(b *testing.B, step op.Step, flops int, operands ...tensor) {
	b.Helper()
	d, size := openProcessor(b), 0
	for _, x := range operands {
		size += len(x.Memory)
	}
	copies := make([][]sdk.Ptr, min(max(256<<20/size, 1), 256))
	for i := range copies {
		for _, x := range operands {
			copies[i] = append(copies[i], gputest.Upload(b, d, x.Memory))
		}
	}
	kernel := prepareStep(b, d, step)
	scratch := gputest.Alloc(b, d, kernel.Scratch)
	var times []time.Duration
	for b.Loop() {
		start := time.Now()
		gputest.Check(b, kernel.Run(copies[len(times)%len(copies)], scratch))
		times = append(times, time.Since(start))
	}
	slices.Sort(times)
	quick := float64(times[len(times)/10])
	b.ReportMetric(quick/1000, "p10-µs")
	b.ReportMetric(float64(size)/quick, "GB/s")
	if flops > 0 {
		b.ReportMetric(float64(flops)/quick, "GFLOP/s")
	}
}

// noise returns a dense tensor of normal numbers, which repeat after a while since drawing them is slow.
func noise(t dtype.DType, shape ...int) tensor {
	x := gputest.NewTensor(t, gputest.Dense, shape...)
	period := gputest.NewTensor(t, gputest.Dense, min(x.Elements(), 1<<17+3)).Normal(1).Memory
	for rest := x.Memory; len(rest) > 0; {
		rest = rest[copy(rest, period):]
	}
	return x
}
