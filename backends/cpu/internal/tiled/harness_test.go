package tiled_test

import (
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"unsafe"

	"pgregory.net/rapid"

	"github.com/tenon/tenon/backends/cpu/internal/isa"
	"github.com/tenon/tenon/backends/cpu/internal/tiled"
	"github.com/tenon/tenon/backends/cpu/internal/workers"
	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/sdk"
	"github.com/tenon/tenon/sdk/reference"
)

var pool = workers.New(5)

// A policy gives every problem the same launch, so that small maps have many tiles and threads.
type policy core.Launch

func (p policy) Limits() core.BlockLimits        { return core.BlockLimits{MaxThreads: p.Threads} }
func (p policy) Launch(core.Problem) core.Launch { return core.Launch(p) }

func engine(level isa.Level, tile, threads, splits int) tiled.Engine {
	return tiled.Engine{Level: level, Policy: policy{Tile: tile, Threads: threads, Splits: splits}, Pool: pool}
}

// A bench builds one step over buffers of random elements.
type bench struct {
	op.Builder
	random  *rand.Rand
	buffers [][]byte
	types   []dtype.DType
}

func newBench(seed uint64) *bench { return &bench{random: rand.New(rand.NewPCG(seed, 0))} }

func pick[T any](b *bench, choices ...T) T { return choices[b.random.IntN(len(choices))] }

func (b *bench) dtype(types dtype.Set) dtype.DType { return pick(b, slices.Collect(types.Each())...) }

// array returns a view in a new buffer, whose elements fill gives as bits.
func (b *bench) array(t dtype.DType, shape, strides []int, fill func() uint64) op.View {
	v := op.View{DType: t, Shape: shape, Strides: strides}
	start, end := v.Reach()
	const margin = 32 // where a stray write would show
	buffer, size := make([]byte, end-start+2*margin), t.Real().Size()
	for part := range slices.Chunk(buffer, size) {
		copy(part, dtype.Bytes([]uint64{fill()}))
	}
	b.buffers, b.types = append(b.buffers, buffer), append(b.types, t)
	v = b.Argument(v)
	v.Offset = (margin - start) / t.Size()
	return v
}

// view returns an array with a random layout. Only an input may repeat elements.
func (b *bench) view(t dtype.DType, shape []int, input bool) op.View {
	strides, order, stride := make([]int, len(shape)), b.random.Perm(len(shape)), pick(b, 1, 1, 1, 1, 1, 2, 3)
	if b.random.IntN(2) == 0 {
		slices.SortFunc(order, func(a, b int) int { return b - a })
	}
	for _, axis := range order {
		if input && b.random.IntN(5) == 0 {
			continue
		}
		strides[axis] = stride * pick(b, 1, 1, 1, 1, 1, 1, 1, -1)
		stride = stride*shape[axis] + pick(b, 0, 0, 0, 0, 1, 8)
	}
	return b.array(t, shape, strides, func() uint64 { return b.element(t.Real()) })
}

var edges = []float64{0, math.Copysign(0, -1), 0.5, 1.5, 2.5, 448, 464, 65520, 0x1p-7, 0x1p-10, 0x1p-17, 0x1p-25, 0x1p-140,
	0x1p-148, 0x1p-149, 0x1p-1073, 0x1p-1074, math.MaxFloat64,
	0x1p24 + 1, 0x1p31, 0x1p32, 0x1p53, 0x1p63, 0x1p64, math.MaxFloat32, math.Inf(1), math.NaN()}

func (b *bench) element(t dtype.DType) uint64 {
	switch n := b.random.IntN(16); {
	case t == dtype.Bool:
		return uint64(n & 1)
	case n == 0:
		return op.ScalarOf(pick(b, edges...) * pick(b, 1.0, -1)).Bits(t)
	case n < 3:
		return b.random.Uint64()
	case t.In(dtype.Integers):
		return uint64(int64(b.random.Uint64()) >> pick(b, 8, 40, 59, 61))
	default:
		return op.ScalarOf(b.random.NormFloat64() * pick(b, 1.0, 1, 100)).Bits(t)
	}
}

