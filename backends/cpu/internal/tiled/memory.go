package tiled

import (
	"slices"
	"unsafe"

	"github.com/tenon/tenon/backends/cpu/internal/lanes"
	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
)

// bypassBytes is the size from which an output goes past the cache: it would not stay
// there, and a store that skips the cache need not first read what it overwrites.
const bypassBytes = 16 << 20

func (p *plan) bypasses(o *operand) bool {
	aligned := p.access(o, p.space) == contiguous
	for axis, stride := range o.strides {
		aligned = aligned && (stride%64 == 0 || slices.Contains(p.lanes, axis))
	}
	return o.external() && aligned && o.count(p.Shape)*o.dtype.Size() >= bypassBytes
}

// stream returns the address of an operand's first lane.
func (e *emitter) stream(o *operand) lanes.Stream {
	stride, _ := e.laneStride(o, e.loop.space)
	return lanes.Stream{Base: o.base, Offset: o.offset, PerBlock: e.width * stride, PerRow: o.strides[e.loop.row]}
}

func (e *emitter) place(o *operand) lanes.Place { return e.At(e.stream(o)) }

// staging returns an operand's copy in scratch, and adds its stage to one of the loop's lists.
func (e *emitter) staging(o *operand, list *[]*stage) *operand {
	key := stageKey{o, e.loop.row}
	s := e.copies[key]
	if s == nil {
		s = e.newStage(o, e.loop.space, e.extent)
		s.copy.offset, s.id = e.ownBytes, len(e.copies)
		e.copies[key], e.ownBytes = s, e.ownBytes+s.bytes
	}
	if !slices.Contains(*list, s) {
		*list = append(*list, s)
	}
	return &s.copy
}

func (e *emitter) read(o *operand) value {
	way := e.access(o, e.loop.space)
	if way == staged {
		o, way = e.staging(o, &e.loop.in), contiguous
	}
	return e.load(e.place(o), o.dtype, way)
}

func (e *emitter) load(p lanes.Place, t dtype.DType, way access) value {
	blocks := func(t dtype.DType, n int) (v value) {
		for i := range n {
			v = append(v, p.Next(i).Block(t))
		}
		return v
	}
	element := t
	if t.Size() >= 4 {
		element = laneType(t)
	}
	var v value
	switch {
	case way == contiguous:
		v = blocks(element, max(t.Size()/4, 1))
	case way == uniform && t == dtype.C128:
		pair := p.Scalar(element).Zip(p.Add(8).Scalar(element), element)[0]
		v = value{pair, pair, pair, pair}
	case way == uniform:
		v = splat(p.Scalar(element))
	case t.Size() >= 4:
		v = unzip(blocks(element, t.Size()/2), element, 0)
	default:
		pair := map[int]dtype.DType{1: dtype.U16, 2: dtype.U32}[t.Size()]
		v = value{p.Block(pair).And(e.Bits(dtype.U32, 1<<(8*t.Size())-1))}
	}
	if t == dtype.Bool {
		return e.cast(v, dtype.U32, t)
	}
	return v
}

// stored returns a value as memory holds it.
func (e *emitter) stored(v value, t dtype.DType) value {
	if t == dtype.Bool {
		return e.cast(v, t, dtype.U32)
	}
	return v
}

func (e *emitter) write(o *operand, v value) {
	if o.external() && e.access(o, e.loop.space) == staged {
		o = e.staging(o, &e.loop.out)
	}
	if v = e.stored(v, o.dtype); o.external() || o.dtype.Size() < 4 {
		e.place(o).Store(o.dtype, v, e.bypasses(o))
	} else {
		e.place(o).Spill(v...)
	}
}

// padded returns x with a filler in the lanes past the row's end.
func (e *emitter) padded(x value, filler lanes.Value) value {
	first, inner := e.loop.lanes[0], e.inner(e.loop.space)
	if e.extent[first]*inner%e.width == 0 && e.Shape[first]*inner%e.width == 0 {
		return x
	}
	result := make(value, len(x))
	for half := range x {
		result[half] = x[half].Pad(filler, half)
	}
	return result
}

