package driver

import (
	"cmp"
	"time"
)

// Mark implements [sdk.Timer] with an event.
func (s *Stream) Mark() error {
	if s.marks == len(s.events) {
		var event Handle
		if err := s.API.Check("creating an event", s.API.CreateEvent(&event, 0)); err != nil {
			return err
		}
		s.events = append(s.events, event)
	}
	s.marks++
	return s.API.Check("recording an event", s.API.RecordEvent(s.events[s.marks-1], s.Handle))
}

// Marks implements [sdk.Timer]. It adds up the gaps between neighbours, since a float32 holds a long one coarsely.
func (s *Stream) Marks() ([]time.Duration, error) {
	readings, err := make([]time.Duration, s.marks), s.Sync()
	s.marks = 0
	for i := 1; i < len(readings); i++ {
		var milliseconds float32
		err = cmp.Or(err, s.API.Check("reading an event", s.API.ElapsedTime(&milliseconds, s.events[i-1], s.events[i])))
		readings[i] = readings[i-1] + time.Duration(float64(milliseconds)*float64(time.Millisecond))
	}
	return readings, err
}
