package wire

import (
	"cmp"
	"context"
	"runtime"
	"sync"
	"sync/atomic"
)

const (
	// inlineBytes is the most that a write sends with its command, and so without waiting for a slot.
	inlineBytes = 32 << 10
	// maxCopiers leaves slots for the device to work on while the others are being copied.
	maxCopiers = slotCount * 3 / 4
)

// Write implements [Queue].
func (c *Client) Write(ctx context.Context, dst Place, src []byte) error {
	if len(src) > slotBytes {
		return inChunks(src, dst, func(src []byte, dst Place) error { return c.Write(ctx, dst, src) })
	}
	h := header{kind: kindWrite, id: uint64(dst.Handle), offset: dst.Offset}
	if len(src) <= inlineBytes || c.link.Staging == nil {
		return c.out.sendPaced(ctx, &frame{header: h, data: src})
	}
	s, err := c.acquire(ctx)
	if err != nil {
		return err
	}
	defer c.release(s)
	h.kind, h.bytes = kindWriteStaged, copy(s.staged, src)
	return c.request(s, h, 0)
}

// Read implements [Queue]. It does not touch dst after it returns.
func (c *Client) Read(ctx context.Context, dst []byte, src Place) error {
	if len(dst) > slotBytes {
		return inChunks(dst, src, func(dst []byte, src Place) error { return c.Read(ctx, dst, src) })
	}
	h := header{kind: kindRead, id: uint64(src.Handle), offset: src.Offset, bytes: len(dst)}
	if c.link.Staging != nil {
		h.kind = kindReadStaged
	}
	return c.call(ctx, h, dst)
}

// inChunks calls move on each slot-sized piece of data.
//
// Several goroutines take pieces in turn. One core cannot copy as fast as a GPU's
// bus, and while some of them copy, the backend works on the pieces of the others.
func inChunks(data []byte, at Place, move func([]byte, Place) error) error {
	var next atomic.Int64
	var copiers sync.WaitGroup
	errs := make([]error, min(len(data)/slotBytes+1, runtime.GOMAXPROCS(0), maxCopiers))
	for i := range errs {
		copiers.Go(func() {
			for errs[i] == nil {
				start := int(next.Add(slotBytes)) - slotBytes
				if start >= len(data) {
					return
				}
				errs[i] = move(data[start:min(start+slotBytes, len(data))], Place{at.Handle, at.Offset + start})
			}
		})
	}
	copiers.Wait()
	return cmp.Or(errs...)
}
