package dtype

import "unsafe"

// Element is the set of Go types that hold a tensor's elements.
type Element interface {
	bool | int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64 |
		Float8E4M3 | Float8E5M2 | Float16 | BFloat16 | float32 | float64 | complex64 | complex128
}

// For returns the dtype whose elements are of type T.
func For[T Element]() DType {
	switch any((*T)(nil)).(type) {
	case *bool:
		return Bool
	case *int8:
		return I8
	case *int16:
		return I16
	case *int32:
		return I32
	case *int64:
		return I64
	case *uint8:
		return U8
	case *uint16:
		return U16
	case *uint32:
		return U32
	case *uint64:
		return U64
	case *Float8E4M3:
		return F8E4M3
	case *Float8E5M2:
		return F8E5M2
	case *Float16:
		return F16
	case *BFloat16:
		return BF16
	case *float32:
		return F32
	case *float64:
		return F64
	case *complex64:
		return C64
	default:
		return C128
	}
}

// Bytes returns the memory of data, without copying it.
func Bytes[T Element](data []T) []byte {
	var element T
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(data))), len(data)*int(unsafe.Sizeof(element)))
}
