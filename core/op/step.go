package op

import (
	"encoding/json"

	"github.com/tenon/tenon/core/dtype"
)

// A Step is one piece of work for a backend: a [*Map], [*Scan], [*MatMul],
// [*Sort], [*ScatterAdd] or [*Call].
//
// Operands may have any strides, and are aligned only to their element. None
// of a primitive's is empty. What a step writes overlaps no other operand,
// except as [Map] allows. The same operands give the same bits on every run.
type Step interface {
	// Operands lists the views in the order in which a kernel gets their addresses.
	Operands() (reads, writes []*View)
	validate() error
}

// A Scan writes the running sum or product along the last axis. In and Out
// have one shape, of rank 2 or more. In's elements are converted to Accumulator,
// and the results to Out's dtype, each by a [DirectCast] or none.
type Scan struct {
	Combine     Code // Add or Mul
	Accumulator dtype.DType
	In, Out     View
}

// Operands returns In, then Out.
func (s *Scan) Operands() (reads, writes []*View) { return []*View{&s.In}, []*View{&s.Out} }

// A MatMul writes Out = Alpha * A·B + Beta * C, rounded once.
//
// A is [batch..., m, k], B is [batch..., k, n], and C and Out are [batch..., m, n],
// with at least one batch axis, all merged as far as they can be.
// A and B share a float dtype or i8, and the sums run in its [dtype.DType.Wide].
// Out has that wide dtype, or for floats the operands' own; so has C, if it is present.
// With i8, Alpha is 1 and C is absent.
type MatMul struct {
	A, B, C, Out View
	Alpha, Beta  float64
	// TF32 allows f32 operands to be rounded to 10 bits of fraction, and the partial sums of fp8 ones to 13.
	TF32 bool
}

// Operands returns A, B and C, then Out.
func (m *MatMul) Operands() (reads, writes []*View) {
	return []*View{&m.A, &m.B, &m.C}, []*View{&m.Out}
}

// A Sort orders each row of In, a real view of shape [rows..., n] with rank 2 or more, and
// writes the first k elements and their i64 places to Values and Indices, both [rows..., k].
// NaN is the largest, the zeros are equal, and equal elements keep their order either way.
type Sort struct {
	In, Values, Indices View
	Descending          bool
}

// Operands returns In, then Values and Indices.
func (s *Sort) Operands() (reads, writes []*View) {
	return []*View{&s.In}, []*View{&s.Values, &s.Indices}
}

// A ScatterAdd adds Updates[o, j, i] to Into[o, Indices[j], i], in an order
// that the operands fix. It passes over an index that is out of range.
// Into has a numeric dtype of [Arithmetic], and Updates that dtype or one that widens to it.
// Indices is i32 or i64.
type ScatterAdd struct {
	Indices, Updates, Into View
}

// Operands returns Indices and Updates, then Into.
func (s *ScatterAdd) Operands() (reads, writes []*View) {
	return []*View{&s.Indices, &s.Updates}, []*View{&s.Into}
}

// A Call is a whole operator, for a backend that specializes it. Body does the
// same work in primitives, and runs if the backend declines.
type Call struct {
	Operator string
	// Attrs is the operator's attributes, as a JSON object with a case file's names.
	Attrs json.RawMessage
	// Inputs are as the caller gave them, after the host's checks. Absent ones are zero.
	Inputs []View
	// Outputs are dense, and at least one is not empty.
	Outputs []View
	// Fault is present if the operator can fail on the device, as on a bad index.
	// A kernel reports that by storing FaultCode in this one i32.
	Fault     View
	FaultCode int32
	Body      []Step
}

// Operands returns the inputs, then the outputs and Fault.
func (c *Call) Operands() (reads, writes []*View) {
	return pointers(c.Inputs), append(pointers(c.Outputs), &c.Fault)
}
