package order

import (
	"math"
	"math/bits"

	"github.com/tenon/tenon/backends/cpu/internal/isa"
	"github.com/tenon/tenon/backends/cpu/internal/micro"
	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/core/dtype"
)

// An entry is an element's key and place, which order it in that order.
type entry struct{ key, place uint64 }

const entryBytes = 16

// before returns 1 if e sorts before other, and else 0, with no branch to mispredict.
func (e entry) before(other entry) int {
	_, borrow := bits.Sub64(e.place, other.place, 0)
	_, borrow = bits.Sub64(e.key, other.key, borrow)
	return int(borrow)
}

// A heap holds the first entries of those that it was offered, with the last of them at its root.
type heap []entry

// vacant sorts after every element.
var vacant = entry{math.MaxUint64, math.MaxUint64}

func (h heap) reset() {
	for i := range h {
		h[i] = vacant
	}
}

func (h heap) offer(e entry) {
	if e.before(h[0]) == 1 {
		h.replaceRoot(e)
	}
}

func (h heap) replaceRoot(e entry) {
	hole := 0
	for child := 1; child < len(h); child = 2*hole + 1 {
		if child+1 < len(h) {
			child += h[child].before(h[child+1])
		}
		if e.before(h[child]) == 0 {
			break
		}
		h[hole], hole = h[child], child
	}
	h[hole] = e
}

// places sorts the heap and overwrites it with its entries' places.
func (h heap) places() []uint64 {
	for last := len(h) - 1; last > 0; last-- {
		root := h[0]
		h[:last].replaceRoot(h[last])
		h[last] = root
	}
	places := micro.Slice[uint64](micro.Address(h), len(h))
	for i := range h {
		places[i] = h[i].place
	}
	return places
}

// A selector offers a row's elements to a heap. Of floats that f32 holds, it first
// passes over those that cannot beat the heap's root, a vector at a time.
type selector struct {
	ranking
	descending bool
	kernels    *micro.Kernels
	floats     *micro.Floats

	micro.Arena
	widened micro.Matrix
	found   micro.Ptr
}

// sieveLength is the most elements that are compared with one root.
const sieveLength = 2048

func newSelector(level isa.Level, t dtype.DType, descending bool) *selector {
	s := &selector{ranking: newRanking(t, descending), descending: descending, floats: micro.FloatsFor(level)}
	if t.Wide() == dtype.F32 {
		s.kernels = micro.For(level, t)
		s.widened, s.found = s.Matrix(s.kernels.Wide, 1, sieveLength), s.Reserve(4*sieveLength)
	}
	return s
}

// fill sets h to the first elements of those from start to end.
func (s *selector) fill(h heap, row micro.Matrix, start, end int, scratch micro.Ptr) {
	offer := func(place int) { h.offer(entry{s.key(s.load(row.From(0, place).At)), uint64(place)}) }
	h.reset()
	next := start
	for ; next < end && (s.kernels == nil || next-start < max(len(h), micro.Strip)); next++ {
		offer(next)
	}
	for next < end {
		// The root improves quickly at first, so the pieces start short.
		n := min(next-start, sieveLength, end-next)
		bound := *micro.Element[float32](s.widen(row.From(0, int(h[0].place)), 1, scratch))
		found := s.floats.FindBeyond(scratch+s.found, s.widen(row.From(0, next), n, scratch), n, bound, s.descending)
		for _, offset := range micro.Slice[int32](scratch+s.found, found) {
			offer(next + int(offset))
		}
		next += n
	}
}

func (s *selector) widen(row micro.Matrix, n int, scratch micro.Ptr) micro.Ptr {
	return s.kernels.Widened(s.widened.In(scratch), row, 1, n).At
}

// selecting gives each part of each row a heap, and then merges a row's heaps.
func (s *sorting) selecting(sel *selector, launch core.Launch) (scratchBytes int, run func(scratch micro.Ptr)) {
	const leastPart = 1 << 15
	parts := max(min(launch.RowThreads, s.length/max(leastPart, 256*s.kept)), 1)
	heapBytes := micro.RoundUp(entryBytes*s.kept, micro.CacheLine)
	if parts == 1 {
		return launch.Threads * (sel.Bytes + heapBytes), s.Spread(launch.Threads, s.rows, sel.Bytes+heapBytes, func(row int, own micro.Ptr) {
			h := heap(micro.Slice[entry](own.Add(sel.Bytes), s.kept))
			sel.fill(h, s.in.Nth(row), 0, s.length, own)
			s.store(row, h.places())
		})
	}

	var heaps micro.Ptr
	nth := func(n int) heap { return micro.Slice[entry](heaps.Add(n*heapBytes), s.kept) }
	fill := s.Spread(launch.Threads, s.rows*parts, sel.Bytes, func(n int, own micro.Ptr) {
		sel.fill(nth(n), s.in.Nth(n/parts), n%parts*s.length/parts, (n%parts+1)*s.length/parts, own)
	})
	merge := s.Spread(launch.Threads, s.rows, 0, func(row int, _ micro.Ptr) {
		first := nth(row * parts)
		for part := 1; part < parts; part++ {
			for _, e := range nth(row*parts + part) {
				first.offer(e)
			}
		}
		s.store(row, first.places())
	})
	return launch.Threads*sel.Bytes + s.rows*parts*heapBytes, func(scratch micro.Ptr) {
		heaps = scratch.Add(launch.Threads * sel.Bytes)
		fill(scratch)
		merge(scratch)
	}
}
