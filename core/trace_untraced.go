package core

import (
	"bytes"
	"cmp"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/internal/wire"
)

// An untraced notes the operators that had no traced operand, and so ran during a trace, ahead of all that it records.
// Any goroutine may have called one, so a note counts only when the trace uses its allocation.
type untraced struct {
	// goroutine runs the traced function.
	goroutine string
	// start is below the handle of every allocation that is made during the trace.
	start wire.Handle
	// sources has the operands of the runs that wrote each allocation.
	sources map[*allocation][]*allocation
	// early has what was computed from a tensor before a recorded write could reach it.
	early map[*allocation]bool
}

func newUntraced(d *Device) untraced {
	return untraced{goroutine: goroutine(), start: d.newHandle(), sources: map[*allocation][]*allocation{}, early: map[*allocation]bool{}}
}

// goroutine names the caller's. Go gives that only in the heading of a stack trace.
func goroutine() string {
	heading := make([]byte, 64)
	name, _, _ := bytes.Cut(heading[:runtime.Stack(heading, false)], []byte(" ["))
	return string(name)
}

func (u *untraced) made(a *allocation) bool { return a.handle > u.start }

func (u *untraced) changed(a *allocation) bool { return u.made(a) || u.sources[a] != nil }

// observe notes a run, which has an allocation for each of the program's bindings.
func (t *trace) observe(p *program, allocations []*allocation) {
	t.mu.Lock()
	defer t.mu.Unlock()
	u := &t.untraced
	early := slices.ContainsFunc(allocations, func(a *allocation) bool { return u.early[a] || t.wrote(a) })
	for i, a := range allocations {
		switch b := p.bindings[i]; {
		case b.operand != fresh && !b.written:
			continue
		case u.made(a):
			// It is a constant, if the trace uses it.
		case u.goroutine == goroutine():
			// A replay would leave this write out.
			t.recording.once = true
		case p.compiled:
			// Compiled functions on other goroutines may share a cache with this one.
			continue
		}
		u.sources[a], u.early[a] = append(u.sources[a], allocations...), early || u.early[a]
		if _, captured := t.buffers[a]; captured {
			t.outOfOrder("wrote a tensor that the function had used")
		}
	}
}

// watch ties the recording to the present value of a constant, and of all that it was computed from.
func (t *trace) watch(a *allocation) {
	if _, ok := t.recording.watched[a]; ok {
		return
	}
	t.recording.watched[a] = a.writes.Load()
	if t.untraced.early[a] {
		t.outOfOrder("read a tensor that the function had written")
	}
	for _, source := range t.untraced.sources[a] {
		t.recording.once = t.recording.once || !t.untraced.made(a)
		t.watch(source)
	}
}

func (t *trace) outOfOrder(deed string) {
	err := op.Errorf(ErrArgument, "an operator with no traced operand %s; pass that tensor as an input", deed)
	t.err = cmp.Or(t.err, error(err.In(t.name)))
}

// A traceSet holds the traces whose functions are running.
type traceSet struct {
	count   atomic.Int32
	members sync.Map
}

func (s *traceSet) during(t *trace, f func()) {
	s.members.Store(t, nil)
	s.count.Add(1)
	defer s.members.Delete(t)
	defer s.count.Add(-1)
	f()
}

func (s *traceSet) observe(p *program, allocations []*allocation) {
	if s.count.Load() == 0 {
		return
	}
	for t := range s.members.Range {
		t.(*trace).observe(p, allocations)
	}
}
