package wire

import (
	"context"
	"io"
	"sync"

	"github.com/tenon/tenon/core/op"
)

// A Link is what joins a [Client] to a backend.
type Link struct {
	// Carrier takes commands and gives replies. Close ends its waits.
	Carrier io.ReadWriteCloser
	// Staging is [StagingBytes] of memory that the backend shares, or nil.
	Staging []byte
	// Alive ends when the backend does, with a cause of kind [op.ErrBackendLost].
	Alive context.Context
	// Abort ends Alive, for a carrier that broke or a backend that sent nonsense.
	Abort func(error)
}

// A Client is a [Queue] that encodes its calls for [Serve].
type Client struct {
	link Link
	in   *inbox
	out  *outbox
	// free has the slots that no caller holds.
	free    chan *slot
	workers sync.WaitGroup

	plansMu sync.Mutex
	plans   *planEncoder
}

var _ Queue = (*Client)(nil)

// NewClient returns a client that works until link.Alive ends.
func NewClient(link Link) *Client {
	in := newInbox(link.Carrier, link.Alive.Done())
	c := &Client{link: link, in: in, out: newOutbox(link.Carrier, in), free: newSlots(link.Staging), plans: newPlanEncoder()}
	for _, work := range []func() error{c.out.flush, c.in.receive} {
		c.workers.Go(func() {
			if err := work(); err != nil {
				link.Abort(err)
			}
		})
	}
	c.workers.Go(func() {
		<-link.Alive.Done()
		c.out.close(c.lost())
		_ = link.Carrier.Close() // the backend is gone, and its cause is the error that counts
		for range slotCount {
			<-c.free
		}
	})
	return c
}

// Wait returns when the link has ended, and nothing will touch its carrier or its staging memory again.
func (c *Client) Wait() { c.workers.Wait() }

func (c *Client) lost() error { return context.Cause(c.link.Alive) }

// Define implements [Queue]. It refuses a plan over [MaxBodyBytes] with [op.ErrArgument].
func (c *Client) Define(id PlanID, plan *op.Plan) error {
	c.plansMu.Lock()
	defer c.plansMu.Unlock()
	piece, refusal := c.plans.encode(plan)
	if refusal == nil {
		return c.out.send(&frame{header: header{kind: kindDefine, id: uint64(id)}, data: piece})
	}
	c.plans = newPlanEncoder()
	if err := c.out.send(&frame{header: header{kind: kindRestartPlans}}); err != nil {
		return err
	}
	return op.Errorf(op.ErrArgument, "the plan cannot be sent: %v", refusal)
}

// Forget implements [Queue].
func (c *Client) Forget(id PlanID) error {
	return c.out.send(&frame{header: header{kind: kindForget, id: uint64(id)}})
}

// Run implements [Queue].
func (c *Client) Run(ctx context.Context, id PlanID, places []Place) error {
	return c.out.sendPaced(ctx, &frame{header: header{kind: kindRun, id: uint64(id)}, places: places})
}

// Alloc implements [Queue].
func (c *Client) Alloc(handle Handle, bytes int) error {
	return c.out.send(&frame{header: header{kind: kindAlloc, id: uint64(handle), bytes: bytes}})
}

// Free implements [Queue].
func (c *Client) Free(handle Handle) error {
	return c.out.send(&frame{header: header{kind: kindFree, id: uint64(handle)}})
}

// Trace calls [Handler.Trace].
func (c *Client) Trace(path string) error {
	return c.out.send(&frame{header: header{kind: kindTrace}, data: []byte(path)})
}

// Sync implements [Queue].
func (c *Client) Sync(ctx context.Context) error { return c.call(ctx, header{kind: kindSync}, nil) }

// Stats implements [Queue].
func (c *Client) Stats(ctx context.Context) (MemoryStats, error) {
	b := make([]byte, 3*wordBytes)
	if err := c.call(ctx, header{kind: kindStats}, b); err != nil {
		return MemoryStats{}, err
	}
	return MemoryStats{InUse: int(word(b, 0)), Pooled: int(word(b, 1)), Peak: int(word(b, 2))}, nil
}
