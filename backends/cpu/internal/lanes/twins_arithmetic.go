package lanes

import (
	"math"
	"unsafe"

	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/sdk"
	"github.com/tenon/tenon/sdk/reference"
)

type (
	// A word is a lane's bits. The twins below pair each type of lane with the word of its size.
	word   interface{ uint32 | uint64 }
	float  interface{ float32 | float64 }
	number interface{ int32 | int64 | word | float }
)

func arithmeticTwin(o operation) twin {
	switch o.dtype {
	case dtype.F32:
		return floatTwin[float32, uint32](o)
	case dtype.F64:
		return floatTwin[float64, uint64](o)
	case dtype.I32:
		return numberTwin[int32, uint32](o)
	case dtype.I64:
		return numberTwin[int64, uint64](o)
	case dtype.U64:
		return numberTwin[uint64, uint64](o)
	default:
		return numberTwin[uint32, uint32](o)
	}
}

func floatTwin[T float, W word](o operation) twin {
	switch {
	case o.kind == mulAdd:
		return func(f *frame, a, b sdk.Ptr, _ *instruction) {
			x, factors, terms := lanesAt[T](f, f.self), lanesAt[T](f, a), lanesAt[T](f, b)
			for i := range x {
				x[i] = fma(x[i], factors[i], terms[i])
			}
		}
	case o.kind == polynomial:
		return polynomialTwin[T]
	case o.kind == widenLow || o.kind == widenHigh:
		return func(f *frame, _, _ sdk.Ptr, _ *instruction) {
			f.copyBlock(f.spareAt(0), f.self)
			x, half := lanesAt[float64](f, f.self), lanesAt[float32](f, f.spareAt(0))[int(o.kind-widenLow)*f.width/2:]
			for i := range x {
				x[i] = float64(half[i])
			}
		}
	case o.kind == narrow:
		return func(f *frame, a, _ sdk.Ptr, _ *instruction) {
			for half, source := range [2]sdk.Ptr{f.self, a} {
				for i, lane := range lanesAt[float64](f, source) {
					lanesAt[float32](f, f.self)[half*f.width/2+i] = float32(lane)
				}
			}
		}
	case o.kind == compute && o.code == op.Div:
		return func(f *frame, a, _ sdk.Ptr, _ *instruction) {
			x, y := lanesAt[T](f, f.self), lanesAt[T](f, a)
			for i := range x {
				x[i] /= y[i]
			}
		}
	case o.kind == compute && o.code == op.Exp && o.dtype == dtype.F32:
		return func(f *frame, _, _ sdk.Ptr, _ *instruction) { powersOfTwo(lanesAt[float32](f, f.self), math.Log2E) }
	case o.kind == compute && o.code == op.Exp2 && o.dtype == dtype.F32:
		return func(f *frame, _, _ sdk.Ptr, _ *instruction) { powersOfTwo(lanesAt[float32](f, f.self), 1) }
	case o.kind == compute && o.to == dtype.BF16:
		return roundToBF16
	default:
		return numberTwin[T, W](o)
	}
}

func fma[T float](x, y, z T) T { return T(math.FMA(float64(x), float64(y), float64(z))) }

func polynomialTwin[T float](f *frame, coefficients, _ sdk.Ptr, in *instruction) {
	x, sums := lanesAt[T](f, f.self), lanesAt[T](f, repeat(f.spareAt(0), coefficients, sizeOf[T](), 4*f.width))
	for k := 1; k < in.imm; k++ {
		c := *at[T](coefficients.Add(k * lineBytes))
		for i := range x {
			sums[i] = fma(sums[i], x[i], c)
		}
	}
	f.copyBlock(f.self, f.spareAt(0))
}

// powersOfTwo sets each x to 2^(x*factor). It works in f64, where a short series is enough and the scale cannot overflow.
func powersOfTwo(x []float32, factor float64) {
	const rounder = 0x1.8p52 + 1023 // leaves the power of two's exponent field in the low bits
	for i, lane := range x {
		twos := float64(lane) * factor
		if math.Abs(twos) > 200 {
			twos = math.Copysign(200, twos)
		}
		whole := twos + rounder
		r := (twos - (whole - rounder)) * math.Ln2
		square := r * r
		sum := 1 + r + square*(1.0/2+r*(1.0/6)+square*(1.0/24+r*(1.0/120)+square*(1.0/720+r*(1.0/5040))))
		x[i] = float32(sum * math.Float64frombits(math.Float64bits(whole)<<52))
	}
}

func sizeOf[T number]() int { return int(unsafe.Sizeof(T(0))) }

func numberTwin[T number, W word](o operation) twin {
	switch o.kind {
	case compute:
		return computeTwin[T, W](o)
	case computeWhere:
		scalar := reference.Scalar(o.code, o.dtype, o.dtype)
		return func(f *frame, a, b sdk.Ptr, _ *instruction) {
			x := lanesAt[W](f, f.self)
			for i := range min(len(x), f.remaining) {
				if x[i] != 0 {
					x[i] = W(scalar(uint64(lanesAt[W](f, a)[i]), uint64(lanesAt[W](f, b)[i])))
				}
			}
		}
	case square:
		return func(f *frame, _, _ sdk.Ptr, _ *instruction) {
			combine(op.Mul, lanesAt[T](f, f.self), lanesAt[T](f, f.self))
		}
	case pad:
		return func(f *frame, a, _ sdk.Ptr, in *instruction) {
			x := lanesAt[W](f, f.self)
			for i := max(f.remaining-in.imm, 0); i < len(x); i++ {
				x[i] = *at[W](a)
			}
		}
	case evens, odds, zipLow, zipHigh:
		return shuffleTwin[W](o.kind)
	default:
		return reductionTwin[T, W](o)
	}
}

