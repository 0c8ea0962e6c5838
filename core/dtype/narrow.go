package dtype

import (
	"math"
	"strconv"
)

// Float16 holds the bits of an IEEE 754 half-precision number.
type Float16 uint16

// BFloat16 holds the bits of a brain float: the upper half of a float32.
type BFloat16 uint16

// Float8E4M3 holds the bits of an 8-bit float that has one NaN for each sign and no infinity.
type Float8E4M3 uint8

// Float8E5M2 holds the bits of an 8-bit float: the upper half of a [Float16].
type Float8E5M2 uint8

// NewFloat16 rounds x to nearest even.
func NewFloat16(x float64) Float16 { return Float16(half.round(x)) }

// NewBFloat16 rounds x to nearest even.
func NewBFloat16(x float64) BFloat16 { return BFloat16(brain.round(x)) }

// NewFloat8E4M3 rounds x to nearest even, and saturates at ±448.
func NewFloat8E4M3(x float64) Float8E4M3 { return Float8E4M3(e4m3.round(x)) }

// NewFloat8E5M2 rounds x to nearest even, and saturates at ±57344.
func NewFloat8E5M2(x float64) Float8E5M2 { return Float8E5M2(e5m2.round(x)) }

// Float32 returns x exactly.
func (x Float16) Float32() float32 { return half.widen(uint32(x)) }

// Float32 returns x exactly.
func (x BFloat16) Float32() float32 { return math.Float32frombits(uint32(x) << 16) }

// Float32 returns x exactly.
func (x Float8E4M3) Float32() float32 { return e4m3.widen(uint32(x)) }

// Float32 returns x exactly.
func (x Float8E5M2) Float32() float32 { return e5m2.widen(uint32(x)) }

func (x Float16) String() string    { return format(x.Float32()) }
func (x BFloat16) String() string   { return format(x.Float32()) }
func (x Float8E4M3) String() string { return format(x.Float32()) }
func (x Float8E5M2) String() string { return format(x.Float32()) }

func format(x float32) string { return strconv.FormatFloat(float64(x), 'g', -1, 32) }

// A narrowFormat describes a float of at most 16 bits.
type narrowFormat struct {
	width, fraction, bias int

	// Magnitudes, as bits. A format with no infinity has 0 for it.
	largest, infinity, overflow, nan uint32
}

var (
	half  = narrowFormat{width: 16, fraction: 10, bias: 15, largest: 0x7bff, infinity: 0x7c00, overflow: 0x7c00, nan: 0x7fff}
	brain = narrowFormat{width: 16, fraction: 7, bias: 127, largest: 0x7f7f, infinity: 0x7f80, overflow: 0x7f80, nan: 0x7fff}
	e4m3  = narrowFormat{width: 8, fraction: 3, bias: 7, largest: 0x7e, overflow: 0x7e, nan: 0x7f}
	e5m2  = narrowFormat{width: 8, fraction: 2, bias: 15, largest: 0x7b, infinity: 0x7c, overflow: 0x7b, nan: 0x7f}
)

func (f *narrowFormat) round(x float64) uint32 {
	if math.IsNaN(x) {
		return f.nan
	}
	bits := math.Float64bits(x)
	sign := uint32(bits>>63) << (f.width - 1)
	exponent := max(int(bits>>52&0x7ff)-1023, 1-f.bias)
	if exponent > f.bias+1 {
		return sign | f.overflow
	}
	// Counting in units of the last place lets a carry flow into the exponent.
	units := math.RoundToEven(math.Abs(x) * powerOfTwo(f.fraction-exponent))
	magnitude := uint32(exponent+f.bias-1)<<f.fraction + uint32(units)
	if magnitude > f.largest {
		return sign | f.overflow
	}
	return sign | magnitude
}

func (f *narrowFormat) widen(bits uint32) float32 {
	magnitude := bits & (1<<(f.width-1) - 1)
	var x float64
	switch {
	case magnitude <= f.largest:
		exponent := max(int(magnitude>>f.fraction), 1)
		units := magnitude - uint32(exponent-1)<<f.fraction
		x = float64(units) * powerOfTwo(exponent-f.bias-f.fraction)
	case magnitude == f.infinity:
		x = math.Inf(1)
	default:
		x = math.NaN()
	}
	return math.Float32frombits(math.Float32bits(float32(x)) | bits>>(f.width-1)<<31)
}

func powerOfTwo(n int) float64 { return math.Float64frombits(uint64(n+1023) << 52) }

// Float returns the value of the element of the float dtype t that has the given bits.
func (t DType) Float(bits uint64) float64 {
	switch t {
	case F8E4M3:
		return float64(Float8E4M3(bits).Float32())
	case F8E5M2:
		return float64(Float8E5M2(bits).Float32())
	case F16:
		return float64(Float16(bits).Float32())
	case BF16:
		return float64(BFloat16(bits).Float32())
	case F32:
		return float64(math.Float32frombits(uint32(bits)))
	default:
		return math.Float64frombits(bits)
	}
}