// shape returns lengths on both sides of a block's, a strip's and a chunk's.
func (b *bench) shape(leastRank int) []int {
	for {
		shape := make([]int, leastRank+b.random.IntN(3))
		for axis := range shape {
			shape[axis] = pick(b, 1, 2, 3, 4, 5, 7, 10, 16, 31, 33, 64, 65, 100, 128, 200, 300, 700)
		}
		if op.Elements(shape) <= 6000 {
			return shape
		}
	}
}

// padded returns aligned memory that holds the given bytes, and can be read past its end.
func padded(content []byte) []byte {
	memory := make([]byte, len(content)+tiled.Overread+sdk.Alignment)
	memory = memory[-address(memory)&(sdk.Alignment-1):]
	for i := range memory {
		memory[i] = 0xfe
	}
	return memory[:copy(memory, content)]
}

func address(memory []byte) sdk.Ptr { return sdk.Ptr(unsafe.Pointer(unsafe.SliceData(memory))) }

// run returns the buffers as a kernel leaves them.
func (b *bench) run(kernel sdk.Kernel) (buffers [][]byte) {
	for _, buffer := range b.buffers {
		buffers = append(buffers, padded(buffer))
	}
	var operands []sdk.Ptr
	for _, v := range op.Views(b.Plan.Steps[0]) {
		operands = append(operands, address(buffers[v.Buffer]).Add(v.Offset*v.DType.Size()))
	}
	scratch := padded(slices.Repeat([]byte{0xfd}, kernel.Scratch))
	_ = kernel.Run(operands, address(scratch))
	runtime.KeepAlive(scratch)
	return buffers
}

func (b *bench) tiled(e tiled.Engine) [][]byte {
	if s, ok := b.Plan.Steps[0].(*op.Scan); ok {
		return b.run(e.Scan(s))
	}
	return b.run(e.Map(b.Plan.Steps[0].(*op.Map)))
}

func (b *bench) reference() [][]byte {
	var kernel sdk.Kernel
	switch step := b.Plan.Steps[0].(type) {
	case *op.Scan:
		kernel, _ = reference.Device{}.Scan(step)
	case *op.Map:
		kernel, _ = reference.Device{}.Map(step)
	}
	return b.run(kernel)
}

func bitsAt(buffer []byte, i, size int) uint64 {
	word := []uint64{0}
	copy(dtype.Bytes(word), buffer[i*size:][:size])
	return word[0]
}

// compare fails unless each pair of elements has the same bits, or are floats that agree.
func (b *bench) compare(t rapid.TB, got, want [][]byte, agree func(got, want float64) bool) {
	t.Helper()
	for id, buffer := range got {
		element := b.types[id].Real()
		widen := reference.Scalar(op.Cast, dtype.F64, element)
		for i := range len(buffer) / element.Size() {
			g, w := bitsAt(buffer, i, element.Size()), bitsAt(want[id], i, element.Size())
			if g == w {
				continue
			}
			x, y := math.Float64frombits(widen(g, 0)), math.Float64frombits(widen(w, 0))
			if !element.In(dtype.Floats) || !bothNaN(x, y) && !agree(x, y) {
				t.Fatalf("buffer %d of %v, element %d: got %#x (%v), want %#x (%v)\n%+v", id, element, i, g, x, w, y, b.Plan.Steps[0])
			}
		}
	}
}

func bothNaN(x, y float64) bool { return math.IsNaN(x) && math.IsNaN(y) }

func exactly(_, _ float64) bool { return false }

// checkExactly compares every level with the reference, under a random launch.
func (b *bench) checkExactly(t rapid.TB) {
	t.Helper()
	want, tile, threads := b.reference(), pick(b, 64, 256, 4096), pick(b, 1, 3)
	for _, level := range isa.Available() {
		t.Logf("%v with tiles of %d and %d threads", level, tile, threads)
		b.compare(t, b.tiled(engine(level, tile, threads, pick(b, 1, threads))), want, exactly)
	}
}
