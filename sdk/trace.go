package sdk

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/core/op"
)

// traceBatch bounds the kernels that a tracer times before it waits for them.
const traceBatch = 512

// A tracer times each kernel and transfer, and writes them down in Chrome's trace format.
// A session that is not traced has a nil one.
type tracer struct {
	timer Timer
	log   hclog.Logger
	file  *traceFile // nil once a write has failed

	// Each pending event lies between two marks, and the first mark was queued at batchStart.
	pending    []traceEvent
	batchStart time.Time
}

// A traceEvent is what the format calls a complete event. Its times are microseconds.
type traceEvent struct {
	Name     string    `json:"name"`
	Category string    `json:"cat"`
	Phase    string    `json:"ph"`
	Start    float64   `json:"ts"`
	Duration float64   `json:"dur"`
	Process  int       `json:"pid"`
	Thread   int       `json:"tid"`
	Args     traceArgs `json:"args"`
}

type traceArgs struct {
	Call    string      `json:"call,omitempty"`
	Kernel  string      `json:"kernel,omitempty"`
	Inputs  []string    `json:"inputs,omitempty"`
	Outputs []string    `json:"outputs,omitempty"`
	Launch  core.Launch `json:"launch,omitzero"`
	Bytes   int         `json:"bytes,omitempty"`
}

func (s *session) Trace(path string) error {
	file, err := createTraceFile(path)
	if err != nil {
		return fmt.Errorf("starting the trace: %w", err)
	}
	timer, ok := s.device.(Timer)
	if !ok {
		timer = &hostTimer{device: s.device}
	}
	s.tracer = &tracer{timer: timer, log: s.log, file: file}
	return nil
}

// instrument makes a routine time its kernels, so one that is not traced pays nothing.
func (t *tracer) instrument(r *routine, plan *op.Plan) {
	if t == nil {
		return
	}
	plan.Replay = false // a recording would hide its kernels
	operator, _, _ := strings.Cut(plan.Name, "(")
	for i := range r.steps {
		step := &r.steps[i]
		reads, writes := step.source.Operands()
		event := traceEvent{Name: cmp.Or(operator, step.Name), Category: "kernel", Args: traceArgs{
			Call: plan.Name, Kernel: step.Name, Inputs: describe(reads), Outputs: describe(writes), Launch: step.Launch,
		}}
		run := step.Run
		step.Run = func(operands []Ptr, scratch Ptr) error {
			return t.measure(event, func() error { return run(operands, scratch) })
		}
	}
}

func describe(views []*op.View) (texts []string) {
	for _, v := range views {
		if v.Present() {
			texts = append(texts, v.String())
		}
	}
	return texts
}

// transfer does a copy to or from the device.
func (t *tracer) transfer(name string, bytes int, move func() error) error {
	if t == nil {
		return move()
	}
	return t.measure(traceEvent{Name: name, Category: "transfer", Args: traceArgs{Bytes: bytes}}, move)
}

func (t *tracer) measure(event traceEvent, work func() error) error {
	if len(t.pending) == 0 {
		t.batchStart = time.Now()
	}
	if err := t.timer.Mark(); err != nil {
		return err
	}
	t.pending = append(t.pending, event)
	if err := cmp.Or(work(), t.timer.Mark()); err != nil || len(t.pending) < traceBatch {
		return err
	}
	return t.flush()
}

// flush waits for the pending events and writes them. A full disk ends the trace, but not the device.
func (t *tracer) flush() error {
	if t == nil || len(t.pending) == 0 {
		return nil
	}
	events := t.pending
	t.pending = t.pending[:0]
	marks, err := t.timer.Marks()
	if err != nil || t.file == nil {
		return err
	}
	if len(marks) != 2*len(events) {
		return fmt.Errorf("the device's timer gave %d marks of %d", len(marks), 2*len(events))
	}
	for i := range events {
		e, start, end := &events[i], marks[2*i], marks[2*i+1]
		e.Phase, e.Process, e.Thread = "X", t.file.process, t.file.process
		e.Start, e.Duration = microseconds(t.batchStart.Sub(t.file.created)+start), microseconds(end-start)
	}
	if err := t.file.append(events); err != nil {
		t.log.Warn("the trace ends early", "error", err)
		t.file = nil
	}
	return nil
}

func microseconds(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }

// A hostTimer stands in for a device's own, by waiting for the device at each mark.
type hostTimer struct {
	device Device
	first  time.Time
	marks  []time.Duration
}

func (h *hostTimer) Mark() error {
	err := h.device.Sync()
	if len(h.marks) == 0 {
		h.first = time.Now()
	}
	h.marks = append(h.marks, time.Since(h.first))
	return err
}

func (h *hostTimer) Marks() ([]time.Duration, error) {
	marks := h.marks
	h.marks = h.marks[:0]
	return marks, nil
}

// A traceFile is whole JSON after each write, so it is of use even if the program never closes its device.
type traceFile struct {
	file    *os.File
	created time.Time
	process int
	end     int64 // where the footer starts
}

const traceFooter = "\n]}\n"

func createTraceFile(path string) (*traceFile, error) {
	file, err := os.Create(path)
	if err != nil {
		return nil, err
	}
	f := &traceFile{file: file, created: time.Now(), process: os.Getpid()}
	// Viewers show this first event's name as the track's.
	return f, f.write(fmt.Appendf(nil, `{"traceEvents": [
{"name":"process_name","ph":"M","pid":%d,"args":{"name":"tenon device"}}`, f.process))
}

func (f *traceFile) append(events []traceEvent) error {
	var text []byte
	for _, event := range events {
		line, err := json.Marshal(event)
		if err != nil {
			return err
		}
		text = append(append(text, ",\n"...), line...)
	}
	return f.write(text)
}

func (f *traceFile) write(text []byte) error {
	_, err := f.file.WriteAt(append(text, traceFooter...), f.end)
	f.end += int64(len(text))
	return err
}
