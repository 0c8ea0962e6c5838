package core

import (
	"encoding/binary"
	"math"
	"reflect"
	"sync"
	"unsafe"
)

// A key holds all that a plan depends on. Addresses are left out, so a plan serves any tensors of the same layouts.
type key struct{ bytes []byte }

var keys = sync.Pool{New: func() any { return new(key) }}

func newKey() *key { return keys.Get().(*key) }

func (k *key) free() {
	k.bytes = k.bytes[:0]
	keys.Put(k)
}

func (k *key) String() string { return string(k.bytes) }

// lookup returns the key without copying it. The string is good only until the key changes.
func (k *key) lookup() string { return unsafe.String(unsafe.SliceData(k.bytes), len(k.bytes)) }

func (k *key) add(numbers ...int) {
	bytes := k.bytes
	for _, n := range numbers {
		bytes = binary.AppendVarint(bytes, int64(n))
	}
	k.bytes = bytes
}

func (k *key) addLayouts(tensors []*Tensor) {
	k.add(len(tensors))
	for _, t := range tensors {
		if t == nil {
			k.add(0)
			continue
		}
		k.add(int(t.view.DType), t.view.Rank())
		k.add(t.view.Shape...)
		k.add(t.view.Strides...)
	}
}

func (k *key) addCall(c Bound, dstCount int, operands []*Tensor, shared sharing) {
	k.bytes = c.attrs.appendKey(append(append(k.bytes, c.operator.name...), 0))
	k.add(dstCount)
	k.addLayouts(operands)
	for i := range shared {
		first, _, toOwn := shared.origin(operands, i)
		k.add(first, toOwn)
	}
}

// appendValue appends an encoding of an attribute that no other value of its type has.
func appendValue(key []byte, v reflect.Value) []byte {
	switch kind := v.Kind(); {
	case kind == reflect.Struct:
		for i := range v.NumField() { //nolint:modernize // Fields would also describe each field, on every call.
			key = appendValue(key, v.Field(i))
		}
		return key
	case kind == reflect.Slice || kind == reflect.Pointer:
		if v.IsNil() {
			return append(key, 0)
		} else if kind == reflect.Pointer {
			return appendValue(append(key, 1), v.Elem())
		}
		key = binary.AppendUvarint(key, uint64(v.Len())+1)
		for i := range v.Len() {
			key = appendValue(key, v.Index(i))
		}
		return key
	case kind == reflect.String:
		return append(binary.AppendUvarint(key, uint64(v.Len())), v.String()...)
	case kind == reflect.Bool && v.Bool():
		return append(key, 1)
	case kind == reflect.Bool:
		return append(key, 0)
	case v.CanInt():
		return binary.AppendVarint(key, v.Int())
	case v.CanUint():
		return binary.AppendUvarint(key, v.Uint())
	default:
		return binary.LittleEndian.AppendUint64(key, math.Float64bits(v.Float()))
	}
}
