package wire

import (
	"fmt"
	"io"
	"sync"
	"sync/atomic"

	"github.com/tenon/tenon/core/op"
)

// A poller is a carrier that can watch for bytes without sleeping.
type poller interface {
	// Poll spins for a short while, and reports whether Read would return at once.
	Poll() bool
}

// An inbox hands each reply to its slot.
//
// A read of the carrier cannot be cancelled, so one goroutine does any that may sleep.
// Waking it costs more than a small operator does, so a caller first polls for its own reply.
type inbox struct {
	poller poller // nil if every read may sleep
	// awaited has the slots whose replies are due, in order.
	awaited chan *slot
	// due counts them, and the one that a reader has taken.
	due atomic.Int32
	// summons asks the goroutine to read all that is due.
	summons chan struct{}
	stop    <-chan struct{}

	reading sync.Mutex
	replies *frameReader
	broken  error
}

func newInbox(carrier io.Reader, stop <-chan struct{}) *inbox {
	in := &inbox{
		awaited: make(chan *slot, slotCount), summons: make(chan struct{}, 1), stop: stop,
		replies: newFrameReader(carrier, slotBytes),
	}
	in.poller, _ = carrier.(poller)
	return in
}

// expect notes that the next request's reply goes to s.
func (in *inbox) expect(s *slot) {
	in.due.Add(1)
	in.awaited <- s
}

// poll takes replies until s has its own, and reports whether it has. It gives up rather than sleep.
func (in *inbox) poll(s *slot) bool {
	if in.poller != nil && in.reading.TryLock() {
		defer in.reading.Unlock()
		for len(s.done) == 0 && in.broken == nil && in.replies.ready(in.poller) {
			in.deliver()
		}
	}
	return len(s.done) > 0
}

func (in *inbox) summon() {
	select {
	case in.summons <- struct{}{}:
	default:
	}
}

// receive answers each summons, until stop is closed or the replies break.
func (in *inbox) receive() (err error) {
	for err == nil {
		select {
		case <-in.summons:
			err = in.drain()
		case <-in.stop:
			return nil
		}
	}
	return err
}

func (in *inbox) drain() error {
	in.reading.Lock()
	defer in.reading.Unlock()
	for len(in.awaited) > 0 && in.broken == nil {
		in.deliver()
	}
	return in.broken
}

// deliver reads the next reply, which must be due.
func (in *inbox) deliver() {
	s := <-in.awaited
	h, body, err := in.replies.next()
	if err == nil {
		err = s.accept(h, body)
	}
	if in.broken = err; err == nil {
		in.due.Add(-1)
		s.done <- struct{}{}
	}
}

func (s *slot) accept(h header, body []byte) error {
	switch {
	case h.slot != s.index:
		return fmt.Errorf("a reply for slot %d came in place of one for %d", h.slot, s.index)
	case h.kind == kindDone && len(body) == s.wantBytes:
		s.body, s.failure = append(s.body[:0], body...), nil
	case h.kind == kindFailed && h.offset >= 0 && h.offset <= len(body):
		s.failure = &op.Error{Kind: ErrorKind(h.id), Op: string(body[:h.offset]), Cause: string(body[h.offset:])}
	default:
		return fmt.Errorf("malformed reply %+v with %d bytes", h, len(body))
	}
	return nil
}

// ErrorKind returns the kind that a backend sent as a number. One that the host does not know is [op.ErrUnsupported].
func ErrorKind(number uint64) op.ErrorKind {
	if number < uint64(op.ErrShape) || number > uint64(op.ErrBackendLost) {
		return op.ErrUnsupported
	}
	return op.ErrorKind(number)
}
