package core

import (
	"cmp"
	"sync"

	"github.com/tenon/tenon/core/op"
)

// A trace gathers the operators of a compiled function into one plan.
type trace struct {
	device *Device
	name   string
	inputs int

	mu        sync.Mutex
	builder   *op.Builder // nil when the trace has ended
	err       error       // the first call that was refused
	arguments []binding
	buffers   map[*allocation]op.BufferID // of those that are captured
	written   map[op.BufferID]bool
	untraced  untraced
	recording *recording
}

var (
	errNoFunction = op.Errorf(ErrArgument, "the compiled function is nil")
	errTraceEnded = op.Errorf(ErrArgument, "a traced tensor was used after its function returned")
)

// record traces f on tensors that are laid out as the inputs are. It returns a retained recording, or else f's failed results.
func record(d *Device, f func(...*Tensor) []*Tensor, inputs []*Tensor) (*recording, []*Tensor) {
	t := &trace{
		device: d, untraced: newUntraced(d), inputs: len(inputs), builder: d.newBuilder(),
		buffers: map[*allocation]op.BufferID{}, written: map[op.BufferID]bool{},
		recording: &recording{watched: map[*allocation]uint32{}},
	}
	var views []op.View
	views, t.arguments = sharing(nil).bind(t.builder, inputs)
	t.name = describe("compiled", views)
	t.builder.Plan.Name, t.builder.Plan.Replay = t.name, true

	var results []*Tensor
	d.traces.during(t, func() { results = f(t.tensors(views)...) })
	t.recording.refs.Store(1)
	if err := t.finish(results); err != nil {
		t.recording.release()
		return nil, failed(d, err, len(results))
	}
	return t.recording, nil
}

func (t *trace) tensors(views []op.View) []*Tensor {
	tensors := make([]*Tensor, len(views))
	for i, v := range views {
		if v.Present() {
			tensors[i] = &Tensor{view: &v, device: t.device, trace: t}
		}
	}
	return tensors
}

// record adds a call, whose first dstCount operands are destinations.
func (t *trace) record(c Bound, operands []*Tensor, dstCount int) ([]*Tensor, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.builder == nil {
		return nil, errTraceEnded
	}
	views, before := t.views(operands), len(t.builder.Plan.Steps)
	outputs, err := c.lower(t.builder, views[:dstCount], views[dstCount:])
	t.err = cmp.Or(t.err, err)
	for buffer, written := range writtenBuffers(t.builder.Plan.Steps[before:]) {
		t.written[buffer] = t.written[buffer] || written
	}
	return t.tensors(outputs), err
}

// views returns retained operands as the plan sees them.
func (t *trace) views(operands []*Tensor) []op.View {
	views := layouts(operands)
	for i, x := range operands {
		if x != nil && x.trace == nil {
			views[i].Buffer = t.capture(x.claim.allocation)
		}
	}
	return views
}

// capture makes a whole allocation an argument of the plan.
func (t *trace) capture(a *allocation) op.BufferID {
	buffer, ok := t.buffers[a]
	if ok {
		return buffer
	}
	whole := op.View{DType: U8, Shape: []int{a.bytes}, Strides: []int{1}}
	buffer = t.builder.Argument(whole).Buffer
	t.buffers[a] = buffer
	t.arguments = append(t.arguments, binding{operand: t.inputs + len(t.recording.captured)})
	t.recording.captured = append(t.recording.captured, home{device: t.device}.newTensor(a, &whole))
	if t.untraced.changed(a) {
		t.watch(a)
	}
	return buffer
}

// wrote reports whether a recorded operator writes to a.
func (t *trace) wrote(a *allocation) bool {
	buffer, captured := t.buffers[a]
	return captured && t.written[buffer]
}

// finish ends the trace, and gives its recording a program.
func (t *trace) finish(results []*Tensor) (err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	defer func() { t.builder = nil }()
	for _, x := range results {
		t.err = cmp.Or(t.err, x.check())
	}
	if t.err != nil {
		return t.err
	}
	h := home{device: t.device, trace: t}
	if err := h.admit(results); err != nil {
		return err
	}
	defer releaseAll(results)
	outputs := t.views(results)
	if t.err != nil {
		return t.err
	}
	for a := range t.recording.watched {
		t.recording.once = t.recording.once || t.wrote(a)
	}
	for i, x := range results {
		if x.trace == nil && t.untraced.made(x.claim.allocation) && !t.recording.once {
			outputs[i] = t.builder.Clone(outputs[i]) // or else every call would return the same memory
		}
	}
	t.recording.program, err = t.device.newProgram(t.builder, t.arguments, outputs)
	return err
}
