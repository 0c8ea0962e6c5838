// Package micro holds the innermost loops of products, attention, selection and signals:
// generated assembly for each instruction set, and a twin of each in Go.
//
// Kernels take addresses in device memory. They may read up to a panel past the
// end of a row, which the device's allocations allow, and no count may be zero.
// Unless a kernel says otherwise, it writes only what it is asked to.
package micro

import (
	"unsafe"

	"github.com/tenon/tenon/sdk"
)

//go:generate -command avo go run -C ../gen ./micro -pkg micro
//go:generate avo -family multiply -out ../micro/multiply_amd64.s -stubs ../micro/multiply_amd64.go
//go:generate avo -family pairs -out ../micro/pairs_amd64.s -stubs ../micro/pairs_amd64.go
//go:generate avo -family dot -out ../micro/dot_amd64.s -stubs ../micro/dot_amd64.go
//go:generate avo -family convert -out ../micro/convert_amd64.s -stubs ../micro/convert_amd64.go
//go:generate avo -family blocks -out ../micro/blocks_amd64.s -stubs ../micro/blocks_amd64.go
//go:generate avo -family complex -out ../micro/complex_amd64.s -stubs ../micro/complex_amd64.go
//go:generate avo -family floats -out ../micro/floats_amd64.s -stubs ../micro/floats_amd64.go

// Ptr is an address in device memory.
type Ptr = sdk.Ptr

// Slice returns the n elements at p.
func Slice[T any](p Ptr, n int) []T { return unsafe.Slice((*T)(p.Host()), n) }

// Address is the inverse of [Slice].
func Address[T any](s []T) Ptr { return Ptr(unsafe.Pointer(unsafe.SliceData(s))) }

// Element returns the element at p.
func Element[T any](p Ptr) *T { return (*T)(p.Host()) }

// A Matrix has its element (i, j) at At + i*Row + j*Col. Strides are in bytes.
type Matrix struct {
	At       Ptr
	Row, Col int
}

// From returns the part of m that starts at element (i, j).
func (m Matrix) From(i, j int) Matrix {
	m.At = m.At.Add(i*m.Row + j*m.Col)
	return m
}

// T returns the transpose of m.
func (m Matrix) T() Matrix { return Matrix{m.At, m.Col, m.Row} }

// Panels is a matrix cut into panels of [Kernels.Panel] columns. Within a panel,
// each row is contiguous and Row bytes from the last. Panels are Next bytes apart.
type Panels struct {
	At        Ptr
	Row, Next int
	// Ahead is the bytes from what a product reads to what it prefetches, or zero.
	Ahead int
}

// A Stream is memory for a kernel to prefetch as it works: rows that are Row bytes
// apart, along which it moves by Step bytes at a time. It need not be valid memory.
type Stream struct {
	At        Ptr
	Row, Step int
}

// StreamStep is the depth that [Kernels.Multiply] covers for each step of its stream.
const StreamStep = 16

// CacheLine is the bytes in a line of cache.
const CacheLine = 64

// RoundUp returns the least multiple of unit that is not below n.
func RoundUp(n, unit int) int { return Count(n, unit) * unit }

// Count returns how many pieces of the given size cover n.
func Count(n, size int) int { return (n + size - 1) / size }

// An Arena lays out a worker's scratch memory.
type Arena struct{ Bytes int }

// Matrix reserves a row-major matrix, and returns it with its offset for an address.
// It has room for what [Kernels.Load] writes past the edges. Its rows are an odd
// number of cache lines apart, so that a column spreads over all of a cache's sets.
func (a *Arena) Matrix(k *Kernels, rows, cols int) Matrix {
	stride := RoundUp(RoundUp(cols, k.Panel)*k.Size, CacheLine) | CacheLine
	if rows > 1 {
		rows = RoundUp(rows, Overshoot)
	}
	return Matrix{a.Reserve(rows * stride), stride, k.Size}
}

// Panels reserves a matrix of which each panel is contiguous, and returns it with its offset for an address.
func (a *Arena) Panels(k *Kernels, rows, cols int) Panels {
	row := k.Panel * k.Size
	next := RoundUp(rows, Overshoot)*row + CacheLine
	return Panels{a.Reserve(Count(cols, k.Panel) * next), row, next, 0}
}

// Reserve returns the offset of some bytes that start a cache line.
func (a *Arena) Reserve(bytes int) Ptr {
	offset := a.Bytes
	a.Bytes += RoundUp(bytes, CacheLine)
	return Ptr(offset)
}

// In returns a matrix of an [Arena] at its place in memory.
func (m Matrix) In(scratch Ptr) Matrix {
	m.At += scratch
	return m
}

// In returns panels of an [Arena] at their place in memory.
func (p Panels) In(scratch Ptr) Panels {
	p.At += scratch
	return p
}
