package reference

import (
	"iter"
	"slices"

	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/sdk"
)

// A tensor is an operand at its address. An absent one has no dtype.
type tensor struct {
	*op.View
	origin sdk.Ptr
}

// kernel returns a kernel that passes a step's operands to run.
func kernel(name string, step op.Step, run func(operands []tensor)) (sdk.Kernel, error) {
	views := op.Views(step)
	return sdk.Kernel{Name: name, Launch: oneThread, Run: func(origins []sdk.Ptr, _ sdk.Ptr) error {
		operands := make([]tensor, len(views))
		for i, view := range views {
			operands[i] = tensor{view, origins[i]}
		}
		run(operands)
		return nil
	}}, nil
}

// line returns the elements along the axis that follows those which index fixes.
func (t tensor) line(index ...int) line {
	size := t.DType.Size()
	return line{t.origin.Add(size * offset(index, t.Strides)), size * t.Strides[len(index)], size}
}

func offset(index, strides []int) int {
	sum := 0
	for axis, i := range index {
		sum += i * strides[axis]
	}
	return sum
}

// indices yields each index of a shape that is not empty, in row-major order and in one reused slice.
func indices(shape []int) iter.Seq[[]int] {
	return func(yield func([]int) bool) {
		index := make([]int, len(shape))
		for range op.Elements(shape) {
			if !yield(index) {
				return
			}
			for axis, length := range slices.Backward(shape) {
				if index[axis]++; index[axis] < length {
					break
				}
				index[axis] = 0
			}
		}
	}
}

// rows yields the index of each row of a shape.
func rows(shape []int) iter.Seq[[]int] { return indices(shape[:len(shape)-1]) }

// A line is evenly spaced elements. Its stride and size are in bytes.
type line struct {
	start        sdk.Ptr
	stride, size int
}

// A value is the bits of an element, with zeros above them. Only a c128 needs the high word.
type value struct{ bits, high uint64 }

func (l line) load(i int) value {
	switch p := l.start.Add(i * l.stride).Host(); l.size {
	case 1:
		return value{bits: uint64(*(*uint8)(p))}
	case 2:
		return value{bits: uint64(*(*uint16)(p))}
	case 4:
		return value{bits: uint64(*(*uint32)(p))}
	case 8:
		return value{bits: *(*uint64)(p)}
	default:
		return *(*value)(p)
	}
}

func (l line) store(i int, v value) {
	switch p := l.start.Add(i * l.stride).Host(); l.size {
	case 1:
		*(*uint8)(p) = uint8(v.bits)
	case 2:
		*(*uint16)(p) = uint16(v.bits)
	case 4:
		*(*uint32)(p) = uint32(v.bits)
	case 8:
		*(*uint64)(p) = v.bits
	default:
		*(*value)(p) = v
	}
}
