package attention

import (
	"math"
	"slices"

	"github.com/tenon/tenon/backends/cpu/internal/micro"
)

const (
	// spanKeys is the keys in one task.
	spanKeys = 512
	// runKeys is the most keys that are read at a time.
	runKeys = 64
)

// A keySpan is a worker's scratch. It has a row for each query of each head that shares
// the keys, so they are read once. Each span gives a part of the result, and those are merged.
type keySpan struct {
	*problem
	rows                        int
	scaled, scores, spare, lane micro.Matrix
}

// A part is a matrix with a row for each of a keySpan's. That holds sums of values, and after them a tally.
type tally struct{ peak, weight float32 }

func (p *problem) tallyOf(part micro.Matrix, row int) *tally {
	return micro.Element[tally](part.From(row, p.valueDim).At)
}

func byKeys(p *problem, threads int) (scratchBytes int, run func(scratch micro.Ptr)) {
	var arena micro.Arena
	rows := p.heads / p.kvHeads * p.queries
	layout := keySpan{
		problem: p, rows: rows,
		scaled: arena.Matrix(p.wide, rows+micro.Overshoot, p.dim),
		scores: arena.Matrix(p.wide, rows, spanKeys+micro.Strip),
		spare:  arena.Matrix(p.wide, runKeys, max(p.dim, p.valueDim)),
		lane:   arena.Matrix(p.wide, 1, spanKeys),
	}
	partRow := micro.RoundUp((p.valueDim+2)*p.wide.Size, micro.CacheLine)
	groups := p.batches * p.kvHeads

	var scratch micro.Ptr
	var spans int
	parts := func(group int) micro.Matrix {
		return micro.Matrix{At: scratch.Add(threads*arena.Bytes + group*spans*rows*partRow), Row: partRow, Col: p.wide.Size}
	}
	merge := func(_, group int) { layout.merge(parts(group), group) }
	work := func(worker, task int) {
		s, own, group, span := layout, scratch.Add(worker*arena.Bytes), task/spans, task%spans
		s.scaled, s.scores, s.spare, s.lane = s.scaled.In(own), s.scores.In(own), s.spare.In(own), s.lane.In(own)
		s.attend(parts(group).From(span*rows, 0), group, span*spanKeys)
		if spans == 1 {
			merge(worker, group)
		}
	}
	return threads*arena.Bytes + groups*micro.Count(p.keys, spanKeys)*rows*partRow, func(memory micro.Ptr) {
		longest := max(slices.Max(p.lengths), 1)
		scratch, spans = memory, micro.Count(longest, spanKeys)
		busy := min(threads, p.launch(longest).Threads)
		p.Pool.Run(busy, groups*spans, work)
		if spans > 1 {
			p.Pool.Run(busy, groups, merge)
		}
	}
}

// firstMatrix returns the first matrix of the stack q that belongs to a batch and head of keys.
func (s *keySpan) firstMatrix(group int) int { return group * (s.heads / s.kvHeads) }

func (s *keySpan) attend(part micro.Matrix, group, start int) {
	batch, kvHead, queries := group/s.kvHeads, group%s.kvHeads, s.queries
	end := min(start+spanKeys, s.lengths[batch])
	if end <= start {
		return
	}
	for row := 0; row < s.rows; row += queries {
		s.kernels.LoadRows(s.scaled.From(row, 0), s.q.Nth(s.firstMatrix(group)+row/queries), queries, s.dim)
	}
	s.wide.Combine(s.scaled, micro.Matrix{}, s.rows, s.dim, s.scale, 0)

	for key := start; key < end; {
		kernels, keys, count := s.read(&s.k, batch, kvHead, key, end, s.dim)
		kernels.Dot(s.scores.From(0, key-start), s.scaled, keys.T(), s.rows, s.dim, count)
		key += count
	}
	for row := range s.rows {
		scores, query := s.scores.From(row, 0), row%queries
		if s.mask.present() {
			s.mask.apply(scores, s.mask.Nth(s.firstMatrix(group)+row/queries).From(query, start), s.lane, 1, end-start)
		}
		padded := micro.Slice[float32](scores.At, micro.RoundUp(end-start, micro.Strip))
		micro.Fill(padded[min(max(s.visible(batch, query), start), end)-start:], hidden)
		*s.tallyOf(part, row) = s.weigh(scores.At, len(padded))
	}
	var addend micro.Matrix
	for key := start; key < end; addend = part {
		kernels, values, count := s.read(&s.v, batch, kvHead, key, end, s.valueDim)
		kernels.Multiply(part, addend, s.scores.From(0, key-start), kernels.Streamed(values), s.rows, count, s.valueDim, micro.Stream{At: values.At})
		key += count
	}
}

// read is run, for rows that the loops which it returns can multiply.
func (s *keySpan) read(stack *micro.Stack, batch, kvHead, key, end, cols int) (*micro.Kernels, micro.Matrix, int) {
	rows, count := s.run(stack, batch, kvHead, key, min(key+runKeys, end))
	if s.kernels.Multiplies() && rows.Col == s.kernels.Size {
		return s.kernels, rows, count
	}
	return s.wide, s.kernels.Widened(s.spare, rows, count, cols), count
}

// weigh turns whole strips of scores into weights.
func (s *keySpan) weigh(scores micro.Ptr, n int) tally {
	peaks, weights := s.lane.At, s.lane.From(0, micro.Strip).At
	t := tally{peak: max(s.floats.Max(scores, n, peaks), lowest)}
	micro.Fill(micro.Slice[float32](peaks, micro.Strip), t.peak)
	clear(micro.Slice[float32](weights, micro.Strip))
	s.floats.ColumnExp(weights, micro.Strips(scores), peaks, n/micro.Strip, micro.Strip, 1)
	for _, weight := range micro.Slice[float32](weights, micro.Strip) {
		t.weight += weight
	}
	return t
}

// merge adds a group's later parts to its first, in order, and stores the result.
func (s *keySpan) merge(parts micro.Matrix, group int) {
	spans, queries := micro.Count(s.lengths[group/s.kvHeads], spanKeys), s.queries
	for row := range s.rows {
		var total tally
		if spans > 0 {
			total = *s.tallyOf(parts, row)
		}
		sums := parts.From(row, 0)
		for span := 1; span < spans; span++ {
			next := *s.tallyOf(parts, span*s.rows+row)
			peak := max(total.peak, next.peak)
			kept, added := math.Exp(float64(total.peak-peak)), math.Exp(float64(next.peak-peak))
			s.wide.Combine(sums, parts.From(span*s.rows+row, 0), 1, s.valueDim, kept, added)
			total = tally{peak, float32(kept)*total.weight + float32(added)*next.weight}
		}
		s.normalize(sums, total.weight)
		s.kernels.Store(s.out.Nth(s.firstMatrix(group)+row/queries).From(row%queries, 0), sums, 1, s.valueDim)
	}
}
