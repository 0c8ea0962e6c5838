// Package strided copies boxes of elements between any two layouts.
package strided

import (
	"unsafe"

	"github.com/tenon/tenon/backends/cpu/internal/isa"
	"github.com/tenon/tenon/sdk"
)

//go:generate go run -C ../gen ./strided -pkg strided -out ../strided/strips_amd64.s -stubs ../strided/strips_amd64.go

// An Axis is one side of a box, with its strides in bytes.
type Axis struct{ Length, Dst, Src int }

// A Copier copies elements of one size.
type Copier struct {
	Level isa.Level
	Size  int
}

// Copy copies a box of two or more axes. It is fastest if the elements are contiguous
// along one of the last two on each side. It may read 16 bytes past any element.
func (c Copier) Copy(dst, src sdk.Ptr, axes []Axis) {
	if len(axes) > 2 {
		for i := range axes[0].Length {
			c.Copy(dst.Add(i*axes[0].Dst), src.Add(i*axes[0].Src), axes[1:])
		}
		return
	}
	switch method, outer, inner := c.choose(axes[0], axes[1]); method {
	case byRuns:
		copyRuns(dst, src, outer, inner.Length*c.Size)
	case byFilling:
		c.fill(dst, src, outer, inner.Length*c.Size)
	case byStrips:
		c.transpose(dst, src, outer, inner)
	default:
		c.copyElements(dst, src, outer, inner)
	}
}

// Cycles estimates the time that Copy takes for each element, if all are in cache.
func (c Copier) Cycles(axes []Axis) float64 {
	const call = 30
	method, outer, inner := c.choose(axes[len(axes)-2], axes[len(axes)-1])
	bytes := inner.Length * c.Size
	perRun := [...]int{byElements: 2 + inner.Length, byRuns: 4 + min(bytes/8, 12) + bytes/32, byFilling: 4 + bytes/8, byStrips: 4 * (1 + (bytes-1)/stripBytes)}[method]
	return float64(call+outer.Length*perRun) / float64(outer.Length*inner.Length)
}

type method int

const (
	byElements method = iota
	byRuns
	byFilling
	byStrips
)

// choose returns the way to copy a plane, and its axes in the order that the method takes them.
func (c Copier) choose(a, b Axis) (_ method, outer, inner Axis) {
	if b.Length == 1 || b.Dst != c.Size && a.Dst == c.Size && a.Length > 1 {
		a, b = b, a
	}
	bytes := b.Length * c.Size
	switch {
	case b.Dst != c.Size:
	case b.Src == c.Size:
		return byRuns, a, b
	case b.Src == 0 && bytes >= 8 && c.Size <= 8:
		return byFilling, a, b
	case a.Src == c.Size && a.Length > 1 && c.Level >= isa.AVX2 && c.Size <= 8 && (bytes >= stripBytes || a.Dst == bytes):
		return byStrips, a, b
	}
	if a.Length > b.Length && b.Length < 16 {
		a, b = b, a
	}
	return byElements, a, b
}

func at[T any](p sdk.Ptr) *T { return (*T)(p.Host()) }

func (c Copier) copyElements(dst, src sdk.Ptr, outer, inner Axis) {
	switch c.Size {
	case 1:
		copyEach[uint8](dst, src, outer, inner)
	case 2:
		copyEach[uint16](dst, src, outer, inner)
	case 4:
		copyEach[uint32](dst, src, outer, inner)
	case 8:
		copyEach[uint64](dst, src, outer, inner)
	default:
		copyEach[[16]byte](dst, src, outer, inner)
	}
}

func copyEach[T any](dst, src sdk.Ptr, outer, inner Axis) {
	for i := range outer.Length {
		to, from := dst.Add(i*outer.Dst), src.Add(i*outer.Src)
		for range inner.Length {
			*at[T](to) = *at[T](from)
			to, from = to.Add(inner.Dst), from.Add(inner.Src)
		}
	}
}

func copyRuns(dst, src sdk.Ptr, runs Axis, bytes int) {
	switch {
	case bytes > 64:
		for i := range runs.Length {
			copy(unsafe.Slice(at[byte](dst.Add(i*runs.Dst)), bytes), unsafe.Slice(at[byte](src.Add(i*runs.Src)), bytes))
		}
	case bytes > 32:
		copyEnds[[32]byte](dst, src, runs, bytes-32)
	case bytes >= 16:
		copyEnds[[16]byte](dst, src, runs, bytes-16)
	case bytes >= 8:
		copyEnds[uint64](dst, src, runs, bytes-8)
	case bytes >= 4:
		copyEnds[uint32](dst, src, runs, bytes-4)
	case bytes >= 2:
		copyEnds[uint16](dst, src, runs, bytes-2)
	default:
		copyEnds[uint8](dst, src, runs, 0)
	}
}

// copyEnds copies short runs as two pieces that may overlap: one at the start, and one at last.
func copyEnds[T any](dst, src sdk.Ptr, runs Axis, last int) {
	for range runs.Length {
		head, tail := *at[T](src), *at[T](src.Add(last))
		*at[T](dst), *at[T](dst.Add(last)) = head, tail
		dst, src = dst.Add(runs.Dst), src.Add(runs.Src)
	}
}

// fill repeats one element through each run, a word at a time.
func (c Copier) fill(dst, src sdk.Ptr, runs Axis, bytes int) {
	mask := ^uint64(0) >> (64 - 8*c.Size)
	repeats := ^uint64(0) / mask
	for range runs.Length {
		word := (*at[uint64](src) & mask) * repeats
		for offset := 0; offset < bytes-8; offset += 8 {
			*at[uint64](dst.Add(offset)) = word
		}
		*at[uint64](dst.Add(bytes - 8)) = word
		dst, src = dst.Add(runs.Dst), src.Add(runs.Src)
	}
}

// stripBytes is the width of the strip of the destination that one call of the assembly writes.
const stripBytes = 32

// transpose copies a plane whose source is contiguous along rows, and whose destination is along columns.
func (c Copier) transpose(dst, src sdk.Ptr, rows, columns Axis) {
	var offsets [stripBytes]int
	width := stripBytes / c.Size
	for i := range width {
		offsets[i] = min(i, columns.Length-1) * columns.Src
	}
	if columns.Length >= width {
		for j := 0; j < columns.Length; j += width {
			j := min(j, columns.Length-width)
			strip(c.Size, dst.Add(j*c.Size), rows.Dst, src.Add(j*columns.Src), &offsets, rows.Length, width*columns.Src)
		}
		return
	}
	// The strip is wider than a row, and the rows are dense. So each overwrites
	// what the last one spilled, and only the final few must be copied with care.
	safe := max(rows.Length-(width-1)/columns.Length, 0)
	if safe > 0 {
		strip(c.Size, dst, rows.Dst, src, &offsets, safe, 0)
	}
	rows.Length -= safe
	c.copyElements(dst.Add(safe*rows.Dst), src.Add(safe*rows.Src), rows, columns)
}
