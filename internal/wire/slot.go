package wire

import "context"

// A slot is the right to one request and its reply, and has room for their data.
//
// A caller may give a slot back before its reply comes, as a write does and a
// cancelled read must. Whoever takes it next waits for that reply first.
type slot struct {
	index uint16
	// staged is the slot's part of the shared memory, if there is any.
	staged []byte
	// pending says that done has yet to be received from.
	pending bool
	done    chan struct{}

	// While a reply is due, these are the inbox's.
	wantBytes int
	body      []byte
	failure   error
}

func newSlots(staging []byte) chan *slot {
	slots := make(chan *slot, slotCount)
	for i := range slotCount {
		s := &slot{index: uint16(i), done: make(chan struct{}, 1)}
		if staging != nil {
			s.staged = staging[i*slotBytes:][:slotBytes]
		}
		slots <- s
	}
	return slots
}

// call makes a request, waits, and copies the reply's data to dst.
func (c *Client) call(ctx context.Context, h header, dst []byte) error {
	s, err := c.acquire(ctx)
	if err != nil {
		return err
	}
	defer c.release(s)
	staged := h.kind == kindReadStaged
	wantBytes := len(dst)
	if staged {
		wantBytes = 0
	}
	if err := c.request(s, h, wantBytes); err != nil {
		return err
	}
	if err := c.await(ctx, s); err != nil {
		return err
	}
	switch {
	case s.failure != nil:
		return s.failure
	case staged:
		copy(dst, s.staged)
	default:
		copy(dst, s.body)
	}
	return nil
}

func (c *Client) acquire(ctx context.Context) (*slot, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	select {
	case s := <-c.free:
		if err := c.await(ctx, s); err != nil {
			c.release(s)
			return nil, err
		}
		return s, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-c.link.Alive.Done():
		return nil, c.lost()
	}
}

func (c *Client) release(s *slot) { c.free <- s }

// request sends a command whose reply has a body of wantBytes.
func (c *Client) request(s *slot, h header, wantBytes int) error {
	h.slot, s.wantBytes = s.index, wantBytes
	err := c.out.request(&frame{header: h}, s)
	s.pending = err == nil
	return err
}

func (c *Client) await(ctx context.Context, s *slot) error {
	if !s.pending {
		return nil
	}
	if c.in.poll(s) {
		<-s.done
		s.pending = false
		return nil
	}
	c.in.summon()
	select {
	case <-s.done:
		s.pending = false
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-c.link.Alive.Done():
		return c.lost()
	}
}
