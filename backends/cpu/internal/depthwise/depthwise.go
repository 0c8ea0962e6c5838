// Package depthwise convolves each channel by itself on the CPU. As matrix products, those would have one row each.
//
// A task copies a patch of one channel to scratch, widened and with its padding, and slides the kernel over that.
package depthwise

import (
	"encoding/json"

	"github.com/tenon/tenon/backends/cpu/internal/micro"
	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/sdk"
)

// An axis is how the kernel slides down or across.
type axis struct {
	inputs, outputs, taps     int
	stride, padding, dilation int
	// most is the outputs of a task.
	most int
}

// reach returns the inputs that some outputs read.
func (a axis) reach(outputs int) int { return (outputs-1)*a.stride + (a.taps-1)*a.dilation + 1 }

// A span is a task's outputs along an axis. Of the inputs that they read, before
// are padding, inside come from x starting at first, and the rest are padding.
type span struct{ start, outputs, reach, before, inside, first int }

func (a axis) span(task int) span {
	s := span{start: task * a.most, outputs: min(a.most, a.outputs-task*a.most)}
	origin := s.start*a.stride - a.padding
	s.reach, s.first = a.reach(s.outputs), max(origin, 0)
	s.before = min(s.first-origin, s.reach)
	s.inside = max(min(s.reach-s.before, a.inputs-s.first), 0)
	return s
}

type convolution struct {
	kernels      *micro.Kernels
	floats       *micro.Floats
	down, across axis
	// Each has a matrix for each channel, and x and out for each of the batch too.
	x, weight, bias, out micro.Stack
	channels, multiplier int

	patch, sums, weights micro.Matrix
	taps                 micro.Ptr
}

// Prepare takes a call of conv over one or two axes in which each output channel reads one input channel.
func Prepare(machine micro.Machine, call *op.Call) (sdk.Kernel, error) {
	// Past these, products are as fast or the patch leaves the cache.
	const mostMultiplier, mostStride, mostPatch = 4, 4, 1 << 17
	var attrs core.Convolution
	x, weight, bias, out := call.Inputs[0], call.Inputs[1], call.Inputs[2], call.Outputs[0]
	if json.Unmarshal(call.Attrs, &attrs) != nil || x.Rank() > 4 || x.Elements() == 0 || weight.Elements() == 0 ||
		weight.Length(1) != 1 || out.Length(1) > mostMultiplier*x.Length(1) {
		return sdk.Kernel{}, core.ErrUnsupported
	}
	axisAt := func(i, most int) axis {
		or := func(list []int, absent int) int {
			if len(list) == 0 {
				return absent
			}
			return list[i]
		}
		a := axis{x.Length(2 + i), out.Length(2 + i), weight.Length(2 + i), or(attrs.Stride, 1), or(attrs.Padding, 0), or(attrs.Dilation, 1), 0}
		a.most = min(max(most/a.stride, 1), a.outputs)
		return a
	}
	c := &convolution{
		kernels: micro.For(machine.Level, x.DType), floats: micro.FloatsFor(machine.Level),
		channels: out.Length(1), multiplier: out.Length(1) / x.Length(1),
	}
	if x.Rank() == 4 {
		c.down, c.across = axisAt(0, 64), axisAt(1, 256)
		c.x, c.weight, c.out = micro.StackOf(x), micro.StackOf(weight), micro.StackOf(out)
	} else {
		c.down, c.across = axis{inputs: 1, outputs: 1, taps: 1, stride: 1, dilation: 1, most: 1}, axisAt(0, 4096)
		c.x, c.weight, c.out = micro.LinesOf(x), micro.LinesOf(weight), micro.LinesOf(out)
	}
	if bias.Present() {
		c.bias = micro.LinesOf(bias.InsertAxis(1, 1, 0))
	}
	if max(c.down.stride, c.across.stride) > mostStride || c.across.reach(c.across.most) > mostPatch/c.down.reach(c.down.most) {
		return sdk.Kernel{}, core.ErrUnsupported
	}
	return c.kernel(machine, out), nil
}

