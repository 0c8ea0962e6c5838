package tiled

import (
	"fmt"
	"math/bits"
	"slices"
	"sync/atomic"

	"github.com/tenon/tenon/backends/cpu/internal/lanes"
	"github.com/tenon/tenon/backends/cpu/internal/strided"
	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/sdk"
)

// A tile's bases start with its operands' addresses and its counters' values. These follow.
const (
	absolute    = op.MaxOperands + iota // zero
	position                            // the chunk's place along the reduced axis
	ownArea                             // the worker's stages
	rowArea                             // the slot with the finished reductions, and what follows from them
	partialArea                         // the slot that a loop adds to
	laterArea                           // the slot that a merge adds to it
	cacheArea                           // the chunk's cached values of 4 bytes, and in the next base those of 8
	baseCount   = cacheArea + 2
)

// A kernel is a compiled plan, and its division into tasks.
//
// Scratch starts with each worker's stages and workspace. Then come berths, each with
// a stack of slots for every segment of a tile's rows, and the tile's cache. A berth
// belongs to a worker, unless rows are cut into segments; then it belongs to a tile.
type kernel struct {
	*plan
	memory
	passes []pass

	// grid lists the axes along which there are several tiles, fastest first.
	grid                                []int
	tiles, threads, tasks               int
	chunks, segments, chunksEach        int
	workerBytes, stackBytes, berthBytes int
	// cacheStep is the elements that the cache holds for each place along the reduced axis.
	cacheStep int
	fence     bool

	// The current run.
	origins [op.MaxOperands]sdk.Ptr
	scratch sdk.Ptr
	pass    *pass
}

func (p *plan) kernel() sdk.Kernel {
	k := &kernel{plan: p, tiles: 1, chunks: 1, segments: 1, cacheStep: 1}
	k.passes, k.memory = p.compile()
	for axis, length := range slices.Backward(p.Shape) {
		if count := ceilDiv(length, p.extent[axis]); axis == p.reduced {
			k.chunks = count
		} else if count > 1 {
			k.grid, k.tiles = append(k.grid, axis), k.tiles*count
		}
	}
	if p.reduced == p.row {
		k.cacheStep = roundUp(p.extent[p.lanes[0]]*p.inner(p.space), lanes.MaxWidth)
	}
	k.fence = slices.ContainsFunc(p.operands, func(o operand) bool { return o.written && p.bypasses(&o) })
	for i, counter := range p.Counters {
		k.origins[len(p.Inputs)+len(p.Outputs)+i] = sdk.Ptr(counter.Start)
	}
	launch := k.divide()

	berths, run := k.threads, k.runTiles()
	if k.segments > 1 {
		berths, run = k.tiles, k.runSegments()
	}
	return sdk.Kernel{
		Name:   fmt.Sprintf("%s %v over %v", p.kind, p.extent[1:], p.level),
		Launch: launch, Scratch: k.threads*k.workerBytes + berths*k.berthBytes,
		Run: func(operands []sdk.Ptr, scratch sdk.Ptr) error {
			copy(k.origins[:], operands)
			k.scratch = scratch
			run()
			return nil
		},
	}
}

