package op

import (
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"

	"github.com/tenon/tenon/core/dtype"
)

// Number is the set of Go types that a [Scalar] is made from.
type Number interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | uint8 | uint16 | ~uint32 | ~uint64 | ~float32 | ~float64
}

// A Scalar is a real attribute, held exactly: any float64, int64 or uint64. The zero value is 0.
// In JSON it is a number, a boolean, "nan", "inf" or "-inf".
type Scalar struct {
	kind scalarKind
	bits uint64
}

type scalarKind uint8

const (
	floatScalar scalarKind = iota
	negativeScalar
	naturalScalar
)

// ScalarOf returns value as a Scalar.
func ScalarOf[T Number](value T) Scalar {
	switch one := T(1); {
	case one/2 != 0:
		return Scalar{floatScalar, math.Float64bits(float64(value))}
	case value < 0:
		return Scalar{negativeScalar, uint64(int64(value))}
	default:
		return Scalar{naturalScalar, uint64(value)}
	}
}

// Limits returns the lowest and highest values of an integer dtype.
func Limits(t dtype.DType) (low, high Scalar) {
	unused := 64 - 8*t.Size()
	if t.In(dtype.Signed) {
		return ScalarOf(int64(math.MinInt64) >> unused), ScalarOf(int64(math.MaxInt64) >> unused)
	}
	return ScalarOf(0), ScalarOf(uint64(math.MaxUint64) >> unused)
}

// Float returns the nearest float64.
func (s Scalar) Float() float64 {
	switch s.kind {
	case negativeScalar:
		return float64(int64(s.bits))
	case naturalScalar:
		return float64(s.bits)
	default:
		return math.Float64frombits(s.bits)
	}
}

// exact is not defined for NaN.
func (s Scalar) exact() *big.Float {
	switch s.kind {
	case negativeScalar:
		return new(big.Float).SetInt64(int64(s.bits))
	case naturalScalar:
		return new(big.Float).SetUint64(s.bits)
	default:
		return big.NewFloat(s.Float())
	}
}

// Minus returns s - other, rounded once.
func (s Scalar) Minus(other Scalar) float64 {
	if !s.IsInteger() || !other.IsInteger() {
		return s.Float() - other.Float()
	}
	difference, _ := new(big.Float).Sub(s.exact(), other.exact()).Float64()
	return difference
}

// IsInteger reports whether s is a whole number.
func (s Scalar) IsInteger() bool { return !math.IsNaN(s.Float()) && s.exact().IsInt() }

// Fits reports whether the integer dtype t holds s exactly.
func (s Scalar) Fits(t dtype.DType) bool {
	return s.IsInteger() && s.Saturate(t).exact().Cmp(s.exact()) == 0
}

// Saturate returns the value in the range of the integer dtype t that is nearest to s. NaN gives 0.
func (s Scalar) Saturate(t dtype.DType) Scalar {
	switch low, high := Limits(t); {
	case math.IsNaN(s.Float()):
		return Scalar{}
	case s.exact().Cmp(low.exact()) < 0:
		return low
	case s.exact().Cmp(high.exact()) > 0:
		return high
	default:
		return s
	}
}

// Bits returns s as an element of the real dtype t. Whole numbers wrap, and others convert as in a cast.
func (s Scalar) Bits(t dtype.DType) uint64 {
	switch f := s.Float(); t {
	case dtype.Bool:
		if f != 0 {
			return 1
		}
		return 0
	case dtype.F8E4M3:
		return uint64(dtype.NewFloat8E4M3(f))
	case dtype.F8E5M2:
		return uint64(dtype.NewFloat8E5M2(f))
	case dtype.F16:
		return uint64(dtype.NewFloat16(f))
	case dtype.BF16:
		return uint64(dtype.NewBFloat16(f))
	case dtype.F32:
		return uint64(math.Float32bits(float32(f)))
	case dtype.F64:
		return math.Float64bits(f)
	}
	if !s.IsInteger() {
		s = s.Saturate(t)
	}
	whole, _ := s.exact().Int(nil)
	return whole.And(whole, new(big.Int).SetUint64(math.MaxUint64>>(64-8*t.Size()))).Uint64()
}

func (s Scalar) String() string {
	switch s.kind {
	case negativeScalar:
		return strconv.FormatInt(int64(s.bits), 10)
	case naturalScalar:
		return strconv.FormatUint(s.bits, 10)
	default:
		return strings.ToLower(strings.TrimPrefix(strconv.FormatFloat(s.Float(), 'g', -1, 64), "+"))
	}
}

// MarshalJSON implements [encoding/json.Marshaler].
func (s Scalar) MarshalJSON() ([]byte, error) {
	if f := s.Float(); math.IsNaN(f) || math.IsInf(f, 0) {
		return strconv.AppendQuote(nil, s.String()), nil
	}
	return []byte(s.String()), nil
}

// UnmarshalJSON implements [encoding/json.Unmarshaler].
func (s *Scalar) UnmarshalJSON(data []byte) error {
	text := strings.NewReplacer(`"`, "", "true", "1", "false", "0").Replace(string(data))
	if n, err := strconv.ParseUint(text, 10, 64); err == nil {
		*s = ScalarOf(n)
	} else if n, err := strconv.ParseInt(text, 10, 64); err == nil && n < 0 {
		*s = ScalarOf(n)
	} else if f, err := strconv.ParseFloat(text, 64); err == nil {
		*s = ScalarOf(f)
	} else {
		return fmt.Errorf("%s is not a number", data)
	}
	return nil
}
