// Package dtype defines tenon's element types, and Go types for the floats
// that the language lacks. Programs use these names through package core.
package dtype

import (
	"fmt"
	"iter"
	"strings"
)

// A DType is the type of a tensor's elements. The zero value is no type.
type DType uint8

// The element types. Their numbers cross the process boundary and never change.
const (
	Bool DType = iota + 1
	I8
	I16
	I32
	I64
	U8
	U16
	U32
	U64
	F8E4M3
	F8E5M2
	F16
	BF16
	F32
	F64
	C64
	C128
)

var properties = [256]struct {
	name string
	size int
	wide DType
}{
	Bool:   {"bool", 1, Bool},
	I8:     {"i8", 1, I32},
	I16:    {"i16", 2, I32},
	I32:    {"i32", 4, I32},
	I64:    {"i64", 8, I64},
	U8:     {"u8", 1, I32},
	U16:    {"u16", 2, I32},
	U32:    {"u32", 4, U32},
	U64:    {"u64", 8, U64},
	F8E4M3: {"f8e4m3", 1, F32},
	F8E5M2: {"f8e5m2", 1, F32},
	F16:    {"f16", 2, F32},
	BF16:   {"bf16", 2, F32},
	F32:    {"f32", 4, F32},
	F64:    {"f64", 8, F64},
	C64:    {"c64", 8, C64},
	C128:   {"c128", 16, C128},
}

// Parse returns the dtype with the given name, such as "bf16".
func Parse(name string) (DType, error) {
	for t := range All.Each() {
		if t.String() == name {
			return t, nil
		}
	}
	return 0, fmt.Errorf("unknown dtype %q: want one of %v", name, All)
}

func (t DType) String() string {
	if !t.In(All) {
		return fmt.Sprintf("DType(%d)", uint8(t))
	}
	return properties[t].name
}

// MarshalText returns the dtype's name.
func (t DType) MarshalText() ([]byte, error) { return []byte(t.String()), nil }

// UnmarshalText is the inverse of MarshalText.
func (t *DType) UnmarshalText(text []byte) (err error) {
	*t, err = Parse(string(text))
	return err
}

// Size returns the bytes in one element.
func (t DType) Size() int { return properties[t].size }

// Wide returns the smallest dtype that has arithmetic and holds every value of
// t: F32 for a narrow float, I32 for a narrow integer, and otherwise t.
func (t DType) Wide() DType { return properties[t].wide }

// Real returns the dtype of each part of a complex t, and otherwise t.
func (t DType) Real() DType {
	switch t {
	case C64:
		return F32
	case C128:
		return F64
	default:
		return t
	}
}

// Complex returns the smallest complex dtype whose parts hold the float t.
func (t DType) Complex() DType {
	if t.Real() == F64 {
		return C128
	}
	return C64
}

// In reports whether t is a member of s.
func (t DType) In(s Set) bool { return s>>t&1 != 0 }

// A Set is a set of dtypes. Combine sets with | and &^.
type Set uint32

// The families of dtypes.
const (
	Bools        Set = 1 << Bool
	Signed       Set = 1<<I8 | 1<<I16 | 1<<I32 | 1<<I64
	Unsigned     Set = 1<<U8 | 1<<U16 | 1<<U32 | 1<<U64
	NarrowFloats Set = 1<<F8E4M3 | 1<<F8E5M2 | 1<<F16 | 1<<BF16
	Complexes    Set = 1<<C64 | 1<<C128
	Indices      Set = 1<<I32 | 1<<I64

	Floats   = NarrowFloats | 1<<F32 | 1<<F64
	Integers = Signed | Unsigned
	Reals    = Bools | Integers | Floats
	All      = Reals | Complexes
)

// SetOf returns the set of the given dtypes.
func SetOf(types ...DType) Set {
	var s Set
	for _, t := range types {
		s |= 1 << t
	}
	return s
}

// Each yields the members of s in order.
func (s Set) Each() iter.Seq[DType] {
	return func(yield func(DType) bool) {
		for t := Bool; t <= C128; t++ {
			if t.In(s) && !yield(t) {
				return
			}
		}
	}
}

func (s Set) String() string {
	var names []string
	for t := range s.Each() {
		names = append(names, t.String())
	}
	return strings.Join(names, " ")
}
