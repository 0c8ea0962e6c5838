package process

import (
	"io"
	"slices"

	"github.com/tenon/tenon/internal/wire/controlpb"
)

// chunkBytes keeps well under the 4 MiB that a gRPC server accepts.
const chunkBytes = 1 << 20

// A streamCarrier makes either end of the Carry call a byte stream.
type streamCarrier struct {
	stream interface {
		Send(*controlpb.Chunk) error
		Recv() (*controlpb.Chunk, error)
	}
	unread []byte
}

// Read reports any end of the stream as [io.EOF]. Why a process went is learnt from its exit.
func (c *streamCarrier) Read(p []byte) (int, error) {
	for len(c.unread) == 0 {
		chunk, err := c.stream.Recv()
		if err != nil {
			return 0, io.EOF
		}
		c.unread = chunk.GetData()
	}
	n := copy(p, c.unread)
	c.unread = c.unread[n:]
	return n, nil
}

func (c *streamCarrier) Write(p []byte) (n int, err error) {
	for chunk := range slices.Chunk(p, chunkBytes) {
		// gRPC may keep a message after Send returns, and the caller reuses p.
		if err := c.stream.Send(&controlpb.Chunk{Data: slices.Clone(chunk)}); err != nil {
			return n, err
		}
		n += len(chunk)
	}
	return n, nil
}

// Close has nothing to do: the stream ends with its context.
func (*streamCarrier) Close() error { return nil }
