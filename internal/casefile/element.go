package casefile

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/tenon/tenon/core/dtype"
)

// Element returns the bytes of the element at a place in Data.
func (a *Array) Element(place int) []byte {
	size := a.DType.Size()
	return a.Data[place*size : (place+1)*size]
}

// Parts returns Data as a flat array of real numbers, in which a complex element is two.
func (a *Array) Parts() *Array {
	part := a.DType.Real()
	return &Array{DType: part, Shape: []int{len(a.Data) / part.Size()}, Data: a.Data}
}

// Bits returns the bits of a real element. Those of a signed integer are sign-extended.
func (a *Array) Bits(place int) uint64 {
	var word [8]byte
	spare := 64 - 8*copy(word[:], a.Element(place))
	bits := binary.LittleEndian.Uint64(word[:])
	if a.DType.In(dtype.Signed) {
		return uint64(int64(bits<<spare) >> spare)
	}
	return bits
}

// SetBits stores the low bits in a real element.
func (a *Array) SetBits(place int, bits uint64) {
	var word [8]byte
	binary.LittleEndian.PutUint64(word[:], bits)
	copy(a.Element(place), word[:])
}

// Float returns the value of a real element.
func (a *Array) Float(place int) float64 {
	bits := a.Bits(place)
	switch a.DType {
	case dtype.F8E4M3:
		return float64(dtype.Float8E4M3(bits).Float32())
	case dtype.F8E5M2:
		return float64(dtype.Float8E5M2(bits).Float32())
	case dtype.F16:
		return float64(dtype.Float16(bits).Float32())
	case dtype.BF16:
		return float64(dtype.BFloat16(bits).Float32())
	case dtype.F32:
		return float64(math.Float32frombits(uint32(bits)))
	case dtype.F64:
		return math.Float64frombits(bits)
	case dtype.U64:
		return float64(bits)
	default:
		return float64(int64(bits))
	}
}

// Floats returns the values of a real array's view, in row-major order.
func (a *Array) Floats() []float64 {
	values := make([]float64, a.View().Elements())
	for ordinal, place := range a.Places() {
		values[ordinal] = a.Float(place)
	}
	return values
}

// SetFloat stores x in a real element: the nearest float, or an integer part that fits.
func (a *Array) SetFloat(place int, x float64) {
	var bits uint64
	switch a.DType {
	case dtype.F8E4M3:
		bits = uint64(dtype.NewFloat8E4M3(x))
	case dtype.F8E5M2:
		bits = uint64(dtype.NewFloat8E5M2(x))
		if math.IsInf(x, 0) {
			// Rounding saturates, so an infinity is the number after the largest.
			bits++
		}
	case dtype.F16:
		bits = uint64(dtype.NewFloat16(x))
	case dtype.BF16:
		bits = uint64(dtype.NewBFloat16(x))
	case dtype.F32:
		bits = uint64(math.Float32bits(float32(x)))
	case dtype.F64:
		bits = math.Float64bits(x)
	default:
		bits = uint64(int64(x))
	}
	a.SetBits(place, bits)
}

// Complex returns the value of any element.
func (a *Array) Complex(place int) complex128 {
	if !a.DType.In(dtype.Complexes) {
		return complex(a.Float(place), 0)
	}
	parts := Array{DType: a.DType.Real(), Data: a.Data}
	return complex(parts.Float(2*place), parts.Float(2*place+1))
}

// Format returns an element as a case file spells it.
func (a *Array) Format(place int) string {
	switch t := a.DType; {
	case t == dtype.Bool:
		return strconv.FormatBool(a.Bits(place) != 0)
	case t.In(dtype.Signed):
		return strconv.FormatInt(int64(a.Bits(place)), 10)
	case t.In(dtype.Unsigned):
		return strconv.FormatUint(a.Bits(place), 10)
	case t.In(dtype.Complexes):
		return "[" + a.Parts().Format(2*place) + "," + a.Parts().Format(2*place+1) + "]"
	default:
		return formatFloat(a.Float(place))
	}
}

func formatFloat(x float64) string {
	switch {
	case math.IsNaN(x):
		return `"nan"`
	case math.IsInf(x, 1):
		return `"inf"`
	case math.IsInf(x, -1):
		return `"-inf"`
	case x == 0 && math.Signbit(x):
		return "-0.0"
	default:
		return strconv.FormatFloat(x, 'g', -1, 64)
	}
}

// parse is the inverse of Format.
func (a *Array) parse(place int, text json.RawMessage) error {
	switch t := a.DType; {
	case t == dtype.Bool:
		truth, err := strconv.ParseBool(string(text))
		if truth {
			a.SetBits(place, 1)
		}
		return err
	case t.In(dtype.Signed):
		n, err := strconv.ParseInt(string(text), 10, 8*t.Size())
		a.SetBits(place, uint64(n))
		return err
	case t.In(dtype.Unsigned):
		n, err := strconv.ParseUint(string(text), 10, 8*t.Size())
		a.SetBits(place, n)
		return err
	case t.In(dtype.Complexes):
		var pair []json.RawMessage
		if err := json.Unmarshal(text, &pair); err != nil || len(pair) != 2 {
			return fmt.Errorf("%s is not a pair [re, im]", text)
		}
		if err := a.Parts().parse(2*place, pair[0]); err != nil {
			return err
		}
		return a.Parts().parse(2*place+1, pair[1])
	default:
		x, err := strconv.ParseFloat(strings.Trim(string(text), `"`), 64)
		a.SetFloat(place, x)
		return err
	}
}
