package benchmark

import (
	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/internal/casefile"
)

func (t *Timer) drawAll(inputs []*casefile.Array) []*core.Tensor {
	tensors := make([]*core.Tensor, len(inputs))
	for i, input := range inputs {
		if input == nil {
			continue
		}
		view := input.View()
		_, end := view.Reach()
		storage := t.draw(input, end/view.DType.Size())
		tensors[i] = core.AsStrided(storage, view.Shape, view.Strides, view.Offset)
		storage.Free()
	}
	return tensors
}

// draw returns a vector of new values for an input, made on the device.
func (t *Timer) draw(input *casefile.Array, length int) *core.Tensor {
	t.seed++
	switch {
	case input.Data != nil:
		return core.FromBytes(t.device, input.DType, input.Data, input.Len())
	case input.Range == nil && input.DType.In(dtype.Floats|dtype.Complexes):
		return core.Normal(t.device, input.DType, t.seed, length)
	}
	var x *core.Tensor
	step := func(next *core.Tensor) {
		x.Free()
		x = next
	}
	if input.Range == nil {
		// Magnitudes, so that the integers can be indices.
		x = core.Normal(t.device, core.F32, t.seed, length)
		step(core.Abs(x))
	} else {
		low, high := input.Range[0], input.Range[1]
		if input.DType.In(dtype.Integers | dtype.Bools) {
			high += 0.99 // the cast truncates
		}
		x = core.Uniform(t.device, core.F32, t.seed, length)
		step(core.MulScalar(x, high-low))
		step(core.AddScalar(x, low))
	}
	if input.DType == core.Bool {
		step(core.Floor(x))
	}
	step(core.Cast(x, input.DType))
	return x
}
