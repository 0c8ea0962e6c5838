// Package workers spreads a kernel's tasks over the processor's cores.
package workers

import (
	"runtime"
	"sync/atomic"
	"time"
)

// patience is how long a thread polls before it sleeps. It covers the gap between
// the kernels of a busy program, since waking a thread costs more than many of them.
const patience = 200 * time.Microsecond

// A Pool is a fixed set of workers. Worker 0 is the goroutine that calls [Pool.Run].
type Pool struct {
	helpers []*sleeper
	caller  *sleeper
	closed  atomic.Bool

	// The job. It is written before offer, and read only by a worker that holds one of its tasks.
	work  func(worker, task int)
	tasks int

	// offer holds the number of unclaimed tasks, above the number of workers that may claim them.
	offer      padded
	unfinished padded
}

const workerBits = 16

// A padded counter has a cache line to itself.
type padded struct {
	_ [64]byte
	atomic.Int64
	_ [56]byte
}

// New starts a pool of the given number of workers, which use no CPU while it is idle.
func New(size int) *Pool {
	p := &Pool{caller: newSleeper()}
	for worker := 1; worker < size; worker++ {
		helper := newSleeper()
		p.helpers = append(p.helpers, helper)
		go p.help(worker, helper)
	}
	return p
}

// Size returns the number of workers.
func (p *Pool) Size() int { return len(p.helpers) + 1 }

// Close ends the workers.
func (p *Pool) Close() {
	p.closed.Store(true)
	for _, helper := range p.helpers {
		helper.wake()
	}
}

// Run calls work once for each task in [0, tasks), on workers numbered below threads, and waits.
// Tasks start in order on whichever worker is free, so a result must not depend on the worker.
// Run does not allocate, and is not reentrant.
func (p *Pool) Run(threads, tasks int, work func(worker, task int)) {
	threads = min(threads, tasks, p.Size())
	if threads <= 1 {
		for task := range tasks {
			work(0, task)
		}
		return
	}
	p.work, p.tasks = work, tasks
	p.unfinished.Store(int64(tasks))
	p.offer.Store(int64(tasks)<<workerBits | int64(threads))
	for _, helper := range p.helpers[:threads-1] {
		helper.wake()
	}
	p.drain(0)
	// Yielding would cost the caller its thread, to which it is locked.
	p.caller.await(func() bool { return p.unfinished.Load() == 0 }, func() {})
}

func (p *Pool) help(worker int, self *sleeper) {
	wanted := func() bool { return invites(p.offer.Load(), worker) || p.closed.Load() }
	for !p.closed.Load() {
		self.await(wanted, runtime.Gosched)
		if p.drain(worker) {
			p.caller.wake()
		}
	}
}

func invites(offer int64, worker int) bool {
	return offer>>workerBits > 0 && worker < int(offer&(1<<workerBits-1))
}

// drain runs tasks until none is left to claim, and reports whether that finished the job.
func (p *Pool) drain(worker int) (finished bool) {
	done := int64(0)
	for offer := p.offer.Load(); invites(offer, worker); offer = p.offer.Load() {
		if p.offer.CompareAndSwap(offer, offer-1<<workerBits) {
			p.work(worker, p.tasks-int(offer>>workerBits))
			done++
		}
	}
	return done > 0 && p.unfinished.Add(-done) == 0
}

// A sleeper is a goroutine that waits for a condition which others bring about.
type sleeper struct {
	asleep atomic.Bool
	bell   chan struct{}
}

func newSleeper() *sleeper { return &sleeper{bell: make(chan struct{}, 1)} }

// await returns once ready holds. Whoever makes it hold calls wake afterwards.
func (s *sleeper) await(ready func() bool, yield func()) {
	const pollsPerClockRead = 1024
	var start time.Time
	for polls := 1; !ready(); polls++ {
		switch {
		case polls%pollsPerClockRead != 0:
		case start.IsZero():
			start = time.Now()
		case time.Since(start) > patience:
			s.sleep(ready)
			start = time.Time{}
		case polls%(16*pollsPerClockRead) == 0:
			yield()
		}
	}
}

func (s *sleeper) sleep(ready func() bool) {
	s.asleep.Store(true)
	// Whichever side clears the flag decides whether the bell rings.
	if !ready() || !s.asleep.CompareAndSwap(true, false) {
		<-s.bell
	}
}

func (s *sleeper) wake() {
	if s.asleep.Load() && s.asleep.CompareAndSwap(true, false) {
		s.bell <- struct{}{}
	}
}
