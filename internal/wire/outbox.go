package wire

import (
	"context"
	"io"
	"sync"
	"time"
)

const (
	// backlogLimit is how far senders may run ahead of the carrier before they wait.
	backlogLimit = 1 << 20
	// heldBytes bounds the frees that wait for another command to carry them.
	heldBytes = 4 << 10
	// idlePeriod is how long a device is left alone before it is told so.
	idlePeriod = 2 * time.Second
)

// A tryWriter is a carrier that can take bytes without waiting.
type tryWriter interface {
	TryWrite(p []byte) int
}

// An outbox puts frames on a carrier in order. What the carrier cannot take at once
// joins a backlog, which one goroutine sends in batches. So the lock is never held
// across a wait, and a caller with a context gets past senders who are stuck.
type outbox struct {
	carrier io.Writer
	direct  tryWriter // nil if every write may wait
	in      *inbox

	mu       sync.Mutex
	filled   sync.Cond
	drained  chan struct{} // is closed, and replaced, when a long backlog is taken
	backlog  []byte
	flushing bool
	err      error

	// A timer looks at these, so that a send need not touch the clock.
	idleTimer       *time.Timer
	timing, stirred bool
}

func newOutbox(carrier io.Writer, in *inbox) *outbox {
	o := &outbox{carrier: carrier, in: in, drained: make(chan struct{})}
	o.direct, _ = carrier.(tryWriter)
	o.filled.L = &o.mu
	return o
}

// send queues a command at once.
func (o *outbox) send(f *frame) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.put(f)
}

// sendPaced queues a command, after waiting while the backlog is long.
func (o *outbox) sendPaced(ctx context.Context, f *frame) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	for len(o.backlog) > backlogLimit {
		drained := o.drained
		o.mu.Unlock()
		select {
		case <-drained:
		case <-ctx.Done():
		}
		o.mu.Lock()
		if err := ctx.Err(); err != nil {
			return err
		}
	}
	return o.put(f)
}

// request queues a command whose reply goes to s. It never waits, since slots are few.
func (o *outbox) request(f *frame, s *slot) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if err := o.put(f); err != nil {
		return err
	}
	o.in.expect(s)
	return nil
}

func (o *outbox) put(f *frame) error {
	if o.err != nil {
		return o.err
	}
	o.stirred = true
	if !o.timing {
		o.timing, o.idleTimer = true, time.AfterFunc(idlePeriod, o.checkIdle)
	}
	o.write(f)
	return nil
}

func (o *outbox) write(f *frame) {
	o.backlog = f.appendTo(o.backlog)
	// A free has no effect that shows before the next command, and each write costs both sides a cache miss.
	if o.flushing || f.kind == kindFree && len(o.backlog) < heldBytes {
		return
	}
	if o.direct != nil {
		sent := o.direct.TryWrite(o.backlog)
		o.backlog = append(o.backlog[:0], o.backlog[sent:]...)
	}
	if len(o.backlog) > 0 {
		o.flushing = true
		o.filled.Signal()
	}
}

// checkIdle tells the backend when a whole period has passed without a command. No timer runs after that.
func (o *outbox) checkIdle() {
	o.mu.Lock()
	defer o.mu.Unlock()
	switch {
	case o.err != nil:
	case o.stirred || o.flushing || o.in.due.Load() > 0:
		o.in.summon() // no caller waits for the reply to a write
		o.stirred = false
		o.idleTimer.Reset(idlePeriod)
	default:
		o.timing = false
		o.write(&frame{header: header{kind: kindIdle}})
	}
}

// flush sends the backlog until the outbox is closed or the carrier fails.
func (o *outbox) flush() error {
	var batch []byte
	for {
		if batch = o.nextBatch(recycle(batch)); batch == nil {
			return nil
		}
		if _, err := o.carrier.Write(batch); err != nil {
			return err
		}
	}
}

// nextBatch waits for a backlog and trades spare for it. It returns nil once the outbox is closed.
func (o *outbox) nextBatch(spare []byte) []byte {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.flushing = o.flushing && len(o.backlog) > 0
	for !o.flushing && o.err == nil {
		o.filled.Wait()
	}
	if o.err != nil {
		return nil
	}
	return o.takeBacklog(spare)
}

func (o *outbox) takeBacklog(spare []byte) (batch []byte) {
	if batch, o.backlog = o.backlog, spare; len(batch) > backlogLimit {
		close(o.drained)
		o.drained = make(chan struct{})
	}
	return batch
}

// close fails every waiting and later sender with err.
func (o *outbox) close(err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.err = err
	o.takeBacklog(nil)
	if o.timing {
		o.idleTimer.Stop()
	}
	o.filled.Signal()
}
