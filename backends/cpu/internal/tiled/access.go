package tiled

import (
	"slices"

	"github.com/tenon/tenon/backends/cpu/internal/isa"
	"github.com/tenon/tenon/backends/cpu/internal/lanes"
	"github.com/tenon/tenon/backends/cpu/internal/strided"
	"github.com/tenon/tenon/core/op"
)

// An access is the way in which a program reaches an operand.
type access int

const (
	contiguous access = iota
	uniform           // one element serves all lanes
	alternate         // every other element, read as the first of a pair
	staged            // through a copy in scratch
)

func (p *plan) access(o *operand, s space) access {
	size := o.dtype.Size()
	switch stride, even := p.laneStride(o, s); {
	case !even:
		return staged
	case stride == size || p.laneCount(s) == 1:
		return contiguous
	case o.written:
		return staged
	case stride == 0:
		return uniform
	case stride == 2*size && size <= 8:
		return alternate
	default:
		return staged
	}
}

// laneStride returns the step from one lane to the next, if it is always the same.
func (p *plan) laneStride(o *operand, s space) (stride int, even bool) {
	for i, axis := range s.lanes[1:] {
		if o.strides[s.lanes[i]] != o.strides[axis]*p.Shape[axis] {
			return 0, false
		}
	}
	return o.strides[s.lanes[len(s.lanes)-1]], true
}

// acrossLanes reports whether a node can differ from lane to lane.
func (p *plan) acrossLanes(id op.NodeID, s space) bool {
	return slices.ContainsFunc(s.lanes, p.variation[id].Has)
}

// wholeRuns reports whether an index picks the same contiguous run, or one element, for all lanes.
func (p *plan) wholeRuns(o *operand, index op.NodeID, s space) bool {
	way := p.access(o, s)
	return !p.acrossLanes(index, s) && (way == contiguous || way == uniform)
}

// dense returns the strides of an array that fills a space, and its size. Its rows hold whole blocks.
func (p *plan) dense(size int, s space, extent []int) (strides []int, bytes int) {
	strides, bytes = make([]int, len(p.Shape)), size
	for _, axis := range slices.Backward(s.lanes) {
		strides[axis], bytes = bytes, bytes*extent[axis]
	}
	bytes = roundUp(bytes, lanes.MaxWidth*size)
	if extent[s.row] > 1 {
		strides[s.row], bytes = bytes, bytes*extent[s.row]
	}
	return strides, bytes
}

// A stage is a copy of an operand's tile, contiguous along the lanes.
type stage struct {
	id     int
	source *operand
	copy   operand
	bytes  int
	sides  []side
}

// A side is an axis of a stage's box. Its Length counts for each step along the tile's axis.
type side struct {
	strided.Axis
	axis, steps int
}

func (p *plan) newStage(o *operand, s space, extent []int) *stage {
	if o.strides[s.row] == 0 && !o.written {
		s.row = 0
	}
	st := &stage{source: o, copy: operand{dtype: o.dtype, base: ownArea}}
	st.copy.strides, st.bytes = p.dense(o.dtype.Size(), s, extent)
	if pitch := &st.copy.strides[s.row]; *pitch != 0 && *pitch%512 == 0 {
		// A column must spread over the sets of the cache.
		*pitch, st.bytes = *pitch+64, st.bytes+64*extent[s.row]
	}
	for i, axis := range slices.Concat([]int{s.row}, s.lanes) {
		next := side{strided.Axis{Length: 1, Dst: st.copy.strides[axis], Src: o.strides[axis]}, axis, extent[axis]}
		if i > 1 && o.strides[s.lanes[i-2]] == next.Src*p.Shape[axis] {
			joined := &st.sides[len(st.sides)-1]
			joined.Axis = strided.Axis{Length: joined.Length * p.Shape[axis], Dst: next.Dst, Src: next.Src}
			continue
		}
		st.sides = append(st.sides, next)
	}
	if abs(o.strides[s.row]) == o.dtype.Size() {
		// The copier wants both contiguous axes last.
		st.sides = slices.Insert(st.sides[1:], len(st.sides)-2, st.sides[0])
	}
	for i := range st.sides {
		if s := &st.sides[i]; o.written {
			s.Dst, s.Src = s.Src, s.Dst
		}
	}
	return st
}

// cycles estimates the time to copy a whole tile.
func (s *stage) cycles(level isa.Level) float64 {
	box, elements := make([]strided.Axis, len(s.sides)), 1
	for i, side := range s.sides {
		box[i] = side.Axis
		box[i].Length *= side.steps
		elements *= box[i].Length
	}
	return strided.Copier{Level: level, Size: s.copy.dtype.Size()}.Cycles(box) * float64(elements)
}