// divide shares the work between threads.
func (k *kernel) divide() core.Launch {
	const (
		// simpleCycles is what the policy takes one element to cost.
		simpleCycles = 0.25
		// A few tasks for each thread let the others make up for one that is held up.
		tasksEach = 16
		// A task of this many cycles makes the cost of claiming it small.
		taskCycles = 1 << 14
	)
	length := float64(op.Elements(k.Shape)/k.tiles) * min(max(k.cycles/simpleCycles, 1), 16)
	launch := k.Policy.Launch(core.Problem{Kind: k.kind, DType: k.Outputs[0].DType, Rows: k.tiles, Length: int(min(length, 1<<62))})
	k.threads, k.chunksEach = min(launch.Threads, k.Pool.Size()), k.chunks
	each := int(min(max(float64(op.Elements(k.Shape))*k.cycles/taskCycles/float64(k.threads), 1), tasksEach))
	if launch.Splits > 1 && k.running == none {
		// A power of two keeps each segment a branch of the tree.
		k.chunksEach = 1 << (bits.Len(uint(max(k.chunks*k.tiles/(max(each, 2)*launch.Splits), 1))) - 1)
		k.chunksEach = min(k.chunksEach, k.chunks)
		k.segments = ceilDiv(k.chunks, k.chunksEach)
	}
	k.threads = min(k.threads, k.tiles*k.segments)
	if k.tasks = min(k.tiles, each*k.threads); k.threads == 1 {
		k.tasks = 1
	}
	k.workerBytes = roundUp(k.ownBytes+k.workspaceBytes, sdk.Alignment)
	k.stackBytes = (1 + bits.Len(uint(k.chunksEach-1))) * k.slotBytes
	k.berthBytes = k.segments*k.stackBytes + k.cacheBytes
	launch.Threads, launch.Splits = k.threads, k.segments
	return launch
}

// runTiles returns a run in which one worker takes a tile through all its passes.
func (k *kernel) runTiles() func() {
	taken := make(claims, k.tasks)
	work := func(worker, _ int) {
		task := taken.next(worker, k.threads)
		var t tile
		t.begin(k, worker, worker)
		for number := k.tiles * task / k.tasks; number < k.tiles*(task+1)/k.tasks; number++ {
			t.seek(number)
			for i := range k.passes {
				t.sweep(&k.passes[i], 0)
				t.conclude(&k.passes[i])
			}
		}
		t.end()
	}
	return func() {
		clear(taken)
		k.Pool.Run(k.threads, k.tasks, work)
	}
}

// Claims says which tasks are taken.
type claims []atomic.Bool

// next takes a task. Each worker starts at a place of its own, so that it finds in its cache what it used in the last pass or kernel.
func (taken claims) next(worker, workers int) int {
	task := worker * len(taken) / workers
	for taken[task].Load() || taken[task].Swap(true) {
		task = (task + 1) % len(taken)
	}
	return task
}

// runSegments returns a run in which workers share rows, and meet after each pass.
func (k *kernel) runSegments() func() {
	taken := make(claims, k.tiles*k.segments)
	sweep := func(worker, _ int) {
		task := taken.next(worker, k.threads)
		var t tile
		t.begin(k, worker, task/k.segments)
		t.seek(task / k.segments)
		t.sweep(k.pass, task%k.segments)
		t.end()
	}
	return func() {
		for i := range k.passes {
			k.pass = &k.passes[i]
			clear(taken)
			k.Pool.Run(k.threads, len(taken), sweep)
			for number := range k.tiles {
				var t tile
				t.begin(k, 0, number)
				t.seek(number)
				t.conclude(k.pass)
				t.end()
			}
		}
	}
}

// A tile is a worker's place in a run.
type tile struct {
	k     *kernel
	bases [baseCount]sdk.Ptr
	// rows and width are the lengths along the layout's row axis and its first lane axis.
	rows, width int
	// staged says what each stage holds.
	staged [2 * op.MaxOperands]contents
}

type contents struct {
	source      sdk.Ptr
	rows, width int32
}

func (t *tile) begin(k *kernel, worker, berth int) {
	t.k = k
	t.bases[ownArea] = k.scratch.Add(worker * k.workerBytes)
	t.bases[rowArea] = k.scratch.Add(k.threads*k.workerBytes + berth*k.berthBytes)
}

func (t *tile) end() {
	if t.k.fence {
		lanes.Fence()
	}
}

// seek goes to the first chunk of a tile.
func (t *tile) seek(number int) {
	k := t.k
	copy(t.bases[:], k.origins[:len(k.operands)])
	t.bases[position], t.rows, t.width = 0, k.extent[k.row], k.extent[k.lanes[0]]
	for _, axis := range k.grid {
		count := ceilDiv(k.Shape[axis], k.extent[axis])
		t.move(axis, 0, number%count*k.extent[axis])
		number /= count
	}
}

