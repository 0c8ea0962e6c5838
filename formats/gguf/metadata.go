package gguf

import (
	"errors"
	"fmt"
	"math"
	"reflect"
)

// Metadata is a file's settings by key. A value is a bool, a string, a number
// of the width that the file gives, or a slice of one of those; an array of
// arrays is a []any. [Metadata.Decode] reads them without type assertions.
type Metadata map[string]any

// Decode fills each field that has a `gguf:"key"` tag in the struct that v
// points to. A field whose key is absent keeps its value, which is thus its
// default. Integers convert to any width that holds them, and so do floats.
func (m Metadata) Decode(v any) error {
	target := reflect.Indirect(reflect.ValueOf(v))
	if target.Kind() != reflect.Struct || !target.CanSet() {
		return fmt.Errorf("cannot decode metadata into a %T: want a pointer to a struct", v)
	}
	for field, value := range target.Fields() {
		key, tagged := field.Tag.Lookup("gguf")
		if stored := m[key]; tagged && stored != nil && !assign(value, reflect.ValueOf(stored)) {
			return fmt.Errorf("%s holds a %T, which does not fit a %v", key, stored, field.Type)
		}
	}
	return nil
}

func assign(to, from reflect.Value) bool {
	if from.CanUint() && from.Uint() <= math.MaxInt64 && to.CanInt() {
		from = reflect.ValueOf(int64(from.Uint()))
	}
	if from.CanInt() && from.Int() >= 0 && to.CanUint() {
		from = reflect.ValueOf(uint64(from.Int()))
	}
	fits := from.Type().AssignableTo(to.Type()) ||
		from.CanInt() && to.CanInt() && !to.OverflowInt(from.Int()) ||
		from.CanUint() && to.CanUint() && !to.OverflowUint(from.Uint()) ||
		from.CanFloat() && to.CanFloat() && !to.OverflowFloat(from.Float())
	if !fits || !to.CanSet() {
		return false
	}
	to.Set(from.Convert(to.Type()))
	return true
}

func (d *decoder) metadata(keys uint64) Metadata {
	m := Metadata{}
	for left := keys; left > 0 && d.fits(left); left-- {
		key := d.string()
		if m[key] != nil {
			d.fail(fmt.Errorf("the key %q appears twice", key))
		}
		m[key] = d.value(scalar[uint32](d), 0)
	}
	return m
}

// A valueType reads values of one of GGUF's types.
type valueType struct {
	one  func(*decoder) any
	many func(d *decoder, n uint64) any
}

func typeOf[T any](read func(*decoder) T) valueType {
	return valueType{
		one:  func(d *decoder) any { return read(d) },
		many: func(d *decoder, n uint64) any { return list(d, n, read) },
	}
}

const (
	arrayCode  = 9
	maxNesting = 8
)

var valueTypes = map[uint32]valueType{
	0: typeOf(scalar[uint8]), 1: typeOf(scalar[int8]),
	2: typeOf(scalar[uint16]), 3: typeOf(scalar[int16]),
	4: typeOf(scalar[uint32]), 5: typeOf(scalar[int32]),
	10: typeOf(scalar[uint64]), 11: typeOf(scalar[int64]),
	6: typeOf(scalar[float32]), 12: typeOf(scalar[float64]),
	7: typeOf(scalar[bool]), 8: typeOf((*decoder).string),
}

func (d *decoder) value(code uint32, depth int) any {
	if code != arrayCode {
		return d.valueType(code, depth).one(d)
	}
	code, n := scalar[uint32](d), scalar[uint64](d)
	return d.valueType(code, depth+1).many(d, n)
}

func (d *decoder) valueType(code uint32, depth int) valueType {
	t, ok := valueTypes[code]
	switch {
	case ok:
		return t
	case code != arrayCode:
		d.fail(fmt.Errorf("a metadata value has the unknown type %d", code))
	case depth > maxNesting:
		d.fail(errors.New("metadata arrays nest too deeply"))
	default:
		return typeOf(func(d *decoder) any { return d.value(arrayCode, depth) })
	}
	return valueTypes[0]
}
