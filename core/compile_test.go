package core_test

import (
	"slices"
	"sync"
	"testing"

	"github.com/tenon/tenon/core"
)

// compileOne compiles a function of one tensor, and counts its traces.
func compileOne(t *testing.T, f func(x *core.Tensor) *core.Tensor) (call func(*core.Tensor) *core.Tensor, traces *int) {
	t.Helper()
	traces = new(int)
	compiled := core.Compile(func(in ...*core.Tensor) []*core.Tensor {
		*traces++
		return []*core.Tensor{f(in[0])}
	})
	t.Cleanup(compiled.Free)
	return func(x *core.Tensor) *core.Tensor { return compiled.Call(x)[0] }, traces
}

func TestCompileTracesOnceForEachLayout(t *testing.T) {
	dev := openDevice(t, "cpu")
	double, traces := compileOne(t, func(x *core.Tensor) *core.Tensor { return core.Add(x, x) })
	long := vector(dev, 1, 2, 3, 4)
	wantValues[float32](t, double(core.Slice(long, 0, 0, 2)), 2, 4)
	wantValues[float32](t, double(core.Slice(long, 0, 2, 4)), 6, 8)
	wantValues[float32](t, double(long), 2, 4, 6, 8)
	wantValues[float32](t, double(vector(openDevice(t, "cpu"), 5, 6)), 10, 12)
	if *traces != 3 {
		t.Errorf("traced %d times, want 3", *traces)
	}
}

func TestCompileWritesAtAPositionThatChanges(t *testing.T) {
	dev := openDevice(t, "cpu")
	cache := core.Zeros(dev, core.F32, 3)
	step, traces := compileOne(t, func(position *core.Tensor) *core.Tensor {
		core.WriteAt(cache, core.Ones(position, core.F32, 1), position, 0)
		return core.Sum(core.Mul(cache, core.Cast(position, core.F32)))
	})
	for position, want := range []float32{0, 2, 6} {
		wantValues(t, step(core.Full(dev, core.I32, position)), want)
	}
	wantKind(t, step(core.Full(dev, core.I32, 3)), core.ErrIndex)
	if *traces != 1 {
		t.Errorf("traced %d times, want once", *traces)
	}
}

func TestCompileNeverUsesAStaleConstant(t *testing.T) {
	dev := openDevice(t, "cpu")
	weight, x := vector(dev, 1), vector(dev, 10)
	derived, _ := compileOne(t, func(x *core.Tensor) *core.Tensor { return core.Add(x, core.Neg(core.Square(weight))) })
	wantValues[float32](t, derived(x), 9)
	core.FillInto(weight, 2)
	wantValues[float32](t, derived(x), 6)

	accumulate, _ := compileOne(t, func(x *core.Tensor) *core.Tensor {
		sum := core.Zeros(dev, core.F32, 1)
		return core.AddInto(sum, sum, x)
	})
	wantValues[float32](t, accumulate(x), 10)
	wantValues[float32](t, accumulate(x), 10)

	readAfterWrite, _ := compileOne(t, func(x *core.Tensor) *core.Tensor {
		core.CopyInto(weight, x)
		return core.Add(x, core.Neg(weight))
	})
	wantKind(t, readAfterWrite(x), core.ErrArgument)
	wantValues[float32](t, weight, 2)
}

func TestCompileWithWritesThatHaveNoTracedOperand(t *testing.T) {
	dev := openDevice(t, "cpu")
	state, weight, x := vector(dev, 5), vector(dev, 1), vector(dev, 10)
	reset, _ := compileOne(t, func(x *core.Tensor) *core.Tensor {
		core.FillInto(state, 0)
		return core.AddInto(state, state, x)
	})
	count, _ := compileOne(t, func(x *core.Tensor) *core.Tensor { return core.Add(x, core.AddInto(state, state, weight)) })
	wantValues[float32](t, reset(x), 10)
	wantValues[float32](t, reset(x), 10)
	wantValues[float32](t, count(x), 21)
	wantValues[float32](t, count(x), 22)

	staged, traces := compileOne(t, func(x *core.Tensor) *core.Tensor {
		return core.Add(x, core.CopyInto(core.Zeros(dev, core.F32, 1), weight))
	})
	wantValues[float32](t, staged(x), 11)
	wantValues[float32](t, staged(x), 11)
	core.FillInto(weight, 2)
	wantValues[float32](t, staged(x), 12)
	if *traces != 2 {
		t.Errorf("traced %d times, want 2", *traces)
	}

	readThenWrite, _ := compileOne(t, func(x *core.Tensor) *core.Tensor {
		before := core.Neg(weight)
		core.CopyInto(weight, x)
		return core.Add(x, before)
	})
	wantValues[float32](t, readThenWrite(x), 8)
	wantValues[float32](t, readThenWrite(x), 0)

	overtake, _ := compileOne(t, func(x *core.Tensor) *core.Tensor {
		defer core.AddInto(state, state, weight)
		return core.Add(x, state)
	})
	wantKind(t, overtake(x), core.ErrArgument)
}

func TestCompiledResultsAreSeparate(t *testing.T) {
	dev := openDevice(t, "cpu")
	constant, _ := compileOne(t, func(*core.Tensor) *core.Tensor { return core.Ones(dev, core.F32, 1) })
	first, second := constant(vector(dev, 0)), constant(vector(dev, 0))
	core.FillInto(first, 7)
	wantValues[float32](t, second, 1)
}

