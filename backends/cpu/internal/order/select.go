package order

import (
	"github.com/tenon/tenon/backends/cpu/internal/isa"
	"github.com/tenon/tenon/backends/cpu/internal/micro"
	"github.com/tenon/tenon/core/dtype"
)

// A selector finds the first elements of a row in sorted order. It collects those that sort before
// the last of the best so far. When it has twice what it needs, it sorts them and drops the rest.
type selector struct {
	ranking
	descending bool
	// kernels is set for floats that f32 holds, which are compared a vector at a time.
	kernels *micro.Kernels

	micro.Arena
	widened             micro.Matrix
	found, words, spare micro.Ptr
	room                int // in words and in spare
}

// sieveLength is the most elements that are compared with one bound.
const sieveLength = 2048

// newSelector lays out the scratch to select up to most of a row's elements.
func newSelector(level isa.Level, t dtype.DType, descending bool, most, length int) *selector {
	s := &selector{ranking: newRanking(level, t, descending), descending: descending, room: min(enough(most)+sieveLength, length)}
	s.words, s.spare = s.Reserve(8*(s.room+micro.Strip)), s.Reserve(8*(s.room+micro.Strip))
	if t.Wide() == dtype.F32 {
		s.kernels = micro.For(level, t)
		s.widened, s.found = s.Matrix(s.kernels.Wide, 1, sieveLength), s.Reserve(4*sieveLength)
	}
	return s
}

// enough returns how many elements it pays to collect, and sort, for the sake of the first k.
func enough(k int) int { return k + max(k, micro.Strip) }

// first returns, in scratch, the first k of the elements from start to end.
func (s *selector) first(k int, row micro.Matrix, start, end int, scratch micro.Ptr) []word {
	words, spare := micro.Slice[word](scratch+s.words, s.room), micro.Slice[word](scratch+s.spare, s.room)
	next := start + enough(k)
	if end-start <= min(enough(k)+enough(k)/2, s.room) {
		next = end
	}
	words = words[:next-start]
	for i := range words {
		words[i] = word(start + i)
	}
	for {
		s.sort(row, words, spare)
		if words = words[:k]; next == end {
			return words
		}
		bound := row.From(0, words[k-1].place())
		for next < end && len(words) < enough(k) {
			// The bound improves quickly at first, so the pieces start short.
			n := min(next-start, sieveLength, end-next)
			words = s.sieve(words, row, next, n, bound, scratch)
			next += n
		}
	}
}

// sieve appends the places of those of n elements that sort before the bound, and perhaps of NaNs.
func (s *selector) sieve(words []word, row micro.Matrix, start, n int, bound micro.Matrix, scratch micro.Ptr) []word {
	if s.kernels == nil {
		limit := s.key(s.load(bound.At))
		for place := start; place < start+n; place++ {
			if s.key(s.load(row.From(0, place).At)) < limit {
				words = append(words, word(place))
			}
		}
		return words
	}
	limit := s.value(bound, scratch)
	piece := s.kernels.Widened(s.widened.In(scratch), row.From(0, start), 1, n)
	for _, offset := range micro.Slice[int32](scratch+s.found, s.floats.FindBeyond(scratch+s.found, piece.At, n, limit, s.descending)) {
		words = append(words, word(start+int(offset)))
	}
	return words
}

// value returns the first element of a row of floats.
func (s *selector) value(row micro.Matrix, scratch micro.Ptr) float32 {
	return *micro.Element[float32](s.kernels.Widened(s.widened.In(scratch), row, 1, 1).At)
}
