package tiled

import (
	"slices"

	"github.com/tenon/tenon/backends/cpu/internal/isa"
	"github.com/tenon/tenon/backends/cpu/internal/lanes"
)

// lookahead is the bytes that cover the latency of memory, where a worker reads straight on.
const lookahead = 3 << 10

// prefetch has a body fetch its share of what the worker will need next, so that memory
// stays busy through the passes and copies that find their own operands in cache.
func (e *emitter) prefetch() {
	next, share, shares := e.nextAxis(e.passCount == 1), e.pass, e.passCount
	if next == none && e.pass == 0 {
		// There is only one tile, which the first pass must fetch by itself.
		next, shares = e.nextAxis(true), 1
	}
	if next == none || e.level < isa.AVX2 {
		return
	}
	rows, turns := e.extent[e.row], ceilDiv(e.extent[e.lanes[0]]*e.inner(e.space), e.width)
	for i := range e.operands {
		o := &e.operands[i]
		size, way := o.dtype.Size(), e.access(o, e.space)
		if !o.plain() || o.strides[next] == 0 || o.count(e.Shape)*size <= residentBytes || o.written && e.bypasses(o) {
			continue
		}
		ahead, span := lanes.Stream{Base: o.base, Offset: e.extent[next] * o.strides[next]}, size
		for axis, stride := range o.strides {
			ahead.Offset += min(stride, 0) * (e.extent[axis] - 1)
			span += abs(stride) * (e.extent[axis] - 1)
		}
		switch {
		case span <= 2*size*o.count(e.extent):
			ahead.PerBlock = ceilDiv(span, rows*turns*shares)
			ahead.PerRow = ahead.PerBlock * turns
			ahead.Offset += share * ahead.PerRow * rows
			if shares == 1 && way != staged && ahead.Offset == span {
				ahead.Offset = min(span, lookahead)
			}
		case way == contiguous:
			ahead.PerBlock, ahead.PerRow = ceilDiv(e.width*size, shares), o.strides[e.row]
			ahead.Offset = e.extent[next]*o.strides[next] + share*ahead.PerBlock*turns
			if next == e.row {
				ahead.Offset = o.strides[next] * ceilDiv(lookahead, turns*e.width*size)
			}
		}
		if ahead.PerBlock >= 16 {
			e.At(ahead).Prefetch(ahead.PerBlock)
		}
	}
}

// nextAxis returns the axis along which a worker moves to memory that it has not seen.
func (c *compiler) nextAxis(evenReduced bool) int {
	for axis, length := range slices.Backward(c.Shape) {
		if c.extent[axis] < length && (axis != c.reduced || evenReduced) {
			return axis
		}
	}
	return none
}
