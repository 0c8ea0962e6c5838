package core

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tenon/tenon/core/op"
)

// A Bound is an operator with its attributes.
type Bound struct {
	operator *Operator
	attrs    attributes
}

// Apply queues the operator, and returns its results. An absent optional input is nil.
func (c Bound) Apply(inputs ...*Tensor) []*Tensor { return c.apply(home{}, nil, inputs, nil) }

// ApplyInto queues the operator to write its results into dst, and returns dst.
// Each must have its result's dtype, and a shape that the result broadcasts to.
// If one overlaps an input, the effect is that of reading all inputs first.
// If the call is refused, it returns failed tensors and leaves dst untouched.
func (c Bound) ApplyInto(dst []*Tensor, inputs ...*Tensor) []*Tensor {
	if len(dst) == 0 {
		dst = []*Tensor{nil}
	}
	return c.apply(home{}, dst, inputs, nil)
}

// call applies an operator that has one result.
func (c Bound) call(inputs ...*Tensor) *Tensor {
	var results [1]*Tensor
	return c.apply(home{}, nil, inputs, results[:0])[0]
}

func (c Bound) into(dst *Tensor, inputs ...*Tensor) *Tensor {
	var results [1]*Tensor
	return c.apply(home{}, []*Tensor{dst}, inputs, results[:0])[0]
}

// on is call, with the owner as one more operand to inherit from.
func (c Bound) on(owner Owner, inputs ...*Tensor) *Tensor {
	h, err := homeOf(owner)
	if err != nil {
		return failed(h.device, err, 1)[0]
	}
	return c.apply(h, nil, inputs, nil)[0]
}

// apply appends the results to the given slice.
func (c Bound) apply(h home, dst, inputs, results []*Tensor) []*Tensor {
	if c.operator == nil {
		return failed(nil, op.Errorf(ErrArgument, "the Bound did not come from Bind"), 1)
	}
	var space [6]*Tensor
	operands := append(append(space[:0], dst...), inputs...)
	err := c.admit(&h, operands)
	if err == nil {
		defer releaseAll(operands)
		if h.trace != nil {
			results, err = h.trace.record(c, slices.Clone(operands), len(dst))
		} else {
			results, err = c.queue(h, operands, len(dst), results)
		}
	}
	switch {
	case err != nil:
		return failed(h.device, err, c.attrs.outputs())
	case len(dst) > 0:
		return append(results[:0], dst...)
	case c.operator.inPlace && len(results) == 0:
		return append(results, inputs[0])
	default:
		return results
	}
}

// admit is h's, and names the call in a refusal. A failure that an operand carries is passed on as it is.
func (c Bound) admit(h *home, operands []*Tensor) error {
	err := h.admit(operands)
	if failure, ok := err.(*Error); ok && failure.Op == "" { //nolint:errorlint // Only a bare one is the host's own.
		return failure.In(describe(c.operator.name, layouts(operands)))
	}
	return err
}

func layouts(tensors []*Tensor) []op.View {
	views := make([]op.View, len(tensors))
	for i, t := range tensors {
		views[i] = t.layout()
	}
	return views
}

// describe writes a call as "add(f32[2 3], f32[3])".
func describe(name string, operands []op.View) string {
	const mostShown = 8
	var words []string
	for _, v := range operands[:min(len(operands), mostShown)] {
		words = append(words, v.String())
	}
	if len(operands) > mostShown {
		words = append(words, "...")
	}
	return fmt.Sprintf("%s(%s)", name, strings.Join(words, ", "))
}

// queue runs the call's program, which it makes if this is the first such call.
// The first dstCount operands are destinations.
func (c Bound) queue(h home, operands []*Tensor, dstCount int, results []*Tensor) ([]*Tensor, error) {
	written := dstCount
	if c.operator.inPlace {
		written++
	}
	shared := sharedMemory(operands, min(written, len(operands)))

	key := newKey()
	defer key.free()
	key.addCall(c, dstCount, operands, shared)
	p, ok := h.device.programs.Get(key.lookup())
	if !ok {
		var err error
		if p, err = c.plan(h.device, operands, dstCount, shared); err != nil {
			return nil, err
		}
		h.device.programs.Add(key.String(), p)
	}
	return p.run(h, operands, results)
}

func (c Bound) plan(d *Device, operands []*Tensor, dstCount int, shared sharing) (*program, error) {
	b := d.newBuilder()
	views, arguments := shared.bind(b, operands)
	outputs, err := c.lower(b, views[:dstCount], views[dstCount:])
	if err != nil {
		return nil, err
	}
	b.Plan.Name = describe(c.operator.name, views[dstCount:])
	return d.newProgram(b, arguments, outputs)
}

// lower adds the call's steps to b, and returns the results that have no destination.
func (c Bound) lower(b *op.Builder, dst, in []op.View) (outputs []op.View, err error) {
	err = b.Try(describe(c.operator.name, in), func() {
		outputs = c.attrs.lower(b, c.operator.checkInputs(b, slices.Clone(in)))
		for _, v := range outputs {
			b.CheckShape(v.Shape)
		}
		if len(dst) > 0 {
			deliver(b, dst, outputs)
		}
	})
	if len(dst) > 0 {
		return nil, err
	}
	return outputs, err
}

// deliver copies outputs to their destinations. The planner removes the copies that it can.
func deliver(b *op.Builder, dst, outputs []op.View) {
	b.Require(len(dst) == len(outputs), ErrArgument, "there are %d destinations for %d results", len(dst), len(outputs))
	for i, v := range dst {
		checkWritable(b, v)
		b.SameDType(v, outputs[i])
		if len(dst) > 1 && slices.ContainsFunc(dst, outputs[i].MayOverlap) {
			outputs[i] = b.Clone(outputs[i])
		}
	}
	for i, v := range dst {
		b.Copy(v, outputs[i])
	}
}
