package sdk

import "slices"

const (
	// A replay costs about as much as this many launches.
	fewestRecordedSteps = 3
	replayCacheSize     = 64
)

// A replayCache holds a routine's recordings. Each is good for one set of
// addresses. The pool gives a steady loop the same few sets again and again, so
// a set is recorded when it comes a second time.
type replayCache struct {
	entries []*replayEntry // the most recently used first
}

type replayEntry struct {
	origins   []Ptr
	arena     Ptr
	recording Recording
}

func (c *replayCache) run(recorder Recorder, r *routine, origins []Ptr, arena Ptr) (err error) {
	if len(r.steps) < fewestRecordedSteps {
		return r.run(origins, arena)
	}
	i := slices.IndexFunc(c.entries, func(e *replayEntry) bool { return e.arena == arena && slices.Equal(e.origins, origins) })
	if i < 0 {
		c.keepAtMost(replayCacheSize - 1)
		c.entries = slices.Insert(c.entries, 0, &replayEntry{origins: slices.Clone(origins), arena: arena})
		return r.run(origins, arena)
	}
	entry := c.entries[i]
	copy(c.entries[1:], c.entries[:i])
	c.entries[0] = entry
	if entry.recording == nil {
		if entry.recording, err = recorder.Record(func() error { return r.run(origins, arena) }); err != nil {
			entry.recording = nil
			return err
		}
	}
	return entry.recording.Replay()
}

func (c *replayCache) keepAtMost(n int) {
	n = min(n, len(c.entries))
	for _, e := range c.entries[n:] {
		if e.recording != nil {
			e.recording.Release()
		}
	}
	c.entries = c.entries[:n]
}

func (c *replayCache) release() { c.keepAtMost(0) }
