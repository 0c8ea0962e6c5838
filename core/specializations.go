package core

import "github.com/tenon/tenon/core/op"

// An Implementation says how a device runs an operator.
type Implementation string

// The implementations.
const (
	Native   Implementation = "native"   // by the backend's own kernel for the operator
	Generic  Implementation = "generic"  // by one primitive, or as a view
	Composed Implementation = "composed" // by several primitives
)

// A Specialization says how a device runs an operator whose first input has one dtype.
type Specialization struct {
	Operator       string         `json:"operator"`
	DType          DType          `json:"dtype"`
	Implementation Implementation `json:"implementation"`
}

// Specializations lists every operator in every dtype that the device can run it in.
func (d *Device) Specializations() []Specialization {
	var list []Specialization
	for _, o := range Operators() {
		for t := range (o.types & d.orZero().held).Each() {
			if implementation, ok := d.implementation(o, t); ok {
				list = append(list, Specialization{o.name, t, implementation})
			}
		}
	}
	return list
}

// implementation plans a typical call, to see what it takes.
func (d *Device) implementation(o *Operator, t DType) (_ Implementation, ok bool) {
	if t.In(d.conn.native[o.name]) {
		return Native, true
	}
	samples := o.Samples(t, 16, 256)
	if len(samples) == 0 {
		return "", false
	}
	call, err := o.Bind([]byte(samples[0].Attrs))
	if err != nil {
		return "", false
	}
	b := d.newBuilder()
	var in []op.View
	for _, input := range samples[0].Inputs {
		in = append(in, b.Argument(op.View{DType: input.DType, Shape: input.Shape, Strides: op.DenseStrides(input.Shape)}))
	}
	if _, err := call.lower(b, nil, in); err != nil || d.checkHeld(b.Plan.DTypes()) != nil {
		return "", false
	}
	if len(b.Plan.Steps) > 1 {
		return Composed, true
	}
	return Generic, true
}
