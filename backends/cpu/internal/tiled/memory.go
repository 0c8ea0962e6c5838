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
	return e.loaded(v, t)
}

// loaded returns the value of elements as memory holds them, and stored is its inverse.
func (e *emitter) loaded(v value, t dtype.DType) value {
	if t == dtype.Bool {
		return e.cast(v, dtype.U32, t)
	}
	return v
}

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
	return e.offset(splat(e.Number(e.stream(o), t)), o, t)
}

// offset adds to x each lane's distance from where an operand's stream is.
func (e *emitter) offset(x value, o *operand, t dtype.DType) value {
	switch stride, even := e.laneStride(o, e.loop.space); {
	case !even:
		return x.apply(op.Add, e.laneOffsets(o, t))
	case stride == 0:
		return x
	default:
		return x.apply(op.Add, value{e.Ramp(t, 0, stride), e.Ramp(t, e.width/2*stride, stride)})
	}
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
