package sdk

import (
	"errors"
	"math/bits"
	"slices"

	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/internal/wire"
)

const (
	// Blocks up to smallBlock are cut from slabs, since a driver's allocation is slow and coarse.
	smallBlock = 64 << 10
	slabBytes  = 2 << 20
	// The pool may hold as much again as was ever in use, and this much more.
	poolSlack = 256 << 20
)

// A pool keeps a device's freed blocks for reuse. A device works in order, so a
// block can be given out again while queued work still uses it.
type pool struct {
	device Device
	limit  int // on the bytes taken from the device; 0 for none

	free    map[int][]block // by size
	current *slab           // that new small blocks are cut from
	taken   int
	inUse   int
	peak    int
}

// A slab is one allocation from the device.
type slab struct {
	start      Ptr
	bytes, cut int
	blocksOut  int
}

type block struct {
	start Ptr
	bytes int
	slab  *slab
}

// blockSize rounds up by at most a sixteenth, so that near sizes share blocks.
func blockSize(bytes int) int {
	return roundUp(bytes, max(Alignment, 1<<bits.Len(uint(bytes))>>5))
}

func (p *pool) get(bytes int) (b block, err error) {
	if bytes == 0 {
		return block{}, nil
	}
	size := blockSize(bytes)
	if list := p.free[size]; len(list) > 0 {
		b, p.free[size] = list[len(list)-1], list[:len(list)-1]
	} else if b, err = p.cut(size); err != nil {
		return block{}, err
	}
	b.slab.blocksOut++
	p.inUse += size
	p.peak = max(p.peak, p.inUse)
	return b, nil
}

func (p *pool) put(b block) {
	if b.slab != nil {
		b.slab.blocksOut--
		p.inUse -= b.bytes
		p.free[b.bytes] = append(p.free[b.bytes], b)
	}
}

func (p *pool) cut(size int) (b block, err error) {
	s := p.current
	switch {
	case size > smallBlock:
		s, err = p.newSlab(size)
	case s == nil || s.cut+size > s.bytes:
		s, err = p.newSlab(p.smallSlabBytes(size))
		p.current = s
	}
	if err != nil {
		return block{}, err
	}
	b = block{start: s.start.Add(s.cut), bytes: size, slab: s}
	s.cut += size
	return b, nil
}

// smallSlabBytes keeps a slab from taking much of a tight limit.
func (p *pool) smallSlabBytes(size int) int {
	if p.limit == 0 {
		return slabBytes
	}
	return max(size, min(slabBytes, p.limit/64))
}

func (p *pool) newSlab(bytes int) (*slab, error) {
	if p.taken+bytes <= 2*max(p.peak, p.inUse+bytes)+poolSlack {
		if s, err := p.allocate(bytes); !errors.Is(err, core.ErrOutOfMemory) {
			return s, err
		}
	}
	if err := p.trim(); err != nil {
		return nil, err
	}
	s, err := p.allocate(bytes)
	if errors.Is(err, core.ErrOutOfMemory) {
		err = op.Errorf(op.ErrOutOfMemory, "no room for %d bytes, with %d in use and a limit of %d", bytes, p.inUse, p.limit)
	}
	return s, err
}

func (p *pool) allocate(bytes int) (*slab, error) {
	if p.limit > 0 && p.taken+bytes > p.limit {
		return nil, core.ErrOutOfMemory
	}
	start, err := p.device.Alloc(bytes)
	if err != nil {
		return nil, err
	}
	p.taken += bytes
	return &slab{start: start, bytes: bytes}, nil
}

// trim gives the device back every slab that has no block in use.
func (p *pool) trim() error {
	if err := p.device.Sync(); err != nil {
		return err
	}
	unused := map[*slab]bool{}
	for size, list := range p.free {
		p.free[size] = slices.DeleteFunc(list, func(b block) bool {
			if b.slab.blocksOut == 0 {
				unused[b.slab] = true
			}
			return unused[b.slab]
		})
	}
	if unused[p.current] {
		p.current = nil
	}
	for s := range unused {
		if err := p.device.Free(s.start, s.bytes); err != nil {
			return err
		}
		p.taken -= s.bytes
	}
	return nil
}

func (p *pool) stats() wire.MemoryStats {
	return wire.MemoryStats{InUse: p.inUse, Pooled: p.taken - p.inUse, Peak: p.peak}
}
