package lanes

import (
	"math"

	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/sdk"
)

func loadTwin(t dtype.DType) twin {
	switch t {
	case dtype.U8:
		return extend[uint8]
	case dtype.U16:
		return extend[uint16]
	case dtype.BF16:
		return loadBF16
	case dtype.F16:
		return loadF16
	default:
		return func(f *frame, a, _ sdk.Ptr, _ *instruction) { f.copyBlock(f.self, a) }
	}
}

func extend[T uint8 | uint16](f *frame, a, _ sdk.Ptr, _ *instruction) {
	x := lanesAt[uint32](f, f.self)
	for i, element := range slice[T](a, len(x)) {
		x[i] = uint32(element)
	}
}

func loadBF16(f *frame, a, _ sdk.Ptr, _ *instruction) {
	x := lanesAt[uint64](f, f.self)
	for i, two := range slice[uint32](a, len(x)) {
		x[i] = uint64(two<<16) | uint64(two>>16)<<48
	}
}

// loadF16 lets a multiplication move the exponent, which gets subnormals right too.
func loadF16(f *frame, a, _ sdk.Ptr, _ *instruction) {
	x := lanesAt[uint32](f, f.self)
	for i, element := range slice[uint16](a, len(x)) {
		magnitude := uint32(element&0x7fff) << 13
		bits := math.Float32bits(math.Float32frombits(magnitude) * 0x1p112)
		if magnitude >= 0x7c00<<13 {
			bits |= 0xff << 23
		}
		x[i] = bits | uint32(element&0x8000)<<16
	}
}

func storeTwin(t dtype.DType) twin {
	switch t {
	case dtype.U8:
		return truncate[uint8]
	case dtype.U16:
		return truncate[uint16]
	case dtype.BF16:
		return storeBF16
	case dtype.F16:
		return storeF16
	default:
		// Wider elements take several blocks, and the operand's offset says which this is.
		return func(f *frame, a, _ sdk.Ptr, in *instruction) {
			copy(lanesAt[byte](f, a), f.x[:min(max(f.remaining*t.Size()-in.a.offset, 0), 4*f.width)])
		}
	}
}

// live returns the accumulator's lanes up to the row's end, and as many elements at p.
func live[T any](f *frame, p sdk.Ptr) ([]uint32, []T) {
	n := min(f.remaining, f.width)
	return slice[uint32](f.self, n), slice[T](p, n)
}

func truncate[T uint8 | uint16](f *frame, a, _ sdk.Ptr, _ *instruction) {
	x, elements := live[T](f, a)
	for i, lane := range x {
		elements[i] = T(lane)
	}
}

func storeBF16(f *frame, a, _ sdk.Ptr, _ *instruction) {
	x, elements := live[uint16](f, a)
	for i, lane := range x {
		elements[i] = uint16(toBF16(lane))
	}
}

func storeF16(f *frame, a, _ sdk.Ptr, _ *instruction) {
	x, elements := live[uint16](f, a)
	for i, lane := range x {
		const leastNormal, overflow = (127 - 14) << 23, (127 + 16) << 23
		if magnitude := lane &^ (1 << 31); magnitude >= leastNormal && magnitude < overflow {
			elements[i] = uint16(lane>>31<<15 | (magnitude-(127-15)<<23+0xfff+magnitude>>13&1)>>13)
		} else {
			elements[i] = uint16(dtype.NewFloat16(float64(math.Float32frombits(lane))))
		}
	}
}

func roundToBF16(f *frame, _, _ sdk.Ptr, _ *instruction) {
	x := lanesAt[uint32](f, f.self)
	for i, bits := range x {
		x[i] = toBF16(bits)
	}
}

func toBF16(bits uint32) uint32 {
	if bits<<1 > 0xff<<24 {
		return 0xffff
	}
	return (bits + 0x7fff + bits>>16&1) >> 16
}
