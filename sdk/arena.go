package sdk

import (
	"slices"

	"github.com/tenon/tenon/core/op"
)

// layOutArena places each temporary and each scratch in the arena. Two share
// memory when no step needs both.
func (r *routine) layOutArena(buffers []op.Buffer) {
	lastUse := map[op.BufferID]int{}
	for i, step := range r.steps {
		for _, o := range step.operands {
			lastUse[o.buffer] = i
		}
	}
	var live arena
	offsets := map[op.BufferID]int{}
	for i := range r.steps {
		step := &r.steps[i]
		live.expire(i)
		for j, o := range step.operands {
			if o.buffer == absent || buffers[o.buffer].Role != op.Temporary {
				continue
			}
			if _, placed := offsets[o.buffer]; !placed {
				offsets[o.buffer] = live.place(buffers[o.buffer].Bytes, lastUse[o.buffer])
			}
			step.operands[j] = operand{inArena, offsets[o.buffer] + o.offset}
		}
		step.scratch = live.place(step.Scratch, i)
	}
	r.arenaBytes = live.size
}

type arena struct {
	spans []span // in order of address
	size  int
}

type span struct{ start, end, lastUse int }

func (a *arena) expire(step int) {
	a.spans = slices.DeleteFunc(a.spans, func(s span) bool { return s.lastUse < step })
}

// place takes the first gap that is wide enough.
func (a *arena) place(bytes, lastUse int) (offset int) {
	if bytes == 0 {
		return 0
	}
	bytes = roundUp(bytes, Alignment)
	i := 0
	for ; i < len(a.spans) && a.spans[i].start < offset+bytes; i++ {
		offset = a.spans[i].end
	}
	a.spans = slices.Insert(a.spans, i, span{offset, offset + bytes, lastUse})
	a.size = max(a.size, offset+bytes)
	return offset
}

func roundUp(n, multiple int) int { return (n + multiple - 1) / multiple * multiple }
