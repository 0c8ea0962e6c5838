package sdk

import (
	"errors"
	"math/bits"

	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
)

const faultSlots = 256

// A slotSet is a set of fault slots.
type slotSet [faultSlots / 64]uint64

func (s *slotSet) add(slot int) { s[slot/64] |= 1 << (slot % 64) }

func (s *slotSet) addAll(other *slotSet) {
	for i := range s {
		s[i] |= other[i]
	}
}

// firstShared returns the lowest slot that is in both sets.
func (s *slotSet) firstShared(other *slotSet) (slot int, ok bool) {
	for i := range s {
		if both := s[i] & other[i]; both != 0 {
			return 64*i + bits.TrailingZeros64(both), true
		}
	}
	return 0, false
}

// A faultTable follows failures that only the device can see, without waiting for it.
//
// Each run that can fail gets a slot: a word of device memory that its kernels
// may set. An allocation carries the slots of all the runs that it depends on.
// The words are read when a result is, or when no slot is left.
type faultTable struct {
	device   Device
	words    Ptr
	meanings [][]op.Error // of the codes, for each slot in use
	suspects map[*allocation]struct{}
	mover    *routine // of a code from the spare word to a slot
}

// A spare word follows the slots.
const (
	spareWordOffset = faultSlots * 4
	faultTableBytes = spareWordOffset + 4
)

func (f *faultTable) clear() error {
	return f.device.Write(f.words, make([]byte, faultTableBytes))
}

func (f *faultTable) full() bool { return len(f.meanings) == faultSlots }

func (f *faultTable) take(meanings []op.Error) (slot int, word Ptr, err error) {
	if f.words == 0 {
		if f.words, err = f.device.Alloc(faultTableBytes); err == nil {
			err = f.clear()
		}
		if err != nil {
			return 0, 0, err
		}
	}
	slot, f.meanings = len(f.meanings), append(f.meanings, meanings)
	return slot, f.words.Add(slot * dtype.I32.Size()), nil
}

// atFixedWord calls run with word set to an address that recurs, as a recording needs.
// A loop that reads each result always has the first slot. Any other run reports to the spare word, which is then moved to its slot.
func (f *faultTable) atFixedWord(word *Ptr, run func() error) (err error) {
	slot := *word
	if slot == f.words {
		return run()
	}
	if f.mover == nil {
		if f.mover, err = newMover(f.device); err != nil {
			return err
		}
	}
	*word = f.words.Add(spareWordOffset)
	err = run()
	return errors.Join(err, f.mover.run([]Ptr{*word, slot}, 0))
}

// newMover prepares a routine that moves its first word to its second, and leaves a zero.
func newMover(device Device) (*routine, error) {
	var b op.Builder
	from, to := b.Argument(op.View{DType: dtype.I32}), b.Argument(op.View{DType: dtype.I32})
	l := b.Loop(nil)
	l.Store(to, l.Raw(from))
	l.Store(from, l.Const(0, dtype.I32))
	l.End()
	return newRoutine(device, &b.Plan)
}

// suspect makes a depend on exactly the given slots.
func (f *faultTable) suspect(a *allocation, slots slotSet) {
	switch was, is := a.slots != (slotSet{}), slots != (slotSet{}); {
	case is && !was:
		f.suspects[a] = struct{}{}
	case was && !is:
		delete(f.suspects, a)
	}
	a.slots = slots
}

// settle waits for the device, fails what depends on a slot that is set, and frees all slots.
func (f *faultTable) settle() error {
	if len(f.meanings) == 0 {
		return nil
	}
	var codes [faultSlots]int32
	if err := f.device.Read(dtype.Bytes(codes[:len(f.meanings)]), f.words); err != nil {
		return err
	}
	var set slotSet
	for slot, meanings := range f.meanings {
		if code := int(codes[slot]); code < 0 || code > len(meanings) {
			return op.Errorf(op.ErrBackendLost, "a kernel reported the unknown fault %d", code)
		} else if code != 0 {
			set.add(slot)
		}
	}
	for a := range f.suspects {
		if slot, ok := a.slots.firstShared(&set); ok && a.failure == nil {
			a.failure = &f.meanings[slot][codes[slot]-1]
		}
		a.slots = slotSet{}
	}
	clear(f.suspects)
	f.meanings = f.meanings[:0]
	if set == (slotSet{}) {
		return nil
	}
	return f.clear()
}
