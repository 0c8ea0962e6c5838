package gpu_test

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/internal/gputest"
	"github.com/tenon/tenon/sdk"
	"github.com/tenon/tenon/sdk/reference"
)

// A mapCase builds a short plan of Maps and Scans.
type mapCase struct {
	name  string
	build func(*mapBuilder)
}

// A mapBuilder is an [op.Builder] that also makes random inputs.
type mapBuilder struct {
	op.Builder
	inputs []op.View
}

func (b *mapBuilder) input(t dtype.DType, shape ...int) op.View {
	b.inputs = append(b.inputs, b.New(t, shape...))
	return b.inputs[len(b.inputs)-1]
}

// misaligned returns a dense input that starts one element into its buffer.
func (b *mapBuilder) misaligned(t dtype.DType, shape ...int) op.View {
	n := op.Elements(shape)
	return b.Reshape(b.input(t, n+1).Slice(0, 1, n, 1), shape...)
}

func (c mapCase) plan(tb testing.TB) *mapBuilder {
	tb.Helper()
	b := new(mapBuilder)
	gputest.Check(tb, b.Try(c.name, func() { c.build(b) }))
	gputest.Check(tb, b.Plan.Validate())
	return b
}

// randomElements returns floats that are standard normal, integers from 0 to 15,
// and bytes that make finite scales in packed weights.
func randomElements(t dtype.DType, n int, random *rand.Rand) []byte {
	if t.In(dtype.Complexes) {
		t, n = t.Real(), 2*n
	}
	data := make([]byte, 0, n*t.Size()+8)
	narrow := reference.Scalar(op.Cast, t, dtype.F64)
	for range n {
		x := random.NormFloat64()
		switch {
		case t == dtype.U8:
			x = float64(random.IntN(256) &^ 0x40)
		case !t.In(dtype.Floats):
			x = float64(random.IntN(16))
		}
		data = binary.LittleEndian.AppendUint64(data, narrow(math.Float64bits(x), 0))[:len(data)+t.Size()]
	}
	return data
}

const guardBytes = sdk.Alignment

// memory returns the plan's buffers as they start, each between guards.
func (b *mapBuilder) memory() [][]byte {
	buffers := make([][]byte, len(b.Plan.Buffers))
	for i, buffer := range b.Plan.Buffers {
		buffers[i] = bytes.Repeat([]byte{0x5a}, buffer.Bytes+2*guardBytes)
	}
	random := rand.New(rand.NewPCG(1, 2))
	for _, input := range b.inputs {
		copy(buffers[input.Buffer][guardBytes:], randomElements(input.DType, input.Elements(), random))
	}
	return buffers
}

func prepareStep(tb testing.TB, d sdk.Device, step op.Step) sdk.Kernel {
	tb.Helper()
	var kernel sdk.Kernel
	var err error
	switch step := step.(type) {
	case *op.Map:
		kernel, err = d.Map(step)
	case *op.Scan:
		kernel, err = d.Scan(step)
	}
	gputest.Check(tb, err)
	return kernel
}

func addresses(step op.Step, origins []sdk.Ptr) (operands []sdk.Ptr) {
	for _, view := range op.Views(step) {
		operands = append(operands, origins[view.Buffer].Add(view.Offset*view.DType.Size()))
	}
	return operands
}

// runPlan returns the buffers that a device leaves.
func runPlan(tb testing.TB, d sdk.Device, plan *op.Plan, memory [][]byte) (after [][]byte) {
	tb.Helper()
	var origins []sdk.Ptr
	for _, buffer := range memory {
		origins = append(origins, gputest.Upload(tb, d, buffer).Add(guardBytes))
	}
	for _, step := range plan.Steps {
		gputest.Run(tb, d, prepareStep(tb, d, step), addresses(step, origins)...)
	}
	for i, origin := range origins {
		after = append(after, gputest.Download[byte](tb, d, origin.Add(-guardBytes), len(memory[i])))
	}
	return after
}

// check holds a device to the reference, and to its own bits on a second run.
func (c mapCase) check(t *testing.T, d sdk.Device) {
	t.Helper()
	b := c.plan(t)
	memory := b.memory()
	got, want := runPlan(t, d, &b.Plan, memory), runPlan(t, reference.Device{}, &b.Plan, memory)
	if !slices.EqualFunc(got, runPlan(t, d, &b.Plan, memory), bytes.Equal) {
		t.Errorf("%s: two runs differ", c.name)
	}
	types := make([]dtype.DType, len(memory))
	for _, step := range b.Plan.Steps {
		for _, view := range op.Views(step) {
			types[view.Buffer] = view.DType.Real()
		}
	}
	for i := range memory {
		if at := firstDifference(types[i], got[i], want[i]); at >= 0 {
			t.Errorf("%s: buffer %d at byte %d: got % x, want % x", c.name, i, at-guardBytes, got[i][at:at+8], want[i][at:at+8])
		}
	}
}

// firstDifference allows floats a rounding of their own dtype, and the error of f32 sums of numbers as large as any there.
func firstDifference(t dtype.DType, got, want []byte) int {
	if bytes.Equal(got, want) {
		return -1
	}
	widen := reference.Scalar(op.Cast, dtype.F64, t)
	value := func(data []byte, at int) float64 {
		var word [8]byte
		copy(word[:], data[at:at+t.Size()])
		return math.Float64frombits(widen(binary.LittleEndian.Uint64(word[:]), 0))
	}
	largest, untouched := 0.0, value(want, 0)
	for at := guardBytes; at < len(want)-guardBytes; at += t.Size() {
		if x := math.Abs(value(want, at)); x != untouched && x <= math.MaxFloat64 {
			largest = max(largest, x)
		}
	}
	rounding := map[dtype.DType]float64{dtype.BF16: 0x1p-7, dtype.F16: 0x1p-10}[t]
	for at := 0; at < len(want); at += t.Size() {
		x, y := value(got, at), value(want, at)
		near := t.In(dtype.Floats) && math.Abs(x-y) <= rounding*(math.Abs(y)+0x1p-14)+1e-5*largest
		if !near && !bytes.Equal(got[at:at+t.Size()], want[at:at+t.Size()]) {
			return at
		}
	}
	return -1
}
