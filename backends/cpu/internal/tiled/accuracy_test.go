package tiled_test

import (
	"fmt"
	"math"
	"testing"

	"pgregory.net/rapid"

	"github.com/tenon/tenon/backends/cpu/internal/isa"
	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
)

// within allows some units in the last place of t. Zeros must have the same sign.
func within(ulps float64, t dtype.DType) func(got, want float64) bool {
	epsilon, least := 0x1p-23, 0x1p-149
	if t == dtype.F64 {
		epsilon, least = 0x1p-52, 0x1p-1074
	}
	return func(got, want float64) bool {
		return got != want && !math.IsInf(want, 0) && math.Abs(got-want) <= ulps*max(epsilon*math.Abs(want), least)
	}
}

func TestFunctionsAreAccurate(t *testing.T) {
	// The errors of these grow with the size of an exponent.
	allowed := map[op.Code]float64{op.Pow: 8, op.Erfc: 8}
	for code := op.Exp; code <= op.Hypot; code++ {
		for _, element := range []dtype.DType{dtype.F32, dtype.F64} {
			t.Run(fmt.Sprint(code, "/", element), func(t *testing.T) {
				b, shape := newBench(uint64(code)), []int{20000}
				argument := func() uint64 {
					x := b.random.NormFloat64()
					x = pick(b, x, 4*x, 30*x, 300*x, 1+x/64, math.Round(4*x), x*math.Pi/2, math.Exp(10*x), pick(b, edges...), -pick(b, edges...))
					return pick(b, op.ScalarOf(x).Bits(element), op.ScalarOf(x).Bits(element), b.element(element))
				}
				loop := b.Loop(shape)
				var args []op.Expr
				for range code.Arity() {
					args = append(args, loop.Raw(b.array(element, shape, []int{1}, argument)))
				}
				loop.Store(b.array(element, shape, []int{1}, argument), args[0].Apply(code, args[1:]...))
				loop.End()
				want := b.reference()
				for _, level := range isa.Available() {
					b.compare(t, b.tiled(engine(level, 4096, 1, 1)), want, within(max(allowed[code], 3), element))
				}
			})
		}
	}
}

func TestPowersThatCanBeExactAre(t *testing.T) {
	for _, element := range []dtype.DType{dtype.F32, dtype.F64} {
		b, shape := newBench(1), []int{15, 7}
		loop := b.Loop(shape)
		base, exponent := loop.Index(0).Plus(-4).Cast(element), loop.Index(1).Cast(element)
		loop.Store(b.view(element, shape, false), base.Apply(op.Pow, exponent))
		loop.Store(b.view(element, shape, false), base.Apply(op.Exp2).Apply(op.Log2))
		loop.End()
		b.checkExactly(t)
	}
}

// A running f32 sum of these would be wrong in its third digit.
func TestLongSumsKeepTheirDigits(t *testing.T) {
	for _, strides := range [][]int{{0, 0}, {1, 0}} {
		b, shape := newBench(1), []int{64, 1 << 18}
		tenth := func() uint64 { return uint64(math.Float32bits(0.1)) }
		loop := b.Rows(shape, 1)
		loop.Store(b.array(dtype.F32, []int{64, 1}, []int{1, 0}, tenth), loop.Load(b.array(dtype.F32, shape, strides, tenth)).ReduceSum())
		loop.End()
		got := math.Float32frombits(uint32(bitsAt(b.tiled(engine(isa.Best(), 4096, 2, 2))[0], 8, 4)))
		if want := float64(float32(0.1)) * (1 << 18); math.Abs(float64(got)-want) > 1e-6*want {
			t.Errorf("strides %v: got %v, want %v", strides, got, want)
		}
	}
}

func TestSoftmaxHasTheSameBitsOnAnyThreads(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		b, element := newBench(rapid.Uint64().Draw(t, "seed")), dtype.F32
		shape := pick(b, b.shape(1), []int{pick(b, 1, 3, 70), 500 + b.random.IntN(1000)})
		x := b.view(element, shape, true)
		loop := b.Rows(shape, pick(b, -1, -1, 0))
		v := loop.Load(b.array(element, shape, x.Strides, func() uint64 { return op.ScalarOf(b.random.NormFloat64()).Bits(element) }))
		e := v.Sub(v.ReduceMax()).Exp()
		loop.Store(b.view(element, shape, false), e.Div(e.ReduceSum()))
		loop.End()
		level, tile := pick(b, isa.Available()...), pick(b, 64, 256, 4096)
		alone := b.tiled(engine(level, tile, 1, 1))
		b.compare(t, alone, b.reference(), within(16, element))
		for threads := 2; threads <= pool.Size(); threads += 3 {
			b.compare(t, b.tiled(engine(level, tile, threads, threads)), alone, exactly)
		}
	})
}