func TestCompiledCallsMayWriteACacheDuringATrace(t *testing.T) {
	dev := openDevice(t, "cpu")
	cache, x := vector(dev, 0), vector(dev, 1)
	add := func(x *core.Tensor) *core.Tensor { return core.AddInto(cache, cache, x) }
	other, _ := compileOne(t, add)
	step, traces := compileOne(t, func(traced *core.Tensor) *core.Tensor {
		add(traced)
		var group sync.WaitGroup
		group.Go(func() { other(x) })
		group.Wait()
		return cache
	})
	wantValues[float32](t, step(x), 2)
	wantValues[float32](t, step(x), 3)
	if *traces != 1 {
		t.Errorf("traced %d times, want once", *traces)
	}
}

func TestCompileWithInputsThatOverlap(t *testing.T) {
	dev := openDevice(t, "cpu")
	shift := core.Compile(func(in ...*core.Tensor) []*core.Tensor { return []*core.Tensor{core.CopyInto(in[0], in[1])} })
	x := core.Arange(dev, core.I32, 0, 5000, 1)
	shift.Call(core.Slice(x, 0, 1, 5000), core.Slice(x, 0, 0, 4999))
	wantValues[int32](t, core.Slice(x, 0, 4997, 5000), 4996, 4997, 4998)
}

func TestCompileFailures(t *testing.T) {
	dev := openDevice(t, "cpu")
	x := vector(dev, 1, 2)
	mismatch, _ := compileOne(t, func(x *core.Tensor) *core.Tensor { return core.Add(x, vector(dev, 1, 2, 3)) })
	wantKind(t, mismatch(x), core.ErrShape)

	var leaked *core.Tensor
	leak, _ := compileOne(t, func(x *core.Tensor) *core.Tensor {
		leaked = x
		return x
	})
	wantValues[float32](t, leak(x), 1, 2)
	wantKind(t, leaked, core.ErrArgument)
	wantKind(t, core.Neg(leaked), core.ErrArgument)
	wantKind(t, leak(core.Reshape(x, 3)), core.ErrShape)
	wantKind(t, leak(nil), core.ErrArgument)
}

func TestCompiledFunctionsNest(t *testing.T) {
	dev := openDevice(t, "cpu")
	square, _ := compileOne(t, core.Square)
	fourth, _ := compileOne(t, func(x *core.Tensor) *core.Tensor { return square(square(x)) })
	var group sync.WaitGroup
	for i := range 8 {
		group.Go(func() { wantValues(t, fourth(vector(dev, float32(i))), float32(i*i*i*i)) })
	}
	group.Wait()
}

func TestCompiledFreeReleasesWhatItCaptured(t *testing.T) {
	dev := openDevice(t, "cpu")
	weight, x := vector(dev, 3), vector(dev, 2)
	compiled := core.Compile(func(in ...*core.Tensor) []*core.Tensor { return []*core.Tensor{core.Mul(in[0], weight)} })
	compiled.Call(x)[0].Free()
	weight.Free()
	y := compiled.Call(x)[0]
	wantValues[float32](t, y, 6)
	x.Free()
	y.Free()
	compiled.Free()
	wantNothingInUse(t, dev)
}

func TestCompileRepeatsAWriteThatNothingTracedUses(t *testing.T) {
	dev := openDevice(t, "cpu")
	calls, one, x := vector(dev, 0), vector(dev, 1), vector(dev, 10)
	add := func(y *core.Tensor) *core.Tensor { return core.AddInto(calls, calls, y) }
	compiledAdd, _ := compileOne(t, add)
	for _, count := range []func(*core.Tensor) *core.Tensor{add, compiledAdd} {
		core.FillInto(calls, 0)
		negate, _ := compileOne(t, func(x *core.Tensor) *core.Tensor {
			count(one)
			return core.Neg(x)
		})
		for range 3 {
			wantValues[float32](t, negate(x), -10)
		}
		wantValues[float32](t, calls, 3)
	}
}

func TestAnotherGoroutinesWritesDoNotSpoilATrace(t *testing.T) {
	dev := openDevice(t, "cpu")
	other, x := vector(dev, 0), vector(dev, 10)
	fill, _ := compileOne(t, func(x *core.Tensor) *core.Tensor {
		core.FillInto(other, 1)
		return x
	})
	negate, traces := compileOne(t, func(x *core.Tensor) *core.Tensor {
		var stranger sync.WaitGroup
		stranger.Go(func() { fill(vector(dev, 0)) })
		stranger.Wait()
		return core.Neg(x)
	})
	for range 3 {
		wantValues[float32](t, negate(x), -10)
	}
	if *traces != 1 {
		t.Errorf("traced %d times, want 1", *traces)
	}
}

// An inverse real transform computes its samples two at a time, as complex numbers.
func TestRealsComputedInPairsGoToAnOddOffset(t *testing.T) {
	dev := openDevice(t, "cpu")
	const n = 256
	terms, memory := core.RFFT(core.Ones(dev, core.F32, n)), core.Zeros(dev, core.F32, n+2)
	dst, want := core.Slice(memory, 0, 1, n+1), slices.Concat([]float32{0}, slices.Repeat([]float32{1}, n), []float32{0})
	captured, _ := compileOne(t, func(x *core.Tensor) *core.Tensor { return core.CopyInto(dst, core.IRFFT(x, n)) })
	captured(terms)
	wantValues(t, memory, want...)

	core.FillInto(memory, 0)
	passed := core.Compile(func(in ...*core.Tensor) []*core.Tensor {
		return []*core.Tensor{core.CopyInto(in[1], core.IRFFT(in[0], n))}
	})
	defer passed.Free()
	passed.Call(terms, dst)
	wantValues(t, memory, want...)
}
