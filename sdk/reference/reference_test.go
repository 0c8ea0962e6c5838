package reference

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"testing"
	"unsafe"

	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/sdk"
)

func dense(t dtype.DType, shape ...int) op.View {
	return op.View{DType: t, Shape: shape, Strides: op.DenseStrides(shape)}
}

func strided(t dtype.DType, shape []int, strides ...int) op.View {
	return op.View{DType: t, Shape: shape, Strides: strides}
}

func node(code op.Code, t dtype.DType, args ...op.NodeID) op.Node {
	n := op.Node{Code: code, DType: t}
	copy(n.Args[:], args)
	return n
}

func at[T any](data []T) unsafe.Pointer { return unsafe.Pointer(&data[0]) }

func run[S op.Step](tb testing.TB, prepare func(S) (sdk.Kernel, error), step S, operands ...unsafe.Pointer) {
	tb.Helper()
	var pinner runtime.Pinner
	defer pinner.Unpin()
	origins := make([]sdk.Ptr, len(operands))
	for i, operand := range operands {
		pinner.Pin(operand)
		origins[i] = sdk.Ptr(operand)
	}
	k, err := prepare(step)
	if err == nil {
		err = k.Run(origins, 0)
	}
	if err != nil {
		tb.Fatal(err)
	}
}