func (c *convolution) kernel(machine micro.Machine, out op.View) sdk.Kernel {
	var arena micro.Arena
	wide, taps := c.kernels.Wide, c.down.taps*c.across.taps
	// Load and Correlate both go past the edges, and Load starts after the padding.
	width := c.across.reach(c.across.most) + max(wide.Panel, micro.Strip*micro.Overshoot)
	c.patch = arena.Matrix(wide, c.down.reach(c.down.most+micro.Overshoot), width)
	c.sums = arena.Matrix(wide, c.down.most, width)
	c.weights, c.taps = arena.Matrix(wide, c.down.taps, c.across.taps), arena.Reserve(8*taps)

	down, across := micro.Count(c.down.outputs, c.down.most), micro.Count(c.across.outputs, c.across.most)
	tasks := out.Length(0) * c.channels * down * across
	launch := machine.Policy.Launch(core.Problem{Kind: core.KernelMatMul, DType: out.DType, Rows: out.Elements(), Length: taps})
	launch.Threads = min(launch.Threads, tasks)
	run := machine.Spread(launch.Threads, tasks, arena.Bytes, func(task int, scratch micro.Ptr) {
		c.convolve(task/(down*across), c.down.span(task/across%down), c.across.span(task%across), scratch)
	})
	return sdk.Kernel{Name: "depthwise", Launch: launch, Scratch: launch.Threads * arena.Bytes, Run: func(operands []sdk.Ptr, scratch sdk.Ptr) error {
		c.x.At, c.weight.At, c.bias.At, c.out.At = operands[0], operands[1], operands[2], operands[3]
		run(scratch)
		return nil
	}}
}

func (c *convolution) convolve(plane int, down, across span, scratch micro.Ptr) {
	patch, sums := c.patch.In(scratch), c.sums.In(scratch)
	c.load(patch, c.x.Nth(plane/c.multiplier), down, across)
	taps, bias := c.filter(plane%c.channels, scratch)

	// Every column is summed, and a stride then picks from them.
	cols := (across.outputs-1)*c.across.stride + 1
	if down.outputs == 1 {
		// Correlate takes several rows at once, so a lone one is folded.
		c.floats.Correlate(micro.Strips(sums.At), micro.Strips(patch.At), micro.Count(cols, micro.Strip), micro.Strip, taps, bias)
	} else {
		patch.Row *= c.down.stride
		c.floats.Correlate(sums, patch, down.outputs, cols, taps, bias)
	}
	for i := 0; i < down.outputs && c.across.stride > 1; i++ {
		row := sums.From(i, 0)
		micro.Copy(row.At, row.Col, row.At, row.Col*c.across.stride, across.outputs, row.Col)
	}
	c.kernels.Store(c.out.Nth(plane).From(down.start, across.start), sums, down.outputs, across.outputs)
}

func (c *convolution) load(patch, x micro.Matrix, down, across span) {
	if down.inside > 0 && across.inside > 0 {
		c.kernels.LoadRows(patch.From(down.before, across.before), x.From(down.first, across.first), down.inside, across.inside)
	}
	for i := range down.reach {
		row := micro.Slice[float32](patch.From(i, 0).At, across.reach)
		if i < down.before || i >= down.before+down.inside {
			clear(row)
		} else {
			micro.Fill(row[:across.before], 0)
			micro.Fill(row[across.before+across.inside:], 0)
		}
	}
}

// filter returns a channel's taps, as they lie over the patch, and its bias.
func (c *convolution) filter(channel int, scratch micro.Ptr) (taps []micro.Tap, bias float32) {
	if c.bias.At != 0 {
		bias = *micro.Element[float32](c.kernels.Widened(c.weights.In(scratch), c.bias.Nth(channel), 1, 1).At)
	}
	weights := c.kernels.Widened(c.weights.In(scratch), c.weight.Nth(channel), c.down.taps, c.across.taps)
	taps = micro.Slice[micro.Tap](scratch+c.taps, c.down.taps*c.across.taps)[:0]
	for i := range c.down.taps {
		for j, weight := range micro.Slice[float32](weights.From(i, 0).At, c.across.taps) {
			taps = append(taps, micro.Tap{Offset: int32(i*c.down.dilation*c.patch.Row + j*c.across.dilation*c.patch.Col), Weight: weight})
		}
	}
	return taps, bias
}
