package main

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/tenon/tenon/core"
)

// pageSize is the tokens in a page of the KV cache.
const pageSize = 32

// A sequence is one text that is being generated.
type sequence struct {
	ids    []int64 // the prompt's, then those generated
	limit  int     // on len(ids)
	random *rand.Rand
	// emit is given each new id. The last call has done set, and no id if an end token came.
	emit func(done bool, ids ...int64)

	cached int // how many of ids have keys and values in the cache
	pages  []int32
	done   bool
}

// An engine runs sequences as one continuous batch: when one ends, the next takes its pages.
type engine struct {
	device *core.Device
	end    []int64 // the ids that end a text
	batch  int     // the most sequences in a step
	width  int     // the most pages in a sequence
	free   []int32 // pages
	next   *core.Compiled

	prefill, decode tally
}

type tally struct {
	tokens int
	time   time.Duration
}

// newEngine makes room for batch sequences of the given length.
func newEngine(device *core.Device, m *model, sampling core.Sampling, batch, length int) *engine {
	e := &engine{device: device, end: m.End, batch: batch, width: (length + pageSize - 1) / pageSize}
	for page := range batch * e.width {
		e.free = append(e.free, int32(page))
	}
	var caches []*core.Tensor
	for range m.layers {
		caches = append(caches, core.Zeros(device, m.dtype, len(e.free), pageSize, 2*m.KVHeads, m.HeadDim))
	}
	cos, sin := core.RoPETables(device, length, m.frequencies)
	rope, sample := core.Stack(0, cos, sin), sampler(device, sampling)

	e.next = core.Compile(func(in ...*core.Tensor) []*core.Tensor {
		n := (in[0].Dim(1) - 2 - e.width) / 3
		columns := core.Split(in[0], 1, 1, 1, e.width, n, n, n) // as row lays them out
		lengths, seeds, table, tokens, positions, slots := columns[0], columns[1], columns[2], columns[3], columns[4], columns[5]
		angles := core.Gather(rope, positions, 1)
		rotation := core.Rotation{Cos: core.Select(angles, 0, 0), Sin: core.Select(angles, 0, 1), Interleaved: m.Interleaved}
		logits := m.forward(step{tokens, slots, rotation, table, core.Squeeze(lengths, 1)}, caches)
		return []*core.Tensor{sample(logits, core.Squeeze(seeds, 1))}
	})
	return e
}

func sampler(device *core.Device, s core.Sampling) func(logits, seeds *core.Tensor) *core.Tensor {
	if s.Temperature == 0 {
		return func(logits, _ *core.Tensor) *core.Tensor { return core.ArgMax(logits, -1) }
	}
	settings := core.RowSampling{Temperature: core.Full(device, core.F32, s.Temperature)}
	if s.TopK != 0 || s.TopP != 1 {
		settings.TopK, settings.TopP = core.Full(device, core.I64, s.TopK), core.Full(device, core.F32, s.TopP)
	}
	return func(logits, seeds *core.Tensor) *core.Tensor {
		settings.Seed = seeds
		return core.SampleRows(logits, settings)
	}
}

// row appends all that the device must know of a sequence, so that a step is one upload.
func (e *engine) row(row []int32, s *sequence) []int32 {
	row = append(append(row, int32(len(s.ids)), s.random.Int32()), s.pages...)
	row = append(row, make([]int32, e.width-len(s.pages))...)
	n := len(s.ids) - s.cached
	row = append(row, make([]int32, 3*n)...)
	tokens, positions, slots := row[len(row)-3*n:], row[len(row)-2*n:], row[len(row)-n:]
	for i, id := range s.ids[s.cached:] {
		position := int32(s.cached + i)
		tokens[i], positions[i], slots[i] = int32(id), position, s.pages[position/pageSize]*pageSize+position%pageSize
	}
	return row
}

// run generates every sequence to its end.
func (e *engine) run(ctx context.Context, waiting []*sequence) error {
	var running []*sequence
	for len(waiting) > 0 || len(running) > 0 {
		var err error
		if len(waiting) > 0 && len(running) < e.batch {
			err = e.advance(ctx, waiting[:1], &e.prefill)
			running, waiting = append(running, waiting[0]), waiting[1:]
		} else {
			err = e.advance(ctx, running, &e.decode)
		}
		if err != nil {
			return err
		}
		running = slices.DeleteFunc(running, func(s *sequence) bool { return s.done })
	}
	return nil
}

// advance adds a token to each of the sequences, which all lack the same number of tokens in the cache.
func (e *engine) advance(ctx context.Context, sequences []*sequence, t *tally) error {
	defer func(start time.Time) { t.time += time.Since(start) }(time.Now())
	var rows []int32
	for _, s := range sequences {
		for len(s.pages)*pageSize < len(s.ids) {
			s.pages, e.free = append(s.pages, e.free[0]), e.free[1:]
		}
		rows = e.row(rows, s)
		t.tokens += len(s.ids) - s.cached
	}
	scope := e.device.NewScope()
	defer scope.Close()
	ids, err := core.ToSlice[int64](ctx, e.next.Call(core.FromSlice(scope, rows, len(sequences), len(rows)/len(sequences)))[0])
	for i, id := range ids {
		s := sequences[i]
		s.cached, s.ids = len(s.ids), append(s.ids, id)
		if s.done = slices.Contains(e.end, id); s.done {
			s.emit(true)
		} else {
			s.done = len(s.ids) == s.limit
			s.emit(s.done, id)
		}
		if s.done {
			e.free = append(e.free, s.pages...)
		}
	}
	return err
}

// warmUp compiles and records the decoding step, so that the decoding rate does not include that.
func (e *engine) warmUp(ctx context.Context) error {
	const calls = 3
	for range calls {
		idle := make([]*sequence, e.batch)
		for i := range idle {
			idle[i] = &sequence{ids: []int64{0}, limit: 2, random: rand.New(rand.NewPCG(0, 0)), emit: func(bool, ...int64) {}}
		}
		if err := e.advance(ctx, idle, new(tally)); err != nil {
			return err
		}
	}
	return nil
}