func (t *tile) move(axis, from, to int) {
	k := t.k
	for i := range k.operands {
		t.bases[i] = t.bases[i].Add((to - from) * k.operands[i].strides[axis])
	}
	switch length := min(k.extent[axis], k.Shape[axis]-to); axis {
	case k.row:
		t.rows = length
	case k.lanes[0]:
		t.width = length
	}
}

func (t *tile) length(axis int) int {
	switch axis {
	case t.k.row:
		return t.rows
	case t.k.lanes[0]:
		return t.width
	default:
		return t.k.extent[axis]
	}
}

// sweep runs a pass over a segment, and leaves its reductions at the bottom of the segment's stack.
func (t *tile) sweep(p *pass, segment int) {
	k := t.k
	first, slot := segment*k.chunksEach, t.bases[rowArea].Add(segment*k.stackBytes)
	end := min(first+k.chunksEach, k.chunks)
	t.bases[partialArea] = slot
	for chunk := first; chunk < end; chunk++ {
		if k.reduced != none {
			t.enter(chunk)
		}
		if p.merge != nil || chunk == first {
			t.run(p.seed)
		}
		t.run(p.body)
		if p.merge == nil {
			continue
		}
		// The stack holds a branch for each bit of the count of chunks so far.
		done := uint(chunk + 1 - first)
		merges := bits.TrailingZeros(done)
		if chunk == end-1 {
			merges += bits.OnesCount(done) - 1
		}
		for range merges {
			t.merge(p, slot.Add(-k.slotBytes), slot)
			slot = slot.Add(-k.slotBytes)
		}
		slot = slot.Add(k.slotBytes)
		t.bases[partialArea] = slot
	}
}

func (t *tile) enter(chunk int) {
	k := t.k
	place := chunk * k.extent[k.reduced]
	t.move(k.reduced, int(t.bases[position]), place)
	cache := t.bases[rowArea].Add(k.segments * k.stackBytes)
	t.bases[position] = sdk.Ptr(place)
	t.bases[cacheArea], t.bases[cacheArea+1] = cache.Add(4*place*k.cacheStep), cache.Add(8*place*k.cacheStep)
}

func (t *tile) merge(p *pass, earlier, later sdk.Ptr) {
	t.bases[partialArea], t.bases[laterArea] = earlier, later
	t.run(p.merge)
}

// conclude joins the segments' branches, and computes what follows from the reductions.
func (t *tile) conclude(p *pass) {
	k := t.k
	for step := 1; step < k.segments; step *= 2 {
		for i := 0; i+step < k.segments; i += 2 * step {
			t.merge(p, t.bases[rowArea].Add(i*k.stackBytes), t.bases[rowArea].Add((i+step)*k.stackBytes))
		}
	}
	t.run(p.after)
}

func (t *tile) run(l *loop) {
	if l == nil {
		return
	}
	for _, s := range l.in {
		source := t.bases[s.source.base]
		if now := (contents{source, int32(t.rows), int32(t.width)}); t.staged[s.id] != now {
			t.copy(s, t.bases[ownArea].Add(s.copy.offset), source)
			t.staged[s.id] = now
		}
	}
	l.Run(t.bases[ownArea].Add(t.k.ownBytes), t.bases[:], t.length(l.row), t.length(l.lanes[0])*t.k.inner(l.space))
	for _, s := range l.out {
		t.copy(s, t.bases[s.source.base], t.bases[ownArea].Add(s.copy.offset))
	}
}

func (t *tile) copy(s *stage, dst, src sdk.Ptr) {
	var box [1 + mostLaneAxes]strided.Axis
	for i, side := range s.sides {
		box[i] = side.Axis
		box[i].Length *= t.length(side.axis)
	}
	strided.Copier{Level: t.k.Level, Size: s.copy.dtype.Size()}.Copy(dst, src, box[:len(s.sides)])
}
