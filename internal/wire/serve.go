package wire

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/tenon/tenon/core/op"
)

// maxTextBytes bounds each of a failure's two texts.
const maxTextBytes = 16 << 10

// Serve passes a [Client]'s commands to handler, on the calling goroutine. It returns nil
// when the carrier ends, and otherwise the handler's error or what is wrong with a command.
// Staging is the memory of the client's [Link].
func Serve(carrier io.ReadWriter, staging []byte, handler Handler) error {
	s := &server{handler: handler, carrier: carrier, staging: staging, plans: newPlanDecoder()}
	commands := newFrameReader(carrier, MaxBodyBytes)
	poller, _ := carrier.(poller)
	for !s.hungUp {
		if poller != nil {
			commands.ready(poller) // to spare the next read its sleep
		}
		h, body, err := commands.next()
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			break
		}
		if err != nil {
			return err
		}
		if err := s.obey(h, body); err != nil {
			return err
		}
	}
	return nil
}

type server struct {
	handler Handler
	carrier io.Writer
	staging []byte
	plans   *planDecoder
	hungUp  bool

	// Each command reuses these.
	places    []Place
	data, out []byte
}

func (s *server) obey(h header, body []byte) error {
	if h.bytes < 0 {
		return malformed(h)
	}
	switch h.kind {
	case kindRun:
		return s.run(h, body)
	case kindFree:
		return s.handler.Free(Handle(h.id))
	case kindAlloc:
		return s.handler.Alloc(Handle(h.id), h.bytes)
	case kindDefine:
		plan, err := s.plans.decode(body)
		if err != nil {
			return err
		}
		return s.handler.Define(PlanID(h.id), plan)
	case kindRestartPlans:
		s.plans = newPlanDecoder()
		return nil
	case kindForget:
		return s.handler.Forget(PlanID(h.id))
	case kindWrite:
		return s.handler.Write(h.place(), body)
	case kindIdle:
		return s.handler.Idle()
	case kindTrace:
		return s.handler.Trace(string(body))
	default:
		return s.answer(h)
	}
}

func (s *server) run(h header, body []byte) error {
	if len(body)%placeBytes != 0 {
		return malformed(h)
	}
	s.places = s.places[:0]
	for ; len(body) > 0; body = body[placeBytes:] {
		s.places = append(s.places, Place{Handle(word(body, 0)), int(word(body, 1))})
	}
	return s.handler.Run(PlanID(h.id), s.places)
}

// answer obeys a command that has a reply.
func (s *server) answer(h header) (err error) {
	staged := h.kind == kindWriteStaged || h.kind == kindReadStaged
	if h.bytes > slotBytes || h.slot >= slotCount || staged && s.staging == nil {
		return malformed(h)
	}
	var failure *op.Error
	s.data = s.data[:0]
	switch h.kind {
	case kindWriteStaged:
		err = s.handler.Write(h.place(), s.staged(h))
	case kindReadStaged:
		failure, err = s.handler.Read(s.staged(h), h.place())
	case kindRead:
		s.data = slices.Grow(s.data, h.bytes)[:h.bytes]
		failure, err = s.handler.Read(s.data, h.place())
	case kindSync:
		err = s.handler.Sync()
	case kindStats:
		stats := s.handler.Stats()
		s.data = appendWords(s.data, uint64(stats.InUse), uint64(stats.Pooled), uint64(stats.Peak))
	default:
		err = malformed(h)
	}
	if err == nil {
		s.reply(h.slot, failure)
	}
	return err
}

func (s *server) staged(h header) []byte { return s.staging[int(h.slot)*slotBytes:][:h.bytes] }

func (s *server) reply(slot uint16, failure *op.Error) {
	f := frame{header: header{kind: kindDone, slot: slot}, data: s.data}
	if failure != nil {
		call, cause := clip(failure.Op), clip(failure.Cause)
		f.kind, f.id, f.offset, f.data = kindFailed, uint64(failure.Kind), len(call), []byte(call+cause)
	}
	s.out = f.appendTo(s.out[:0])
	_, err := s.carrier.Write(s.out)
	s.hungUp = err != nil
}

func clip(text string) string { return text[:min(len(text), maxTextBytes)] }

func malformed(h header) error { return fmt.Errorf("malformed command %+v", h) }
