package core

import (
	"slices"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"
)

// A Compiled is a function whose operators are fused, and queued as one command. It is safe for many goroutines.
type Compiled struct {
	f func(inputs ...*Tensor) []*Tensor
	// Traces take turns, so that f need not be safe for many goroutines when its operators are not run.
	tracing sync.Mutex
	cache   *lru.Cache[string, *recording]
}

// cachedRecordings is how many sets of input layouts a compiled function remembers.
const cachedRecordings = 64

// Compile returns a faster form of f, which gives f's results within rounding.
//
// The first call with some dtypes, shapes and strides runs f on traced tensors,
// which record operators and hold no values. Later calls replay the record.
// So what changes between calls, such as a position, must be in a tensor.
//
// F may use and write tensors other than its inputs, such as weights and caches,
// and each call sees what they then hold. They stay allocated until [Compiled.Free].
// An operator with no traced operand is not recorded: it runs once, during the trace.
// Its result is a constant, and f is traced again if that or its operands are written to.
// If f's own goroutine calls one that writes to an older tensor of the same device, every call is a trace.
// If it would overtake a recorded use of that tensor, the call is an [ErrArgument].
// Both are cured by passing the tensor as an input.
//
// Intermediate tensors need no Free. A failure anywhere fails all results, and all that f writes.
func Compile(f func(inputs ...*Tensor) []*Tensor) *Compiled {
	return &Compiled{f: f, cache: newCache(cachedRecordings, func(_ string, r *recording) { r.release() })}
}

// Call queues the function. It needs at least one input that is not nil.
func (c *Compiled) Call(inputs ...*Tensor) []*Tensor {
	if c == nil || c.f == nil {
		return failed(nil, errNoFunction, 1)
	}
	var h home
	if h.admit(inputs) != nil {
		return c.f(inputs...) // which passes the failure on, to however many results it has
	}
	defer releaseAll(inputs)
	if h.trace != nil {
		return c.f(inputs...)
	}
	r, failures := c.recordingFor(h.device, inputs)
	if r == nil {
		return failures
	}
	defer r.release()
	operands := slices.Concat(inputs, r.captured)
	if r.aliased(operands, len(inputs)) {
		return c.f(inputs...) // the record assumes that what is written overlaps nothing else
	}
	results, err := r.program.run(h, operands, nil)
	if err != nil {
		return failed(h.device, err, len(r.program.outputs))
	}
	return results
}

// Free releases the tensors that the function captured. It is traced again if it is called again.
func (c *Compiled) Free() {
	if c != nil && c.cache != nil {
		c.cache.Purge()
	}
}

// recordingFor returns a retained recording, or else the failed results.
func (c *Compiled) recordingFor(d *Device, inputs []*Tensor) (*recording, []*Tensor) {
	key := newKey()
	defer key.free()
	key.add(d.id)
	key.addLayouts(inputs)
	cached := func() *recording {
		if r, ok := c.cache.Get(key.lookup()); ok && r.current() && r.refs.retain() {
			return r
		}
		return nil
	}
	if r := cached(); r != nil {
		return r, nil
	}
	c.tracing.Lock()
	defer c.tracing.Unlock()
	if r := cached(); r != nil {
		return r, nil
	}
	c.cache.Remove(key.lookup())
	r, failures := record(d, c.f, inputs)
	if r != nil && !r.once {
		r.refs.Add(1) // for the cache
		c.cache.Add(key.String(), r)
	}
	return r, failures
}

// A recording is a traced function, for inputs of one layout.
type recording struct {
	program *program
	// captured has a tensor for each allocation that the function reaches other than through its inputs.
	captured []*Tensor
	// watched has the count of writes to each allocation that a constant depends on.
	watched map[*allocation]uint32
	// once says that it is good for one call: the function wrote to a constant, or wrote with no traced operand.
	once bool
	refs refCount
}

func (r *recording) current() bool {
	for a, writes := range r.watched {
		if a.writes.Load() != writes {
			return false
		}
	}
	return true
}

// aliased reports whether an input shares memory with another operand, and one of the two is written.
func (r *recording) aliased(operands []*Tensor, inputs int) bool {
	for i, input := range r.program.bindings {
		if input.operand == fresh || input.operand >= inputs {
			break
		}
		for _, other := range r.program.bindings[i+1:] {
			if other.operand != fresh && (input.written || other.written) && operands[input.operand].overlaps(operands[other.operand]) {
				return true
			}
		}
	}
	return false
}

func (r *recording) release() {
	if r.refs.Add(-1) == 0 {
		for _, t := range r.captured {
			t.Free()
		}
	}
}
