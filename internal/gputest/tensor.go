package gputest

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/sdk"
	"github.com/tenon/tenon/sdk/reference"
)

// A Layout is a way for a [Tensor] to lie in memory.
type Layout string

// The layouts.
const (
	Dense      Layout = "dense"
	Misaligned Layout = "misaligned" // dense, from one element past an aligned address
	Padded     Layout = "padded"     // with an aligned gap after each row
	Scrambled  Layout = "scrambled"  // with the axes in reverse order, and the last one backward
)

// A Tensor is an operand of a real dtype in host memory. Bytes outside its elements are all ones.
// The zero Tensor is an absent operand.
type Tensor struct {
	op.View
	Memory []byte
}

// NewTensor returns a tensor whose every bit is set, which makes a float NaN.
func NewTensor(t dtype.DType, layout Layout, shape ...int) Tensor {
	const gap = 16
	v, last := op.View{DType: t, Shape: shape, Strides: op.DenseStrides(shape)}, len(shape)-1
	switch layout {
	case Misaligned:
		v.Offset = 1
	case Padded:
		v.Strides = op.DenseStrides(append(slices.Clone(shape[:last]), shape[last]+gap))
	case Scrambled:
		step := 1
		for axis, length := range shape {
			v.Strides[axis], step = step, step*length
		}
		v = v.Slice(last, shape[last]-1, shape[last], -1)
	}
	_, end := v.Reach()
	return Tensor{v, bytes.Repeat([]byte{0xff}, end)}
}

// Fill sets each element from its row-major index, as a cast from f64 does.
func (x Tensor) Fill(value func(i int) float64) Tensor {
	widen, narrow := cast(x.DType.Wide(), dtype.F64), cast(x.DType, x.DType.Wide())
	var word [8]byte
	for i := range x.Elements() {
		binary.LittleEndian.PutUint64(word[:], narrow(widen(math.Float64bits(value(i)), 0), 0))
		copy(x.element(i), word[:])
	}
	return x
}

// Normal fills the tensor from the standard normal distribution.
func (x Tensor) Normal(seed uint64) Tensor {
	random := rand.New(rand.NewPCG(seed, 0))
	return x.Fill(func(int) float64 { return random.NormFloat64() })
}

// Values returns the elements in row-major order.
func (x Tensor) Values() []float64 {
	if !x.Present() {
		return nil
	}
	widen, toF64 := cast(x.DType.Wide(), x.DType), cast(dtype.F64, x.DType.Wide())
	values := make([]float64, x.Elements())
	for i := range values {
		var word [8]byte
		copy(word[:], x.element(i))
		values[i] = math.Float64frombits(toF64(widen(binary.LittleEndian.Uint64(word[:]), 0), 0))
	}
	return values
}

func (x Tensor) element(i int) []byte {
	at := x.Offset
	for axis, length := range slices.Backward(x.Shape) {
		at, i = at+i%length*x.Strides[axis], i/length
	}
	return x.Memory[at*x.DType.Size():][:x.DType.Size()]
}

func cast(to, from dtype.DType) reference.Func {
	if to == from {
		return func(bits, _ uint64) uint64 { return bits }
	}
	return reference.Scalar(op.Cast, to, from)
}

// RunOn runs a kernel on copies of some tensors, and returns those copies as it leaves them.
func RunOn(tb testing.TB, d sdk.Device, kernel sdk.Kernel, operands ...Tensor) []Tensor {
	tb.Helper()
	blocks, addresses := make([]sdk.Ptr, len(operands)), make([]sdk.Ptr, len(operands))
	for i, x := range operands {
		if x.Present() {
			blocks[i] = Upload(tb, d, x.Memory)
			addresses[i] = blocks[i].Add(x.Offset * x.DType.Size())
		}
	}
	Run(tb, d, kernel, addresses...)
	after := slices.Clone(operands)
	for i, x := range operands {
		if x.Present() {
			after[i].Memory = Download[byte](tb, d, blocks[i], len(x.Memory))
		}
	}
	return after
}

// Near ends a test unless each value is within tolerance * (1 + |want|). NaN and the infinities are near only themselves.
func Near(tb testing.TB, what string, got, want []float64, tolerance float64) {
	tb.Helper()
	for i, w := range want {
		g := got[i]
		if same := g == w || math.IsNaN(g) && math.IsNaN(w); !same && !(math.Abs(g-w)/(1+math.Abs(w)) <= tolerance) {
			tb.Fatalf("%s: element %d is %g, want %g", what, i, g, w)
		}
	}
}
