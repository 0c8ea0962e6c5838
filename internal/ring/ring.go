// Package ring carries byte streams between two processes through shared memory.
//
// A transfer costs no system call while the other side is awake. A side that has
// to wait may poll for a while, and then sleeps until the other wakes it.
package ring

import (
	"errors"
	"io"
	"sync/atomic"
	"time"
)

const (
	capacity = 1 << 20
	// lineBytes keeps words that different sides write out of one cache line, and out of its prefetched pair.
	lineBytes = 128
	// briefSpin is too short to be worth a system call that might spare it.
	briefSpin = time.Microsecond
)

var errCorrupt = errors.New("the shared ring's positions are corrupt")

// A ring is one direction of a [Conn], as it lies in shared memory. All zeros is an empty one.
type ring struct {
	writer, reader side
	closed         atomic.Uint32
	_              [lineBytes - 4]byte
	data           [capacity]byte
}

type side struct {
	// position counts all the bytes that this side has written or read.
	position atomic.Uint64
	_        [lineBytes - 8]byte
	asleep   atomic.Uint32
	// core is where a writer last ran when it woke the reader, or waited, counted from 1. It is only a hint.
	core atomic.Uint32
	_    [lineBytes - 8]byte
}

// A Conn is one process's end of a pair of rings. One goroutine at a time may read, and one write.
type Conn struct {
	in, out *ring
	spin    time.Duration
	// The other process can write anything to a ring, so each side keeps its own positions.
	read, written uint64
	// writable is where the outgoing ring was last seen to be full. It spares a look at the reader's cache line.
	writable uint64
}

// Poll spins until Read would return at once, and reports false if that takes too long.
// It gives up early if the other side was last seen on this core, where it cannot run until this one sleeps.
func (c *Conn) Poll() bool {
	return c.spinFor(min(c.spin, briefSpin)) || c.out.writer.noteCore() != c.in.writer.core.Load() && c.spinFor(c.spin)
}

func (c *Conn) spinFor(patience time.Duration) bool {
	// Reading the clock also paces the loads, which would slow the other side's stores.
	for start := time.Now(); c.in.stuck(&c.in.writer, c.read); {
		if time.Since(start) >= patience {
			return false
		}
	}
	return true
}

// Read waits for at least one byte. Once either end is closed it returns [io.EOF], whatever is unread.
func (c *Conn) Read(p []byte) (int, error) {
	slept := c.in.stuck(&c.in.writer, c.read)
	if !c.in.await(&c.in.reader, &c.in.writer, c.read) {
		return 0, io.EOF
	}
	if slept {
		c.out.writer.noteCore()
	}
	ready := c.in.writer.position.Load() - c.read
	if ready > capacity {
		return 0, errCorrupt
	}
	p = p[:min(len(p), int(ready))]
	n := copy(p, c.in.data[c.read%capacity:])
	copy(p[n:], c.in.data[:])
	c.read += uint64(len(p))
	c.in.reader.advance(c.read, &c.in.writer)
	return len(p), nil
}

// TryWrite writes as much of p as there is room for, and never waits.
func (c *Conn) TryWrite(p []byte) int {
	if uint64(len(p)) > c.writable-c.written {
		unread := c.written - c.out.reader.position.Load()
		c.writable = c.written + capacity - min(unread, capacity)
	}
	p = p[:min(len(p), int(c.writable-c.written))]
	n := copy(c.out.data[c.written%capacity:], p)
	copy(c.out.data[:], p[n:])
	c.written += uint64(len(p))
	c.out.writer.advance(c.written, &c.out.reader)
	return len(p)
}

// Write writes all of p, and waits for room as it needs.
func (c *Conn) Write(p []byte) (int, error) {
	n := c.TryWrite(p)
	for n < len(p) {
		if !c.out.await(&c.out.writer, &c.out.reader, c.written-capacity) {
			return n, io.ErrClosedPipe
		}
		if c.written-c.out.reader.position.Load() > capacity {
			return n, errCorrupt
		}
		n += c.TryWrite(p[n:])
	}
	return n, nil
}

// Close ends every wait in both processes. Any goroutine may call it.
func (c *Conn) Close() error {
	for _, r := range []*ring{c.in, c.out} {
		r.closed.Store(1)
		r.reader.wake()
		r.writer.wake()
	}
	return nil
}

// stuck reports whether the ring is open, and the other side still at a stale position.
func (r *ring) stuck(other *side, stale uint64) bool {
	return other.position.Load() == stale && r.closed.Load() == 0
}

// await sleeps while the ring is stuck, and reports false if it is closed.
func (r *ring) await(self, other *side, stale uint64) bool {
	for r.stuck(other, stale) {
		// This side sets its flag and then looks; the other moves and then looks. So one sees the other.
		self.asleep.Store(1)
		if r.stuck(other, stale) {
			futexWait(&self.asleep, 1)
		}
		self.asleep.Store(0)
	}
	return r.closed.Load() == 0
}

func (s *side) advance(position uint64, other *side) {
	s.position.Store(position)
	if other.asleep.Load() != 0 {
		s.noteCore()
		other.wake()
	}
}

func (s *side) noteCore() uint32 {
	core := currentCore() + 1
	if s.core.Load() != core {
		s.core.Store(core)
	}
	return core
}

func (s *side) wake() {
	s.asleep.Store(0)
	futexWake(&s.asleep)
}
