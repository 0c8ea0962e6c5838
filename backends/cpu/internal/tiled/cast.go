package tiled

import (
	"math"

	"github.com/tenon/tenon/backends/cpu/internal/lanes"
	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
)

// cast converts between two dtypes for which [op.DirectCast] holds, or that are the same.
func (e *emitter) cast(x value, from, to dtype.DType) value {
	switch {
	case from == to:
		return x
	case from == dtype.Bool:
		one := e.constant(to, op.ScalarOf(1).Bits(to))
		return e.maskFor(x, len(one)).apply(op.And, one).as(to)
	case to == dtype.Bool:
		return e.narrowMask(x.apply(op.Ne, e.constant(from, 0)))
	case from.In(dtype.NarrowFloats):
		return value{widenFloat(x[0], from)}
	case to.In(dtype.NarrowFloats):
		return value{narrowFloat(x[0], to)}
	case from == dtype.F32 && to == dtype.F64:
		return x[0].Widen()
	case from == dtype.F64 && to == dtype.F32:
		return value{x[0].Narrow(x[1])}
	case from == dtype.F32 && to == dtype.I32 || from == dtype.I32 && to == dtype.F32:
		return value{x[0].Cast(from, to)}
	case from.In(dtype.Floats):
		return e.toInteger(e.cast(x, from, dtype.F64), to)
	case to.In(dtype.Floats):
		return e.toFloat(x, from, to)
	default:
		return e.resize(x, from, to)
	}
}

// resize converts between integers.
func (e *emitter) resize(x value, from, to dtype.DType) value {
	switch unused := 32 - 8*from.Size(); {
	case to.Size() < 4:
		return value{x[0].Unsigned().And(e.Bits(dtype.U32, 1<<(8*to.Size())-1))}
	case unused > 0 && from.In(dtype.Signed):
		return value{x[0].Shl(unused).As(to).Shr(unused)}
	case from.Size() == 8 && to.Size() == 4:
		return unzip(x, to, 0)
	case from == dtype.I32 && to.Size() == 8:
		return x[0].Zip(x[0].Shr(31), to)
	case from == dtype.U32 && to.Size() == 8:
		return x[0].Zip(x[0].Bits(0), to)
	default:
		return x.as(to)
	}
}

// AVX2 has no conversions of 64-bit or unsigned integers. But an integer that replaces
// the low bits of a float whose ulp is 1 is added to it, and the same holds in reverse.

const rounder = 0x1.8p52

// smallInteger converts whole f64s below 2^51 to integers.
func smallInteger(x lanes.Value) lanes.Value {
	return x.Add(x.Const(rounder)).As(dtype.I64).Sub(x.Const(rounder).As(dtype.I64))
}

// smallFloat converts 64-bit integers below 2^51 to f64.
func smallFloat(n lanes.Value) lanes.Value {
	x := n.Add(n.Bits(math.Float64bits(rounder))).As(dtype.F64)
	return x.Sub(x.Const(rounder))
}

func (e *emitter) toFloat(x value, from, to dtype.DType) value {
	switch {
	case from == dtype.U32 && to == dtype.F32:
		high, low := x[0].Shr(16).Cast(dtype.I32, to), x[0].And(x[0].Bits(0xffff)).Cast(dtype.I32, to)
		return value{high.MulAdd(high.Const(0x1p16), low)}
	case from.Size() == 4:
		return e.resize(x, from, dtype.I64).each(smallFloat)
	}
	return e.cast(x.each(func(n lanes.Value) lanes.Value {
		high := smallFloat(n.Shr(32))
		if to == dtype.F32 {
			// Where f64 would round, the lost bits leave a mark, so that the second rounding goes as one would.
			const lost = 1<<11 - 1
			marked := n.Or(n.And(n.Bits(lost)).Add(n.Bits(lost))).And(n.Bits(^uint64(lost)))
			n = high.Const(0x1p16).Lt(high.Abs()).Select(marked, n)
		}
		return high.MulAdd(high.Const(0x1p32), smallFloat(n.And(n.Bits(math.MaxUint32))))
	}), dtype.F64, to)
}

// toInteger converts f64s.
func (e *emitter) toInteger(x value, to dtype.DType) value {
	lowest, highest := op.Limits(to)
	return e.resize(x.each(func(x lanes.Value) lanes.Value {
		x = x.And(x.Eq(x)).Apply(op.Max, x.Const(lowest.Float())).Apply(op.Trunc)
		limit := x.Const(highest.Float())
		if to.Size() == 4 {
			return smallInteger(x.Apply(op.Min, limit))
		}
		high := x.Mul(x.Const(0x1p-32)).Apply(op.Floor)
		n := smallInteger(high).Shl(32).Add(smallInteger(high.MulAdd(x.Const(-0x1p32), x)))
		return x.Lt(limit).Select(n, n.Bits(highest.Bits(to)))
	}), dtype.I64, to)
}

// widenFloat reads both kinds of fp8 as f16.
func widenFloat(x lanes.Value, from dtype.DType) lanes.Value {
	switch from {
	case dtype.F8E5M2:
		return x.Shl(8).Cast(dtype.F16, dtype.F32)
	case dtype.F8E4M3:
		magnitude := x.And(x.Bits(0x7f))
		half := magnitude.Shl(7).Cast(dtype.F16, dtype.F32)
		return half.Mul(half.Const(0x1p8)).Or(x.Shl(24).Sign()).Or(magnitude.Eq(x.Bits(0x7f)))
	default:
		return x.Cast(from, dtype.F32)
	}
}

func narrowFloat(x lanes.Value, to dtype.DType) lanes.Value {
	switch to {
	case dtype.F8E4M3:
		return toFP8(x, 3, 7, 448)
	case dtype.F8E5M2:
		return toFP8(x, 2, 15, 57344)
	default:
		return x.Cast(dtype.F32, to)
	}
}

func toFP8(x lanes.Value, fractionBits, bias int, largest float64) lanes.Value {
	dropped := 23 - fractionBits
	magnitude := x.Abs().Unsigned().Apply(op.Min, x.Const(largest).Unsigned())
	odd := magnitude.Shr(dropped).And(magnitude.Bits(1))
	normal := magnitude.Add(odd).Add(magnitude.Bits(uint64(1<<(dropped-1) - 1 - (127-bias)<<23))).Shr(dropped)
	// The ulp of this float is the least fp8, so adding to it rounds a subnormal.
	step := x.Const(math.Ldexp(1, 1-bias+dropped))
	subnormal := magnitude.As(dtype.F32).Add(step).Unsigned().Sub(step.Unsigned())
	bits := magnitude.Lt(x.Const(math.Ldexp(1, 1-bias)).Unsigned()).Select(subnormal, normal)
	return x.Eq(x).Select(bits.Or(x.Sign().Unsigned().Shr(24)), bits.Bits(0x7f))
}
