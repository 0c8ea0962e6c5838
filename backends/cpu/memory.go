package cpu

import (
	"fmt"
	"math"
	"os"
	"unsafe"

	"github.com/KimMachineGun/automemlimit/memlimit"

	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/sdk"
	"github.com/tenon/tenon/sdk/reference"
)

const (
	// overread is the readable memory that follows every block, so that a kernel
	// may load whole vectors at the end of a tensor.
	overread = 4096
	hugePage = 2 << 20
	// Blocks that would waste much of huge pages of their own share a mapping.
	largestShared = 8 * hugePage
	sharedBytes   = 64 * hugePage
)

// A heap hands out blocks on huge pages, which spare a tensor most of its page faults and TLB misses.
type heap struct {
	// room is the bytes that may still be handed out.
	room int
	// shared is the mapping that small blocks are being cut from.
	shared *mapping
	owners map[sdk.Ptr]*mapping
}

type mapping struct {
	start              sdk.Ptr
	bytes, cut, blocks int
}

// Alloc refuses to pass the memory limit, where the system would kill the process instead.
func (d *device) Alloc(bytes int) (sdk.Ptr, error) {
	h := &d.heap
	if bytes > h.room {
		return 0, fmt.Errorf("%w: %d bytes wanted, and %d left", core.ErrOutOfMemory, bytes, h.room)
	}
	m, err := h.mappingFor(bytes)
	if err != nil {
		return 0, err
	}
	block := m.start.Add(m.cut)
	m.cut, m.blocks = m.cut+wholePages(bytes), m.blocks+1
	h.owners[block], h.room = m, h.room-bytes
	return block, nil
}

func (h *heap) mappingFor(bytes int) (_ *mapping, err error) {
	if bytes > largestShared {
		return newMapping(bytes + overread)
	}
	if h.shared == nil || h.shared.cut+wholePages(bytes)+overread > h.shared.bytes {
		h.shared, err = newMapping(sharedBytes)
	}
	return h.shared, err
}

// newMapping rounds its size up to huge pages, for Linux to align it to one.
func newMapping(bytes int) (*mapping, error) {
	bytes = (bytes + hugePage - 1) &^ (hugePage - 1)
	start, err := reference.Device{}.Alloc(bytes)
	if err != nil {
		return nil, err
	}
	preferHugePages(bytesAt(start, bytes))
	return &mapping{start: start, bytes: bytes}, nil
}

func (d *device) Free(block sdk.Ptr, bytes int) error {
	h := &d.heap
	m := h.owners[block]
	delete(h.owners, block)
	h.room += bytes
	if m.blocks--; m.blocks > 0 {
		discard(bytesAt(block, wholePages(bytes)))
		return nil
	}
	if m == h.shared {
		h.shared = nil
	}
	return reference.Device{}.Free(m.start, m.bytes)
}

func wholePages(bytes int) int {
	page := os.Getpagesize()
	return (max(bytes, 1) + page - 1) &^ (page - 1)
}

func bytesAt(p sdk.Ptr, n int) []byte { return unsafe.Slice((*byte)(p.Host()), n) }

// memoryLimit returns the machine's memory, or its container's if that is less.
func memoryLimit() int {
	limit := uint64(math.MaxInt >> 1)
	for _, source := range []memlimit.Provider{memlimit.FromSystem, memlimit.FromCgroup} {
		if bytes, err := source(); err == nil {
			limit = min(limit, bytes)
		}
	}
	return int(limit)
}
