// Package order sorts rows on the CPU, selects their first few elements, and samples from them.
package order

import (
	"math"

	"github.com/tenon/tenon/backends/cpu/internal/micro"
	"github.com/tenon/tenon/core/dtype"
)

// A ranking turns elements into unsigned keys of their own width, which are smaller the earlier they sort.
type ranking struct {
	size       int
	sign, flip uint64
	// largest is the bits of the largest magnitude that is not NaN, or zero for an integer.
	largest uint64
}

var largestMagnitudes = map[dtype.DType]uint64{
	dtype.F8E4M3: 0x7e, dtype.F8E5M2: 0x7c, dtype.F16: 0x7c00, dtype.BF16: 0x7f80, dtype.F32: 0x7f8 << 20, dtype.F64: 0x7ff << 52,
}

func newRanking(t dtype.DType, descending bool) ranking {
	bits := 8 * t.Size()
	r := ranking{size: t.Size(), sign: 1 << (bits - 1), largest: largestMagnitudes[t]}
	if descending {
		r.flip = math.MaxUint64 >> (64 - bits)
	}
	if t.In(dtype.Signed) {
		r.flip ^= r.sign
	}
	return r
}

func (r *ranking) load(p micro.Ptr) uint64 {
	switch r.size {
	case 4:
		return uint64(*micro.Element[uint32](p))
	case 2:
		return uint64(*micro.Element[uint16](p))
	case 8:
		return *micro.Element[uint64](p)
	default:
		return uint64(*micro.Element[uint8](p))
	}
}

// key counts a float's magnitude up or down from the middle, so the zeros are equal.
func (r *ranking) key(bits uint64) uint64 {
	if r.largest != 0 {
		magnitude := bits &^ r.sign
		key := r.sign + magnitude
		if bits >= r.sign {
			key = r.sign - magnitude
		}
		if bits = key; magnitude > r.largest {
			bits = 2*r.sign - 1
		}
	}
	return bits ^ r.flip
}
