package tiled

import (
	"math"

	"github.com/tenon/tenon/backends/cpu/internal/lanes"
	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
)

// locate returns the bytes, as integers of type t, by which an index moves along a view's extra axis, and where it is in range.
func (e *emitter) locate(v op.View, index op.NodeID, t dtype.DType) (offset, inRange value) {
	place, from := e.value(index), e.Nodes[index].DType
	length := uint64(v.Length(-1))
	if from == dtype.I32 {
		length = min(length, math.MaxInt32+1)
	}
	// Without its sign, a negative index is too large.
	unsigned := place.each(lanes.Value.Unsigned)
	inRange = e.narrowMask(unsigned.apply(op.Lt, e.constant(unsigned[0].DType, length)))
	if v.Length(-1) == 1 {
		return e.constant(t, 0), inRange
	}
	return e.cast(place, from, t).apply(op.Mul, e.constant(t, uint64(v.Stride(-1)*v.DType.Size()))), inRange
}

// runAt returns the run that an index picks for all lanes, or the place at another address if it is out of range.
func (e *emitter) runAt(o *operand, v op.View, index op.NodeID, otherwise lanes.Value) lanes.Place {
	offset, inRange := e.locate(v, index, dtype.I64)
	return e.maskFor(inRange, 2)[0].Select(offset[0].Add(e.Number(e.stream(o), dtype.I64)), otherwise).Deref()
}

func (e *emitter) gather(input int, index op.NodeID) value {
	o, v := &e.operands[input], e.Inputs[input]
	if e.wholeRuns(o, index, e.loop.space) {
		return e.load(e.runAt(o, v, index, e.Zeros()), o.dtype, e.access(o, e.loop.space))
	}
	t := dtype.I64
	if start, end := v.Reach(); end-start <= math.MaxInt32 && o.dtype.Size() <= 4 {
		t = dtype.I32
	}
	offsets, inRange := e.locate(v, index, t)
	// A lane that is out of range reads the first lane's first element, and drops it.
	mask := e.maskFor(e.padded(inRange, e.Bits(dtype.U32, 0)), len(offsets))
	offsets = e.offset(offsets, o, t).apply(op.And, mask)
	words := offsets.each(e.place(o).Gather).apply(op.And, mask)
	switch size := o.dtype.Size(); {
	case size == 16:
		return zip(words, offsets.each(e.place(o).Add(8).Gather).apply(op.And, mask), dtype.U64)
	case size == t.Size():
		return words.as(o.dtype)
	case t == dtype.I64:
		words = unzip(words, dtype.U32, 0)
	}
	return e.loaded(e.resize(words, dtype.U32, o.dtype), o.dtype)
}

func (e *emitter) scatter(output int, index, stored op.NodeID) {
	o, view := e.output(output), e.Outputs[output]
	v := e.stored(e.value(stored), o.dtype)
	if e.wholeRuns(o, index, e.loop.space) {
		e.runAt(o, view, index, e.Sink()).Store(o.dtype, v, false)
		return
	}
	offsets, inRange := e.locate(view, index, dtype.I64)
	stride, even := e.laneStride(o, e.loop.space)
	// Lanes that are all alike may all store, but what a reduction leaves past the row's end is not like the rest.
	alike := e.reduced == none && even && stride == 0 && !e.acrossLanes(index, e.loop.space) && !e.acrossLanes(stored, e.loop.space)
	if !alike || e.laneCount(e.loop.space) == 1 {
		inRange = e.padded(inRange, e.Bits(dtype.U32, 0))
	}
	addresses, parts, t := offsets.apply(op.Add, e.count(o, dtype.I64)), []value{v}, o.dtype
	switch len(v) {
	case 1:
		parts[0] = zip(v, v, dtype.U64)
	case 4:
		parts, t = []value{unzip(v, dtype.U64, 0), unzip(v, dtype.U64, 1)}, dtype.U64
	}
	for i, part := range parts {
		if i > 0 {
			addresses = addresses.apply(op.Add, e.constant(dtype.I64, 8))
		}
		for half, mask := range e.maskFor(inRange, 2) {
			mask.Scatter(t, addresses[half], part[half])
		}
	}
}
