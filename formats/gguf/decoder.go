package gguf

import (
	"encoding/binary"
	"fmt"
	"io"
)

// A decoder reads a header. After its first error it reads only zeros, so
// callers check once, at the end.
type decoder struct {
	r             io.Reader
	offset, limit int64
	err           error
}

func (d *decoder) fail(err error) {
	if d.err == nil {
		d.err = err
	}
}

// fits reports whether n more bytes can belong to the header.
func (d *decoder) fits(n uint64) bool {
	if left := d.limit - d.offset; n > uint64(left) {
		d.fail(fmt.Errorf("the header is truncated or corrupt: it needs %d bytes at offset %d, and has at most %d", n, d.offset, left))
	}
	return d.err == nil
}

func (d *decoder) bytes(n uint64) []byte {
	if !d.fits(n) {
		return nil
	}
	data := make([]byte, n)
	_, d.err = io.ReadFull(d.r, data)
	d.offset += int64(n)
	return data
}

func (d *decoder) string() string { return string(d.bytes(scalar[uint64](d))) }

func scalar[T bool | int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64 | float32 | float64](d *decoder) (x T) {
	if _, err := binary.Decode(d.bytes(uint64(binary.Size(x))), binary.LittleEndian, &x); err != nil {
		d.fail(err)
	}
	return x
}

// list reads n items. It grows as they arrive, so a corrupt n reserves nothing.
func list[T any](d *decoder, n uint64, item func(*decoder) T) []T {
	var items []T
	for left := n; left > 0 && d.fits(left); left-- {
		items = append(items, item(d))
	}
	return items
}
