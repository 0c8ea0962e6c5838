package core_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/tenon/tenon/core"
)

func TestErrorNamesTheCallAndTravels(t *testing.T) {
	dev := openDevice(t, "cpu")
	x := core.Ones(dev, core.F32, 2, 3)
	err := core.Sum(core.Exp(core.Add(x, vector(dev, 1, 2)))).Err(t.Context())
	if !errors.Is(err, core.ErrShape) || !strings.Contains(err.Error(), "add(f32[2 3], f32[2])") {
		t.Errorf("got %v", err)
	}
	wantValues[float32](t, core.Sum(x), 6)
}

func TestDeviceFaultBelongsToStorage(t *testing.T) {
	dev := openDevice(t, "cpu")
	x := vector(dev, 1, 2)
	bad := core.Gather(x, core.FromSlice(dev, []int32{0, 2}, 2), 0)
	view, dependent := core.Flip(bad), core.Neg(bad)
	wantKind(t, view, core.ErrIndex)
	core.CopyInto(bad, x)
	wantValues[float32](t, view, 2, 1)
	wantKind(t, dependent, core.ErrIndex)
}

func TestRefusedWriteLeavesItsDestination(t *testing.T) {
	dev := openDevice(t, "cpu")
	x := vector(dev, 1, 2)
	wantKind(t, core.CopyInto(x, vector(dev, 1, 2, 3)), core.ErrShape)
	wantKind(t, core.CopyInto(x, core.Ones(dev, core.I32, 2)), core.ErrDType)
	wantKind(t, core.AddInto(core.BroadcastTo(x, 2, 2), x, x), core.ErrArgument)
	wantKind(t, core.CopyInto(x, vector(openDevice(t, "cpu"), 3, 4)), core.ErrArgument)
	wantValues[float32](t, x, 1, 2)
}

func TestWritesReadAllInputsFirst(t *testing.T) {
	dev := openDevice(t, "cpu")
	const n = 100_000
	for _, shift := range []int{1, 3, n - 1} {
		x := core.Arange(dev, core.I64, 0, n+shift, 1)
		early, late := core.Slice(x, 0, 0, n), core.Slice(x, 0, shift, n+shift)
		core.AddInto(late, early, late)
		wantValues(t, core.All(core.Eq(late, core.Arange(dev, core.I64, shift, shift+2*n, 2))), true)
	}
	m := core.FromSlice(dev, []float32{1, 2, 3, 4}, 2, 2)
	wantValues[float32](t, core.AddInto(m, m, core.T(m)), 2, 5, 5, 8)
	wantValues[float32](t, core.MatMulInto(m, m, m), 29, 50, 50, 89)
}

func TestNothingPanicsOnNilOrZeroValues(t *testing.T) {
	dev := openDevice(t, "cpu")
	x := vector(dev, 1)
	values, indices := core.Sort(nil, 0)
	for _, y := range []*core.Tensor{
		nil, {}, values, indices, core.Add(x, nil), core.Add(nil, x), core.Add(x, &core.Tensor{}), core.Concat(0), core.CopyInto(nil, x),
		core.FillInto(nil, 1), core.Zeros(nil, core.F32), core.Zeros((*core.Device)(nil), core.F32), core.Ones(&core.Scope{}, core.F32),
		core.FromReader(dev, core.F32, nil), core.Bound{}.Apply(x)[0], core.Compile(nil).Call(x)[0], core.Arange(dev, core.F32, 0, 1, 0),
	} {
		wantKind(t, y, core.ErrArgument)
		y.Free()
	}
}

func TestLimits(t *testing.T) {
	dev := openDevice(t, "cpu")
	wantKind(t, core.Zeros(dev, core.F32, math.MaxInt, math.MaxInt), core.ErrShape)
	wantKind(t, core.Zeros(dev, core.F32, make([]int, 17)...), core.ErrShape)
	wantKind(t, core.FromSlice(dev, []float32{1, 2, 3}, 2, 2), core.ErrShape)
	wantKind(t, core.AsStrided(vector(dev, 1, 2), []int{3}, []int{math.MaxInt}, 0), core.ErrIndex)
	if _, err := core.ToSlice[float32](t.Context(), core.BroadcastTo(vector(dev, 1), 1<<45)); !errors.Is(err, core.ErrOutOfMemory) {
		t.Errorf("got %v", err)
	}
}

func TestTransfersLongerThanAChunk(t *testing.T) {
	dev := openDevice(t, "cpu")
	data := make([]byte, 9<<20)
	for i := range data {
		data[i] = byte(i * i >> 7)
	}
	x := core.CopyTo(t.Context(), openDevice(t, "cpu"), core.FromReader(dev, core.U16, bytes.NewReader(data), 3, len(data)/6))
	var back bytes.Buffer
	if err := core.WriteTo(t.Context(), &back, x); err != nil || !bytes.Equal(back.Bytes(), data) {
		t.Errorf("the bytes changed, or %v", err)
	}
	wantKind(t, core.FromReader(dev, core.F32, bytes.NewReader(data[:7]), 2), io.ErrUnexpectedEOF)
	wantValues[int64](t, core.Sum(core.FromBytes(dev, core.Bool, []byte{0, 2, 255}, 3)), 2)
}