// expect compares as text, which tells the zeros apart and lets NaN match itself.
func expect[T any](t *testing.T, got []T, want ...T) {
	t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestMemory(t *testing.T) {
	var d Device
	block, err := d.Alloc(3)
	if err != nil || block%sdk.Alignment != 0 {
		t.Fatalf("Alloc = %#x, %v", block, err)
	}
	got := make([]byte, 2)
	if err := errors.Join(d.Write(block, []byte{1, 2, 3}), d.Read(got, block.Add(1)), d.Free(block, 3)); err != nil {
		t.Fatal(err)
	}
	expect(t, got, 2, 3)
	if _, err := d.Alloc(1 << 60); !errors.Is(err, core.ErrOutOfMemory) {
		t.Errorf("Alloc of an exabyte: %v", err)
	}
}

func TestMapUsesOneReductionInAnother(t *testing.T) {
	shape := []int{2, 3}
	x, shifted, sums, places := []float64{1, 7, 5, nan, 5, nan}, make([]float64, 6), make([]float64, 2), make([]int64, 2)
	run(t, Device{}.Map, &op.Map{
		Shape:   shape,
		Inputs:  []op.View{strided(dtype.F64, shape, 1, 2)},
		Outputs: []op.View{dense(dtype.F64, 2, 3), strided(dtype.F64, shape, 1, 0), strided(dtype.I64, shape, 1, 0)},
		Nodes: []op.Node{
			node(op.Load, dtype.F64), node(op.ReduceMax, dtype.F64, 0), node(op.Sub, dtype.F64, 0, 1),
			node(op.ReduceSum, dtype.F64, 2), node(op.ArgMax, dtype.I64, 0),
		},
		Stores: []op.Store{{Value: 2}, {Value: 3}, {Value: 4}},
	}, at(x), at(shifted), at(sums), at(places))
	expect(t, shifted, -4, 0, 0, nan, nan, nan)
	expect(t, sums, -4, nan)
	expect(t, places, 1, 1)
}

func TestMapGathersAndScatters(t *testing.T) {
	table, gathered, scattered := []complex128{1 + 2i, 3 + 4i}, make([]complex128, 4), []float64{9, 9, 9}
	run(t, Device{}.Map, &op.Map{
		Shape:    []int{4},
		Inputs:   []op.View{strided(dtype.C128, []int{4, 2}, 0, 1)},
		Outputs:  []op.View{dense(dtype.C128, 4), strided(dtype.F64, []int{4, 2}, 0, 1)},
		Counters: []op.Counter{{Start: 2, Strides: []int{-1}}},
		Nodes:    []op.Node{node(op.Count, dtype.I32), node(op.Gather, dtype.C128, 0), node(op.Imag, dtype.F64, 1)},
		Stores:   []op.Store{{Value: 1}, {Value: 2, Indexed: true, Index: 0}},
	}, at(table), at(gathered), at(scattered))
	expect(t, gathered, 0, 3+4i, 1+2i, 0)
	expect(t, scattered, 2, 4, 9)
}

func TestScanLosesNothing(t *testing.T) {
	x, sums := []float64{negZero, 1e30, 1, -1e30, inf, 1}, make([]float64, 6)
	view := dense(dtype.F64, 1, 6)
	run(t, Device{}.Scan, &op.Scan{Combine: op.Add, Accumulator: dtype.F64, In: view, Out: view}, at(x), at(sums))
	expect(t, sums, negZero, 1e30, 1e30, 1, inf, inf)
}

func TestMatMul(t *testing.T) {
	a, b, c, out := []float32{1, 2, 3, 4}, []float32{5, 6, 7, 8}, []float32{10, 20}, make([]float32, 4)
	square := dense(dtype.F32, 1, 2, 2)
	run(t, Device{}.MatMul, &op.MatMul{
		A: square, B: square.T(), C: strided(dtype.F32, square.Shape, 0, 0, 1), Out: square, Alpha: 2, Beta: -1,
	}, at(a), at(b), at(c), at(out))
	expect(t, out, 24, 26, 68, 86)
}

func TestMatMulOfBytesWraps(t *testing.T) {
	const depth = 1<<17 + 1
	x, out := []int8{-128}, make([]int32, 1)
	row := strided(dtype.I8, []int{1, 1, depth}, 0, 0, 0)
	run(t, Device{}.MatMul, &op.MatMul{A: row, B: row.T(), Out: dense(dtype.I32, 1, 1, 1), Alpha: 1}, at(x), at(x), nil, at(out))
	expect(t, out, 1<<14-1<<31)
}

func TestSort(t *testing.T) {
	x, values, places := []float64{0, nan, -1, negZero, inf, -1}, make([]float64, 5), make([]int64, 5)
	step := op.Sort{In: dense(dtype.F64, 1, 6), Values: dense(dtype.F64, 1, 5), Indices: dense(dtype.I64, 1, 5)}
	run(t, Device{}.Sort, &step, at(x), at(values), at(places))
	expect(t, values, -1, -1, 0, negZero, inf)
	expect(t, places, 2, 5, 0, 3, 4)
	step.Descending = true
	run(t, Device{}.Sort, &step, at(x), at(values), at(places))
	expect(t, places, 1, 4, 0, 3, 2)
}

func TestScatterAdd(t *testing.T) {
	places, updates, into := []int32{1, -1, 1, 2}, []int8{1, 2, 3, 4, -5, 6, 7, 8}, []int32{10, 20, 30, 40}
	run(t, Device{}.ScatterAdd, &op.ScatterAdd{
		Indices: dense(dtype.I32, 4), Updates: dense(dtype.I8, 1, 4, 2), Into: dense(dtype.I32, 1, 2, 2),
	}, at(places), at(updates), at(into))
	expect(t, into, 10, 20, 26, 48)
}

func BenchmarkMap(b *testing.B) {
	x := slices.Repeat([]dtype.BFloat16{0x3f80}, 1<<20)
	view := dense(dtype.BF16, len(x))
	square := &op.Map{
		Shape: view.Shape, Inputs: []op.View{view}, Outputs: []op.View{view}, Stores: []op.Store{{Value: 3}},
		Nodes: []op.Node{node(op.Load, dtype.BF16), node(op.Cast, dtype.F32, 0), node(op.Mul, dtype.F32, 1, 1), node(op.Cast, dtype.BF16, 2)},
	}
	for b.Loop() {
		run(b, Device{}.Map, square, at(x), at(x))
	}
}
