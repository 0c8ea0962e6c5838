package op

import (
	"encoding/json"
	"slices"

	"github.com/tenon/tenon/core/dtype"
)

// A Builder appends steps to a plan. Its zero value is ready to use.
//
// Its methods check their arguments and stop the build at the first fault, so
// call them inside [Builder.Try], which returns that fault.
type Builder struct {
	Plan Plan
	// Lacks is the dtypes that a device does not have, for operators that can do without one.
	Lacks dtype.Set
	// Accumulator gives the dtype in which a device computes t. If nil, that is t.Wide().
	Accumulator func(t dtype.DType) dtype.DType
	// Specialized reports whether a device has a kernel for a whole operator. If nil, it has none.
	Specialized func(operator string, t dtype.DType) bool
	// OnCPU says that one more step costs the device little, and a gather of single elements much.
	OnCPU bool

	call string
}

type abort struct{ err *Error }

// Try runs build. If that fails, it takes back what build added, and returns
// the failure as one of the named call.
func (b *Builder) Try(call string, build func()) (err error) {
	before, outerCall := b.Plan, b.call
	b.call = call
	defer func() {
		b.call = outerCall
		switch r := recover().(type) {
		case nil:
		case abort:
			b.Plan, err = before, r.err.In(call)
		default:
			panic(r)
		}
	}()
	build()
	return nil
}

// Require stops the build unless ok holds.
func (b *Builder) Require(ok bool, kind ErrorKind, format string, args ...any) {
	if !ok {
		panic(abort{Errorf(kind, format, args...)})
	}
}

// Compute returns the dtype in which expressions over t are evaluated.
func (b *Builder) Compute(t dtype.DType) dtype.DType {
	if b.Accumulator == nil {
		return t.Wide()
	}
	return b.Accumulator(t)
}

func (b *Builder) addBuffer(buffer Buffer) BufferID {
	b.Plan.Buffers = append(b.Plan.Buffers, buffer)
	return BufferID(len(b.Plan.Buffers) - 1)
}

// Argument returns a view with v's layout at the origin of a new [Argument] buffer.
func (b *Builder) Argument(v View) View {
	if v.Present() {
		v.Buffer, v.Offset = b.addBuffer(Buffer{Role: Argument}), 0
	}
	return v
}

// New returns a dense view of a new [Temporary] buffer.
func (b *Builder) New(t dtype.DType, shape ...int) View {
	b.CheckShape(shape)
	buffer := b.addBuffer(Buffer{Role: Temporary, Bytes: Elements(shape) * t.Size()})
	return View{Buffer: buffer, DType: t, Shape: slices.Clone(shape), Strides: DenseStrides(shape)}
}

// Keep makes v's buffer a [Result], unless it is an argument.
func (b *Builder) Keep(v View) {
	if buffer := &b.Plan.Buffers[v.Buffer]; buffer.Role == Temporary {
		buffer.Role = Result
	}
}

func (b *Builder) emit(step Step) { b.Plan.Steps = append(b.Plan.Steps, step) }

// fault registers a failure that only the device can see, and returns where and how a step reports it.
func (b *Builder) fault(failure *Error) (word View, code int32) {
	buffer := BufferID(slices.IndexFunc(b.Plan.Buffers, func(buffer Buffer) bool { return buffer.Role == Fault }))
	if buffer < 0 {
		buffer = b.addBuffer(Buffer{Role: Fault, Bytes: dtype.I32.Size()})
	}
	b.Plan.Faults = append(b.Plan.Faults, *failure.In(b.call))
	return View{Buffer: buffer, DType: dtype.I32, Shape: []int{1}, Strides: []int{1}}, int32(len(b.Plan.Faults))
}

// Call runs lower, which composes an operator. If the device specializes that
// operator, the steps become the body of a [Call]. Attrs is encoded as JSON.
func (b *Builder) Call(operator string, attrs any, inputs []View, lower func() []View) []View {
	steps, buffers, faults := len(b.Plan.Steps), len(b.Plan.Buffers), len(b.Plan.Faults)
	outputs := lower()
	reused := func(v View) bool { return int(v.Buffer) < buffers || !v.Dense() }
	if b.Specialized == nil || len(inputs) == 0 || !b.Specialized(operator, inputs[0].DType) ||
		len(b.Plan.Steps) == steps || slices.ContainsFunc(outputs, reused) ||
		!slices.ContainsFunc(outputs, func(v View) bool { return v.Elements() > 0 }) {
		return outputs
	}
	encoded, err := json.Marshal(attrs)
	b.Require(err == nil, ErrArgument, "attributes must be finite: %v", err)
	call := &Call{
		Operator: operator, Attrs: encoded,
		Inputs: slices.Clone(inputs), Outputs: slices.Clone(outputs), Body: slices.Clone(b.Plan.Steps[steps:]),
	}
	if len(b.Plan.Faults) > faults {
		first := b.Plan.Faults[faults]
		call.Fault, call.FaultCode = b.fault(&first)
	}
	b.Plan.Steps = append(b.Plan.Steps[:steps], call)
	return outputs
}
