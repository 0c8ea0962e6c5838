package op

import "github.com/tenon/tenon/core/dtype"

// A Sample describes a valid call of an operator. Each definition gives some,
// and so joins the conformance suite and the benchmarks.
type Sample struct {
	// Attrs is a JSON object, or empty for the defaults.
	Attrs  string
	Inputs []SampleInput
}

// A SampleInput describes one input. The zero value is an absent one.
type SampleInput struct {
	DType dtype.DType
	Shape []int
	// Values are drawn from Low to High, both included. If both are zero, any value is valid.
	Low, High float64
}

// Within returns the input with its values limited to a range.
func (in SampleInput) Within(low, high float64) SampleInput {
	in.Low, in.High = low, high
	return in
}
