package reference

import (
	"math"
	"testing"

	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
)

var (
	nan     = math.NaN()
	inf     = math.Inf(1)
	negZero = math.Copysign(0, -1)
)

// The inexact values are mpmath's, at 2000 bits.
func TestFunctions(t *testing.T) {
	for _, c := range []struct {
		code             op.Code
		x, y, want, ulps float64
	}{
		{op.Exp, 709.7, 0, 1.6549840276802644e+308, 2},
		{op.Sinh, -710.4, 0, -1.6663642832806496e+308, 2},
		{op.Cosh, 710.4, 0, 1.6663642832806496e+308, 2},
		{op.Log, 5e-324, 0, -744.4400719213812, 1},
		{op.Log2, 1 + 0x1p-40, 0, 1.3121234959619935e-12, 1},
		{op.Log2, 0x1p-1074, 0, -1074, 0},
		{op.Log2, negZero, 0, -inf, 0},
		{op.Log10, 1000, 0, 3, 0},
		{op.Log10, 1, 0, 0, 0},
		{op.Asin, 1 - 0x1p-30, 0, 1.5707531684220182, 1},
		{op.Asin, negZero, 0, negZero, 0},
		{op.Acos, 1 - 0x1p-40, 0, 1.3486991523487112e-06, 1},
		{op.Acos, 2, 0, nan, 0},
		{op.Sin, math.Pi, 0, 1.2246467991473532e-16, 1},
		{op.Sin, -1e9, 0, -0.5458434494486996, 1},
		{op.Sin, 1e22, 0, -0.8522008497671888, 1},
		{op.Sin, -1e22, 0, 0.8522008497671888, 1},
		{op.Sin, inf, 0, nan, 0},
		{op.Cos, math.Pi / 2, 0, 6.123233995736766e-17, 1},
		{op.Cos, 6381956970095103 * 0x1p797, 0, -4.687165924254628e-19, 1},
		{op.Tan, math.Pi / 2, 0, 1.633123935319537e+16, 2},
		{op.Tan, negZero, 0, negZero, 0},
		{op.Pow, 1.0000001, 1e9, 2.6881038582144647e+43, 1},
		{op.Pow, -0.9, 301, -1.686534933496327e-14, 1},
		{op.Pow, 3, 33, 5559060566555523, 0},
		{op.Pow, 2, -1074, 5e-324, 0},
		{op.Pow, -10, 1e308, inf, 0},
		{op.Pow, -8, 1.0 / 3, nan, 0},
		{op.Pow, nan, 0, 1, 0},
		{op.Atan2, -1e-300, -1e300, -math.Pi, 0},
		{op.Hypot, nan, inf, inf, 0},
		{op.Rem, -4, 2, negZero, 0},
		{op.Round, 2.5, 0, 2, 0},
		{op.Max, inf, nan, nan, 0},
		{op.Max, negZero, 0, 0, 0},
		{op.Min, 0, negZero, negZero, 0},
		{op.Abs, negZero, 0, 0, 0},
	} {
		got := from[float64](Scalar(c.code, dtype.F64, dtype.F64)(bitsOf(c.x), bitsOf(c.y)))
		if distance := max(bitsOf(got), bitsOf(c.want)) - min(bitsOf(got), bitsOf(c.want)); float64(distance) > c.ulps &&
			(!math.IsNaN(got) || !math.IsNaN(c.want)) {
			t.Errorf("%v(%v, %v) = %v, want %v", c.code, c.x, c.y, got, c.want)
		}
	}
}

func TestIntegersAndCasts(t *testing.T) {
	i32, f32 := bitsOf[int32], bitsOf[float32]
	for _, c := range []struct {
		code        op.Code
		result, arg dtype.DType
		a, b, want  uint64
	}{
		{op.Div, dtype.I32, dtype.I32, i32(math.MinInt32), i32(-1), i32(math.MinInt32)},
		{op.Div, dtype.I32, dtype.I32, i32(-7), 2, i32(-3)},
		{op.Div, dtype.U64, dtype.U64, 7, 0, 0},
		{op.Rem, dtype.I32, dtype.I32, i32(-7), 2, i32(-1)},
		{op.Abs, dtype.U32, dtype.U32, 5, 0, 5},
		{op.Shr, dtype.I32, dtype.I32, i32(-8), 1, i32(-4)},
		{op.Shl, dtype.I32, dtype.I32, 1, i32(-1), 0},
		{op.Not, dtype.Bool, dtype.Bool, 1, 0, 0},
		{op.Lt, dtype.Bool, dtype.I32, i32(-1), 0, 1},
		{op.Cast, dtype.I32, dtype.F32, f32(3e9), 0, math.MaxInt32},
		{op.Cast, dtype.I32, dtype.F32, f32(-1.9), 0, i32(-1)},
		{op.Cast, dtype.U64, dtype.F64, bitsOf(-1.0), 0, 0},
		{op.Cast, dtype.U64, dtype.F64, bitsOf(0x1p63), 0, 1 << 63},
		{op.Cast, dtype.I64, dtype.F64, bitsOf(nan), 0, 0},
		{op.Cast, dtype.Bool, dtype.F64, bitsOf(nan), 0, 1},
		{op.Cast, dtype.I8, dtype.I32, 0x181, 0, 0x81},
		{op.Cast, dtype.I32, dtype.I8, 0x81, 0, i32(-127)},
		{op.Cast, dtype.F32, dtype.U64, 1<<63 + 1<<39 + 1, 0, f32(1<<63 + 1<<40)},
		{op.Cast, dtype.F8E4M3, dtype.F32, f32(float32(inf)), 0, 0x7e},
		{op.Cast, dtype.BF16, dtype.F32, 0x3f808000, 0, 0x3f80},
		{op.Cast, dtype.F32, dtype.F16, 0xc000, 0, f32(-2)},
	} {
		if got := Scalar(c.code, c.result, c.arg)(c.a, c.b); got != c.want {
			t.Errorf("%v of %v (%#x, %#x) = %v %#x, want %#x", c.code, c.arg, c.a, c.b, c.result, got, c.want)
		}
	}
}

func TestScalarCoversEveryCode(t *testing.T) {
	for code := op.Neg; code < op.ReduceSum; code++ {
		for result := range code.Gives().Each() {
			arg := result
			if code.Gives() == dtype.Bools {
				arg = dtype.F32
			}
			if Scalar(code, result, arg) == nil {
				t.Errorf("no %v of %v", code, arg)
			}
		}
	}
}