func TestCreation(t *testing.T) {
	dev := openDevice(t, "cpu")
	wantValues[uint64](t, core.Full(dev, core.U64, uint64(math.MaxUint64)), math.MaxUint64)
	wantValues[int64](t, core.Arange(dev, core.I64, 1<<60, 1<<60+3, 2), 1<<60, 1<<60+2)
	wantValues[float32](t, core.Arange(dev, core.F32, 1, 0, -0.25), 1, 0.75, 0.5, 0.25)
	wantKind(t, core.Full(dev, core.U8, 256), core.ErrArgument)
	wantKind(t, core.FillInto(core.BroadcastTo(vector(dev, 1), 2), 0), core.ErrArgument)
	wantKind(t, core.MulScalar(core.Ones(dev, core.I32), 0.5), core.ErrArgument)
	wantValues[int32](t, core.Stack(1, core.Arange(dev, core.I32, 0, 2, 1), core.Full(dev, core.I32, 7, 2)), 0, 7, 1, 7)
}

func TestRandomNumbers(t *testing.T) {
	dev, other := openDevice(t, "cpu"), openDevice(t, "reference")
	here, _ := core.ToSlice[float32](t.Context(), core.Uniform(dev, core.F32, 7, 1000))
	wantValues(t, core.Uniform(other, core.F32, 7, 1000), here...)
	if next, _ := core.ToSlice[float32](t.Context(), core.Uniform(dev, core.F32, 8, 1000)); slices.Contains(next, here[500]) {
		t.Error("two seeds share a stream")
	}
	wantValues[float32](t, core.Cast(core.Max(core.Uniform(dev, core.BF16, 1, 1<<16)), core.F32), 255.0/256)

	uniform, normal := core.Uniform(dev, core.F32, 1, 1<<20), core.Normal(dev, core.F32, 1, 1<<20)
	moments := core.Stack(0, core.Mean(uniform), core.Var(uniform, 0), core.Mean(normal), core.Var(normal, 0), core.Mean(core.PowScalar(normal, 4)))
	if got, err := core.ToSlice[float32](t.Context(), moments); err != nil || !near(got, []float32{0.5, 1.0 / 12, 0, 1, 3}, 0.01) {
		t.Errorf("the moments are %v, %v", got, err)
	}
}

// The expected text is NumPy's.
func TestPrinting(t *testing.T) {
	dev := openDevice(t, "cpu")
	inf := float32(math.Inf(1))
	for want, x := range map[string]*core.Tensor{
		"2.0":                       core.Full(dev, core.F32, 2),
		"[]":                        core.Zeros(dev, core.F32, 0, 3),
		"[ True False]":             core.FromSlice(dev, []bool{true, false}, 2),
		"[ 1.   -2.5  10.25  -inf]": vector(dev, 1, -2.5, 10.25, -inf),
		"[0.1        0.33333334]":   vector(dev, 0.1, 1.0/3),
		"[1.0e-05 1.5e+00]":         vector(dev, 1e-5, 1.5),
		"[0.1 0.5]":                 core.Cast(vector(dev, 0.1, 0.5), core.F16),
		"[1. +2.j  0.5-1.5j]":       core.FromSlice(dev, []complex64{1 + 2i, 0.5 - 1.5i}, 2),
		"[[[-1  0]]\n\n [[ 1  2]]]": core.Reshape(core.Arange(dev, core.I8, -1, 3, 1), 2, 1, 2),
		"[[   0    1    2 ...  997  998  999]\n [1000 1001 1002 ... 1997 1998 1999]]":       core.Reshape(core.Arange(dev, core.I32, 0, 2000, 1), 2, -1),
		"[ 0  1  2  3  4  5  6  7  8  9 10 11 12 13 14 15 16 17 18 19 20 21 22 23\n 24 25]": core.Arange(dev, core.I32, 0, 26, 1),
	} {
		if got := x.String(); got != want {
			t.Errorf("got\n%s\nwant\n%s", got, want)
		}
	}
}

func TestVerbsApplyToEachElement(t *testing.T) {
	dev := openDevice(t, "cpu")
	x := vector(dev, 1, -10.256)
	got := fmt.Sprintf("%.2f %x %.1e %v on %v", x, core.FromSlice(dev, []uint8{255, 1}, 2), core.Max(x), x, dev)
	if want := "[  1.00 -10.26] [ff  1] 1.0e+00 [  1.    -10.256] on cpu"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