func computeTwin[T number, W word](o operation) twin {
	switch o.code {
	case op.Add, op.Sub, op.Mul, op.Max, op.Min:
		return func(f *frame, a, _ sdk.Ptr, _ *instruction) { combine(o.code, lanesAt[T](f, f.self), lanesAt[T](f, a)) }
	case op.And, op.Or, op.Xor:
		return func(f *frame, a, _ sdk.Ptr, _ *instruction) {
			logic(o.code, lanesAt[uint64](f, f.self), lanesAt[uint64](f, a))
		}
	case op.Eq, op.Ne, op.Lt, op.Le:
		return func(f *frame, a, _ sdk.Ptr, _ *instruction) {
			compare(o.code, lanesAt[W](f, f.self), lanesAt[T](f, f.self), lanesAt[T](f, a))
		}
	case op.Select:
		return func(f *frame, a, b sdk.Ptr, _ *instruction) {
			x, yes, no := lanesAt[uint64](f, f.self), lanesAt[uint64](f, a), lanesAt[uint64](f, b)
			for i, mask := range x {
				x[i] = mask&yes[i] | no[i]&^mask
			}
		}
	default:
		result := o.dtype
		if o.code == op.Cast {
			result = o.to
		}
		scalar := reference.Scalar(o.code, result, o.dtype)
		return func(f *frame, a, _ sdk.Ptr, _ *instruction) {
			x, y := lanesAt[W](f, f.self), lanesAt[W](f, a)
			for i := range x {
				x[i] = W(scalar(uint64(x[i]), uint64(y[i])))
			}
		}
	}
}

// combine sets each x[i] to code(x[i], y[i]), in order.
func combine[T number](code op.Code, x, y []T) {
	y = y[:len(x)]
	switch code {
	case op.Add:
		for i := range x {
			x[i] += y[i]
		}
	case op.Sub:
		for i := range x {
			x[i] -= y[i]
		}
	case op.Mul:
		for i := range x {
			x[i] *= y[i]
		}
	case op.Max:
		for i := range x {
			x[i] = max(x[i], y[i])
		}
	default:
		for i := range x {
			x[i] = min(x[i], y[i])
		}
	}
}

func logic(code op.Code, x, y []uint64) {
	for i := range x {
		switch code {
		case op.And:
			x[i] &= y[i]
		case op.Or:
			x[i] |= y[i]
		default:
			x[i] ^= y[i]
		}
	}
}

func compare[T number, W word](code op.Code, masks []W, x, y []T) {
	for i := range masks {
		var holds bool
		switch code {
		case op.Eq:
			holds = x[i] == y[i]
		case op.Ne:
			holds = x[i] != y[i]
		case op.Lt:
			holds = x[i] < y[i]
		default:
			holds = x[i] <= y[i]
		}
		var bit W
		if holds {
			bit = 1
		}
		masks[i] = -bit
	}
}

func shuffleTwin[W word](k kind) twin {
	return func(f *frame, a, _ sdk.Ptr, _ *instruction) {
		f.copyBlock(f.spareAt(0), f.self)
		result, x, y := lanesAt[W](f, f.self), lanesAt[W](f, f.spareAt(0)), lanesAt[W](f, a)
		half := len(result) / 2
		for i := range half {
			if k == evens || k == odds {
				from := 2*i + int(k-evens)
				result[i], result[half+i] = x[from], y[from]
			} else {
				from := i + half*int(k-zipLow)
				result[2*i], result[2*i+1] = x[from], y[from]
			}
		}
	}
}

// beats reports whether x takes the lead as a Max or Min. The first NaN keeps it.
func beats[T number](code op.Code, x, leader T) bool {
	loses := code == op.Max && x <= leader || code == op.Min && x >= leader
	return !loses && !math.IsNaN(float64(leader))
}

func reductionTwin[T number, W word](o operation) twin {
	perLine := lineBytes / sizeOf[T]()
	// halve folds a copy of some lanes onto itself until n are left.
	halve := func(f *frame, lanes []T, n int) []T {
		folded := lanesAt[T](f, f.spareAt(0))
		for left := copy(folded, lanes) / 2; left >= n; left /= 2 {
			combine(o.code, folded[:left], folded[left:])
		}
		return folded
	}
	switch o.kind {
	case fold:
		return func(f *frame, state, _ sdk.Ptr, _ *instruction) {
			combine(o.code, slice[T](state, perLine), halve(f, lanesAt[T](f, f.self), perLine))
		}
	case finish:
		return func(f *frame, state, result sdk.Ptr, _ *instruction) {
			*at[T](result) = halve(f, slice[T](state, perLine), 1)[0]
		}
	case best:
		return func(f *frame, state, place sdk.Ptr, in *instruction) {
			leader := at[T](state)
			for i, lane := range lanesAt[T](f, f.self) {
				if beats(o.code, lane, *leader) {
					*leader, *at[int](state.Add(lineBytes)) = lane, *at[int](place)+in.imm+i
				}
			}
		}
	case lead:
		return func(f *frame, state, place sdk.Ptr, in *instruction) {
			leaders, places := lanesAt[T](f, state), lanesAt[W](f, state.Add(in.imm))
			for i, lane := range lanesAt[T](f, f.self) {
				if beats(o.code, lane, leaders[i]) {
					leaders[i], places[i] = lane, lanesAt[W](f, place)[i]
				}
			}
		}
	default:
		return func(f *frame, carry, _ sdk.Ptr, _ *instruction) {
			x, total := lanesAt[T](f, f.self), *at[T](carry)
			for i, lane := range x {
				if o.code == op.Add {
					total += lane
				} else {
					total *= lane
				}
				x[i] = total
			}
			*at[T](carry) = total
		}
	}
}
