package core

import (
	"math"
	"runtime"
	"runtime/metrics"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tenon/tenon/internal/wire"
)

// leastGrowth is how far a device's memory may grow between collections, if it has the room.
const leastGrowth = 256 << 20

// A heap counts the device memory that tensors hold. Go's collector cannot see
// that memory, so the heap runs it when the count has doubled, or nears the limit.
type heap struct {
	queue wire.Queue
	limit int64

	bytes, goal atomic.Int64
	collecting  sync.Mutex
}

func (h *heap) init(queue wire.Queue, limit int) {
	h.queue, h.limit = queue, int64(limit)
	if limit == 0 {
		h.limit = math.MaxInt64
	}
	h.setGoal(0)
}

func (h *heap) setGoal(needed int64) {
	growth := min(max(needed, leastGrowth), (h.limit-needed)/2)
	h.goal.Store(min(needed+growth, h.limit))
}

// makeRoom is called before a command that needs some bytes, and reports whether they are within the limit.
// If they are not, the backend will fail the command. Its results must then not
// be counted, or else each later command would start a collection.
func (h *heap) makeRoom(bytes int) bool {
	within := func(bound int64) bool { return h.bytes.Load()+int64(bytes) <= bound }
	if bytes == 0 || within(h.goal.Load()) {
		return true
	}
	if int64(bytes) > h.limit {
		return false
	}
	h.collecting.Lock()
	defer h.collecting.Unlock()
	if !within(h.goal.Load()) {
		runtime.GC()
		awaitCleanups()
		h.setGoal(h.bytes.Load() + int64(bytes))
	}
	return within(h.limit)
}

// awaitCleanups waits for the cleanups that a collection has queued.
// The wait is bounded, since another package's cleanup may block.
func awaitCleanups() {
	counts := []metrics.Sample{{Name: "/gc/cleanups/queued:cleanups"}, {Name: "/gc/cleanups/executed:cleanups"}}
	metrics.Read(counts)
	queued, start := counts[0].Value.Uint64(), time.Now()
	for counts[1].Value.Uint64() < queued && time.Since(start) < time.Second/4 {
		time.Sleep(20 * time.Microsecond)
		metrics.Read(counts[1:])
	}
}

// An allocation is device memory that tensors share. The last reference frees it.
type allocation struct {
	heap    *heap
	handle  wire.Handle
	bytes   int
	counted bool // in the heap's bytes
	refs    refCount
	// first is the claim of the tensor that it was made for, which so needs no memory of its own.
	first claim

	// writes tells a compiled function when a constant is stale.
	writes atomic.Uint32
}

// allocated returns an allocation that the backend has been told of. The caller has its one reference.
func (h *heap) allocated(handle wire.Handle, bytes int, counted bool) *allocation {
	a := &allocation{heap: h, handle: handle, bytes: bytes, counted: counted}
	if counted {
		h.bytes.Add(int64(bytes))
	}
	a.refs.Store(1)
	return a
}

func (a *allocation) release() {
	if a.refs.Add(-1) == 0 {
		if a.counted {
			a.heap.bytes.Add(-int64(a.bytes))
		}
		_ = a.heap.queue.Free(a.handle) // fails only if the backend is gone, and its memory with it
	}
}

// A claim is one tensor's reference to an allocation. Scopes and cleanups
// hold the claim and not the tensor, so that a tensor can still be collected.
type claim struct {
	*allocation
	released atomic.Bool
	scope    atomic.Pointer[Scope]
}

// newClaim adds a reference. The first call comes before any other goroutine can see a.
func (a *allocation) newClaim() *claim {
	a.refs.Add(1)
	if a.first.allocation == nil {
		a.first.allocation = a
		return &a.first
	}
	return &claim{allocation: a}
}

func (c *claim) release() {
	if c.released.CompareAndSwap(false, true) {
		c.allocation.release()
	}
}

// A refCount counts references, and stays at zero once it gets there.
type refCount struct{ atomic.Int32 }

func (c *refCount) retain() bool {
	for {
		refs := c.Load()
		if refs == 0 || c.CompareAndSwap(refs, refs+1) {
			return refs > 0
		}
	}
}
