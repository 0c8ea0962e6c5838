package tensorfile

import (
	"fmt"
	"io"
	"math"
	"slices"
)

// An Entry is one tensor of a [File].
type Entry struct {
	Name     string
	Encoding Encoding
	// Shape counts elements, outermost axis first.
	Shape []int
	// BigEndian and ColumnMajor are set where the file departs from the usual order.
	BigEndian, ColumnMajor bool

	data *io.SectionReader
}

// NewEntry returns the entry whose bytes begin at offset in file.
// It fails unless they make whole blocks and all lie within the file.
func NewEntry(name string, encoding Encoding, shape []int, file *io.SectionReader, offset int64) (*Entry, error) {
	count, span := int64(1), int64(encoding.Bytes)
	for _, length := range shape {
		// The bound ignores empty axes, so that no stride of the shape overflows either.
		if length < 0 || int64(length) > math.MaxInt64/span {
			return nil, fmt.Errorf("tensor %q has the impossible shape %v", name, shape)
		}
		count *= int64(length)
		span *= int64(max(length, 1))
	}
	if encoding.Elements > 1 && (len(shape) == 0 || shape[len(shape)-1]%encoding.Elements != 0) {
		return nil, fmt.Errorf("tensor %q of shape %v is not made of %s blocks of %d", name, shape, encoding.Name, encoding.Elements)
	}
	size := count / int64(encoding.Elements) * int64(encoding.Bytes)
	if offset < 0 || size > file.Size()-offset {
		return nil, fmt.Errorf("the file is truncated or corrupt: tensor %q needs %d bytes at offset %d, and the file ends at %d",
			name, size, offset, file.Size())
	}
	return &Entry{Name: name, Encoding: encoding, Shape: shape, data: io.NewSectionReader(file, offset, size)}, nil
}

// Size returns the bytes that the tensor takes in the file.
func (e *Entry) Size() int64 { return e.data.Size() }

// Reader returns the tensor's bytes in the file's memory order, as little-endian numbers.
func (e *Entry) Reader() io.Reader {
	return io.NewSectionReader(littleEndian{e}, 0, e.Size())
}

// Head returns the little-endian bytes of the first n elements in row-major
// order, or of all if there are fewer. The entry must have a dtype.
func (e *Entry) Head(n int) ([]byte, error) {
	size := e.Encoding.DType.Size()
	if size == 0 {
		return nil, fmt.Errorf("tensor %q is %s, which has no dtype", e.Name, e.Encoding.Name)
	}
	n = min(max(n, 0), int(e.Size())/size)
	head := make([]byte, n*size)
	for i := range n {
		if _, err := (littleEndian{e}).ReadAt(head[i*size:][:size], int64(e.position(i)*size)); err != nil {
			return nil, fmt.Errorf("tensor %q: %w", e.Name, err)
		}
	}
	return head, nil
}

// position returns where the file keeps the element that is i-th in row-major order.
func (e *Entry) position(i int) int {
	if !e.ColumnMajor {
		return i
	}
	position := 0
	for _, length := range slices.Backward(e.Shape) {
		position = position*length + i%length
		i /= length
	}
	return position
}

// littleEndian reads an entry's bytes, and reverses each number of a big-endian one.
type littleEndian struct{ *Entry }

func (r littleEndian) ReadAt(p []byte, offset int64) (int, error) {
	if !r.BigEndian {
		return r.data.ReadAt(p, offset)
	}
	width := r.Encoding.DType.Real().Size()
	skip := int(offset % int64(width))
	numbers := make([]byte, (skip+len(p)+width-1)/width*width)
	if _, err := r.data.ReadAt(numbers, offset-int64(skip)); err != nil {
		return 0, err
	}
	for number := range slices.Chunk(numbers, width) {
		slices.Reverse(number)
	}
	return copy(p, numbers[skip:]), nil
}
