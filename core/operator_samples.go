package core

import (
	"fmt"

	"github.com/tenon/tenon/core/op"
)

// Samples returns valid calls whose first input has the dtype t, and about rows × length elements.
// The conformance suite and the benchmarks are made from them. Some sizes have none.
func (o *Operator) Samples(t DType, rows, length int) []op.Sample {
	if !t.In(o.types) {
		return nil
	}
	return o.samples(sampler{t, rows, length})
}

// A sampler helps a definition to list its samples.
type sampler struct {
	dtype        DType
	rows, length int
}

func (s sampler) tensor(shape ...int) op.SampleInput {
	return op.SampleInput{DType: s.dtype, Shape: shape}
}

func (s sampler) matrix() op.SampleInput { return s.tensor(s.rows, s.length) }

func (s sampler) row() op.SampleInput { return s.tensor(s.length) }

// as returns a sampler of another dtype.
func (s sampler) as(t DType) sampler { return sampler{t, s.rows, s.length} }

// indices returns an input of places along an axis of length n.
func (s sampler) indices(t DType, n int, shape ...int) op.SampleInput {
	// A range from 0 to 0 would mean any value.
	return s.as(t).tensor(shape...).Within(0, max(float64(n-1), 0.5))
}

// each returns a call on the inputs for each list of attributes, such as `"axis": 0`.
func each(inputs []op.SampleInput, attrs ...string) []op.Sample {
	samples := make([]op.Sample, len(attrs))
	for i, list := range attrs {
		samples[i] = sample(list, inputs...)
	}
	return samples
}

func sample(attrs string, inputs ...op.SampleInput) op.Sample {
	if attrs != "" {
		attrs = fmt.Sprintf("{%s}", attrs)
	}
	return op.Sample{Attrs: attrs, Inputs: inputs}
}

// onMatrix returns the samples of an operator of one input, with each list of attributes.
func onMatrix(attrs ...string) func(sampler) []op.Sample {
	return func(s sampler) []op.Sample { return each([]op.SampleInput{s.matrix()}, attrs...) }
}

var onEitherAxis = onMatrix("", `"axis": 0`)