// count returns a counter in each lane, or the address of an array's element.
func (e *emitter) count(o *operand, t dtype.DType) value {
	stride, even := e.laneStride(o, e.loop.space)
	first := splat(e.Number(e.stream(o), t))
	switch {
	case !even:
		return first.apply(op.Add, e.laneOffsets(o, t))
	case stride == 0:
		return first
	}
	for half := range first {
		first[half] = first[half].Add(e.Ramp(t, half*e.width/2*stride, stride))
	}
	return first
}

// laneOffsets returns each lane's distance from the first, from a table.
func (e *emitter) laneOffsets(o *operand, t dtype.DType) value {
	offsets := []int64{0}
	for _, axis := range slices.Backward(e.loop.lanes) {
		inner := offsets
		for i := 1; i < e.extent[axis]; i++ {
			for _, offset := range inner {
				offsets = append(offsets, offset+int64(i*o.strides[axis]))
			}
		}
	}
	table := make([]byte, roundUp(len(offsets), e.width)*t.Size())
	for i := range offsets {
		copy(table[i*t.Size():], dtype.Bytes(offsets[i : i+1])[:t.Size()])
	}
	e.tables = append(e.tables, table)
	address := int(uintptr(unsafe.Pointer(&table[0])))
	return e.load(e.At(lanes.Stream{Base: absolute, Offset: address, PerBlock: e.width * t.Size()}), t, contiguous)
}

// locate returns the bytes by which an index moves along a view's extra axis, and the 64-bit mask of where it is in range.
func (e *emitter) locate(v op.View, index op.NodeID) (offset, inRange value) {
	t := e.Nodes[index].DType
	place := e.cast(e.value(index), t, dtype.I64).as(dtype.U64)
	inRange = place.apply(op.Lt, e.constant(dtype.U64, uint64(v.Length(-1))))
	if v.Length(-1) == 1 {
		return e.constant(dtype.U64, 0), inRange
	}
	return place.apply(op.Mul, e.constant(dtype.U64, uint64(v.Stride(-1)*v.DType.Size()))), inRange
}

// runAt returns the run that an index picks for all lanes, or the place at another address if it is out of range.
func (e *emitter) runAt(o *operand, offset, inRange value, otherwise lanes.Value) lanes.Place {
	return inRange[0].Select(offset[0].Add(e.Number(e.stream(o), dtype.U64)), otherwise).Deref()
}

func (e *emitter) gather(input int, index op.NodeID) value {
	o := &e.operands[input]
	offset, inRange := e.locate(e.Inputs[input], index)
	if e.wholeRuns(o, index, e.loop.space) {
		return e.load(e.runAt(o, offset, inRange, e.Zeros()), o.dtype, e.access(o, e.loop.space))
	}
	addresses, inRange := offset.apply(op.Add, e.count(o, dtype.U64)), e.padded(inRange, e.Bits(dtype.U64, 0))
	words := inRange.with(addresses, lanes.Value.Gather)
	switch o.dtype.Size() {
	case 16:
		return zip(words, inRange.with(addresses.apply(op.Add, e.constant(dtype.U64, 8)), lanes.Value.Gather), dtype.U64)
	case 8:
		return words.as(o.dtype)
	case 4:
		return unzip(words, o.dtype, 0)
	}
	bits := e.resize(unzip(words, dtype.U32, 0), dtype.U32, o.dtype)
	if o.dtype == dtype.Bool {
		return e.cast(bits, dtype.U32, dtype.Bool)
	}
	return bits
}

func (e *emitter) scatter(output int, index op.NodeID, v value) {
	o := e.output(output)
	offset, inRange := e.locate(e.Outputs[output], index)
	if v = e.stored(v, o.dtype); e.wholeRuns(o, index, e.loop.space) {
		e.runAt(o, offset, inRange, e.Sink()).Store(o.dtype, v, false)
		return
	}
	addresses, inRange := offset.apply(op.Add, e.count(o, dtype.U64)), e.padded(inRange, e.Bits(dtype.U64, 0))
	parts, t := []value{v}, o.dtype
	switch len(v) {
	case 1:
		parts[0] = zip(v, v, dtype.U64)
	case 4:
		parts, t = []value{unzip(v, dtype.U64, 0), unzip(v, dtype.U64, 1)}, dtype.U64
	}
	for i, part := range parts {
		if i > 0 {
			addresses = addresses.apply(op.Add, e.constant(dtype.U64, 8))
		}
		for half, mask := range inRange {
			mask.Scatter(t, addresses[half], part[half])
		}
	}
}
