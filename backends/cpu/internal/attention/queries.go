package attention

import "github.com/tenon/tenon/backends/cpu/internal/micro"

// A tile's scores, with its queries and sums, about fill the first cache.
const (
	tileQueries = 64
	tileKeys    = 72
)

// A queryTile is a worker's scratch. Everything but keys and values is transposed, with a column for
// each query. So they are the left operands of the products, unpacked, and softmax needs no sums across lanes.
type queryTile struct {
	*problem
	// sums has a row for each element of a value, and then one for the weights.
	columns, scores, sums micro.Matrix
	// peaks has the largest score so far, then the one before the last tile, then a spare row.
	peaks, spare micro.Matrix
}

func byQueries(p *problem, threads int) (scratchBytes int, run func(scratch micro.Ptr)) {
	var arena micro.Arena
	layout := queryTile{
		problem: p,
		columns: arena.Matrix(p.wide, p.dim, tileQueries),
		scores:  arena.Matrix(p.wide, tileKeys, tileQueries),
		sums:    arena.Matrix(p.wide, p.valueDim+1, tileQueries),
		peaks:   arena.Matrix(p.wide, 3, tileQueries),
		spare:   arena.Matrix(p.wide, tileKeys, max(p.dim, p.valueDim, tileKeys)),
	}
	tiles := micro.Count(p.queries, tileQueries)
	return threads * arena.Bytes, p.Spread(threads, p.batches*p.heads*tiles, arena.Bytes, func(tile int, own micro.Ptr) {
		t := layout
		t.columns, t.scores, t.sums, t.peaks, t.spare = t.columns.In(own), t.scores.In(own), t.sums.In(own), t.peaks.In(own), t.spare.In(own)
		// Causal tiles grow, so the last go first and the short ones even out the end.
		first := (tiles - 1 - tile%tiles) * tileQueries
		t.attend(tile/tiles, first, min(tileQueries, p.queries-first))
	})
}

// attend computes some queries of a matrix of the stack q.
func (t *queryTile) attend(matrix, first, queries int) {
	batch, kvHead := matrix/t.heads, matrix%t.heads/(t.heads/t.kvHeads)
	t.kernels.LoadRows(t.columns, t.q.Nth(matrix).From(first, 0).T(), t.dim, queries)
	t.wide.Combine(t.columns, micro.Matrix{}, t.dim, queries, t.scale, 0)
	clear(micro.Slice[byte](t.sums.At, (t.valueDim+1)*t.sums.Row))
	micro.Fill(micro.Slice[float32](t.peaks.At, tileQueries), lowest)

	end, seenByAll := t.visible(batch, first+queries-1), t.visible(batch, first)
	for key := 0; key < end; {
		keys, count := t.run(&t.k, batch, kvHead, key, min(key+tileKeys, end))
		values, _ := t.run(&t.v, batch, kvHead, key, end)
		t.score(t.kernels.Widened(t.spare, keys, count, t.dim), count, queries, values)
		if t.mask.present() {
			t.mask.apply(t.scores, t.mask.Nth(matrix).From(first, key).T(), t.spare, count, queries)
		}
		for j := max(key, seenByAll); j < key+count; j++ {
			micro.Fill(micro.Slice[float32](t.scores.From(j-key, 0).At, queries-(end-j)), hidden)
		}
		t.weigh(count, queries, key == 0)
		t.wide.Multiply(t.sums, t.sums, t.kernels.Widened(t.spare, values, count, t.valueDim).T(),
			t.wide.Panels(t.scores), t.valueDim, count, queries, t.kernels.Rows(keys.From(count, 0)))
		key += count
	}
	t.finish(t.out.Nth(matrix).From(first, 0), queries)
}

// score multiplies keys by the queries, and prefetches the values.
// The exponential magnifies a score's error, so a few channels at a time are summed apart.
func (t *queryTile) score(keys micro.Matrix, count, queries int, values micro.Matrix) {
	const channels = 64
	var addend micro.Matrix
	for first := 0; first < t.dim; first, addend = first+channels, t.scores {
		t.wide.Multiply(t.scores, addend, keys.From(0, first), t.wide.Panels(t.columns.From(first, 0)),
			count, min(channels, t.dim-first), queries, t.kernels.Rows(values.From(0, first)))
	}
}

// weigh turns scores into weights relative to new peaks, and rescales the sums so far to match.
func (t *queryTile) weigh(keys, queries int, first bool) {
	before := t.peaks.From(1, 0)
	copy(micro.Slice[float32](before.At, queries), micro.Slice[float32](t.peaks.At, queries))
	t.floats.ColumnMax(t.peaks.At, t.scores, keys, queries)
	if !first {
		t.floats.ColumnExp(t.peaks.From(2, 0).At, before, t.peaks.At, 1, queries, 1)
		t.floats.ColumnScale(t.sums, before.At, t.valueDim+1, queries)
	}
	t.floats.ColumnExp(t.sums.From(t.valueDim, 0).At, t.scores, t.peaks.At, keys, queries, 1)
}

func (t *queryTile) finish(out micro.Matrix, queries int) {
	t.wide.LoadRows(t.spare, t.sums.T(), queries, t.valueDim)
	for i, weight := range micro.Slice[float32](t.sums.From(t.valueDim, 0).At, queries) {
		t.normalize(t.spare.From(i, 0), weight)
	}
	t.kernels.Store(out, t.spare, queries, t.valueDim)
}

// normalize divides a row of sums by their weight. A query that saw nothing gets zeros.
func (p *problem) normalize(row micro.Matrix, weight float32) {
	if weight == 0 {
		clear(micro.Slice[float32](row.At, p.valueDim))
	} else {
		p.wide.Combine(row, micro.Matrix{}, 1, p.valueDim, 1/float64(weight), 0)
	}
}
