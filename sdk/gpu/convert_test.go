package gpu_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/internal/gputest"
	"github.com/tenon/tenon/sdk"
	"github.com/tenon/tenon/sdk/gpu"
)

// castOnDevice converts values, whose number is a multiple of 256, in vectors of the given width.
func castOnDevice[To, From any](t *testing.T, d gputest.Device, from, to dtype.DType, width int, values []From) []To {
	t.Helper()
	const threads = 64
	entry := fmt.Sprintf("cast_all<%s, %s, %d>", gpu.TypeName(from), gpu.TypeName(to), width)
	function, err := d.Compile(gpu.Program{Name: "cast", Source: preludeKernels, Entry: entry, MaxThreads: threads})
	gputest.Check(t, err)
	operands := [2]sdk.Ptr{gputest.Upload(t, d, values), gputest.Alloc(t, d, len(values)*to.Size())}
	gputest.Check(t, function.Launch(gpu.Grid{Blocks: len(values) / threads / width, Threads: threads}, gpu.Bytes(&operands)))
	return gputest.Download[To](t, d, operands[1], len(values))
}

type narrowFloat interface {
	~uint8 | ~uint16
	Float32() float32
}

// checkNarrowFloat widens every value, and rounds every value, each tie and the floats on either side of it.
func checkNarrowFloat[T narrowFloat](t *testing.T, d gputest.Device, narrow dtype.DType, round func(float64) T) {
	t.Helper()
	all := make([]T, 1<<(8*narrow.Size()))
	var probes []float32
	for i := range all {
		all[i] = T(i)
		tie := float32((float64(T(i).Float32()) + float64(T(i+1).Float32())) / 2)
		probes = append(probes, T(i).Float32(), tie, math.Nextafter32(tie, 0), math.Nextafter32(tie, 2*tie))
	}
	for i := range uint32(1 << 12) {
		probes = append(probes, math.Float32frombits(i<<20), math.Float32frombits(i<<20|1<<20-1))
	}
	for i, got := range castOnDevice[float32](t, d, narrow, dtype.F32, 4, all) {
		want := all[i].Float32()
		if math.Float32bits(got) != math.Float32bits(want) && (!math.IsNaN(float64(got)) || !math.IsNaN(float64(want))) {
			t.Fatalf("%v %#x widens to %g, want %g", narrow, i, got, want)
		}
	}
	for _, width := range []int{1, 4} {
		for i, got := range castOnDevice[T](t, d, dtype.F32, narrow, width, probes) {
			if want := round(float64(probes[i])); got != want {
				t.Fatalf("%g rounds to %v %#x, want %#x", probes[i], narrow, uint16(got), uint16(want))
			}
		}
	}
}

func TestNarrowFloatsConvertExactly(t *testing.T) {
	d := gputest.Default(t)
	checkNarrowFloat(t, d, dtype.F16, dtype.NewFloat16)
	checkNarrowFloat(t, d, dtype.F8E4M3, dtype.NewFloat8E4M3)
	checkNarrowFloat(t, d, dtype.F8E5M2, dtype.NewFloat8E5M2)
	gputest.Each(t, func(t *testing.T, d gputest.Device) {
		t.Helper()
		checkNarrowFloat(t, d, dtype.BF16, dtype.NewBFloat16)
	})
}

func checkSaturation[T comparable](t *testing.T, d gputest.Device, to dtype.DType, want ...T) {
	t.Helper()
	inf := float32(math.Inf(1))
	values := append([]float32{inf - inf, -inf, -0x1p31, -1.9, 2.9, 0x1p31, 0x1p32, 0x1p63, inf}, make([]float32, 247)...)
	for i, got := range castOnDevice[T](t, d, dtype.F32, to, 1, values)[:len(want)] {
		if got != want[i] {
			t.Errorf("%g becomes %v %v, want %v", values[i], to, got, want[i])
		}
	}
}

func TestFloatsSaturateAsIntegers(t *testing.T) {
	d := gputest.Default(t)
	const i32, u32, i64 = math.MaxInt32, math.MaxUint32, math.MaxInt64
	checkSaturation[int32](t, d, dtype.I32, 0, -i32-1, -i32-1, -1, 2, i32, i32, i32, i32)
	checkSaturation[uint32](t, d, dtype.U32, 0, 0, 0, 0, 2, 1<<31, u32, u32, u32)
	checkSaturation[int64](t, d, dtype.I64, 0, -i64-1, -1<<31, -1, 2, 1<<31, 1<<32, i64, i64)
	checkSaturation[uint64](t, d, dtype.U64, 0, 0, 0, 0, 2, 1<<31, 1<<32, 1<<63, math.MaxUint64)
}
