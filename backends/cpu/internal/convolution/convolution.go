// Package convolution convolves over one or two axes on the CPU, with no copy of each window.
//
// A task copies a [patch] of an image to scratch. Its outputs are then a product of the weights, where they
// lie, with runs of that patch. The order of every sum is that of the weights, however tasks are cut.
package convolution

import (
	"encoding/json"
	"math"
	"slices"

	"github.com/tenon/tenon/backends/cpu/internal/micro"
	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/sdk"
)

// A convolution has x and out as [batch, groups, channels, down, across], and weight as [groups, out, in, down, across].
type convolution struct {
	patch
	x, out, weight, bias op.View
	// phases has the taps of each phase, for every channel.
	phases [][]micro.Tap
	sums   micro.Matrix
	// transposed says that the zeros around a patch stand for no terms at all.
	transposed bool
}

// The operands of a call.
const (
	xOperand = iota
	weightOperand
	biasOperand
	outOperand
)

// Prepare takes a call of conv or conv_transpose.
func Prepare(device sdk.Device, machine micro.Machine, call *op.Call) (sdk.Kernel, error) {
	const mostTaps, mostStride, mostDilation = 1 << 10, 32, 1 << 12
	var attrs core.Convolution
	x, weight := call.Inputs[xOperand], call.Inputs[weightOperand]
	if json.Unmarshal(call.Attrs, &attrs) != nil || x.Rank() > 4 || x.Elements() == 0 || weight.Elements() == 0 ||
		op.Elements(weight.Shape[2:]) > mostTaps || slices.Max(append(attrs.Stride, 1)) > mostStride ||
		slices.Max(append(attrs.Dilation, 1)) > mostDilation {
		return sdk.Kernel{}, core.ErrUnsupported
	}
	c := newConvolution(machine, call, attrs)
	if c.cut(); !c.fits() || !c.beatsComposition() {
		return sdk.Kernel{}, core.ErrUnsupported
	}
	if weight.DType != dtype.F32 {
		return withWideWeights(device, call)
	}
	return c.kernel(machine), nil
}

func withWideWeights(device sdk.Device, call *op.Call) (sdk.Kernel, error) {
	return sdk.Compose(device, call, func(b *op.Builder, operands []op.View) {
		for _, i := range []int{weightOperand, biasOperand} {
			if operands[i].Present() {
				operands[i] = b.Convert(operands[i], dtype.F32)
			}
		}
		b.Plan.Steps = append(b.Plan.Steps, &op.Call{
			Operator: call.Operator, Attrs: call.Attrs, Inputs: operands[:outOperand], Outputs: operands[outOperand:][:1],
		})
	})
}

func newConvolution(machine micro.Machine, call *op.Call, attrs core.Convolution) *convolution {
	transposed, spatial := call.Operator == "conv_transpose", call.Inputs[xOperand].Rank()-2
	grouped := func(v op.View, axis int) op.View {
		if v = v.SplitAxis(axis, attrs.Groups, v.Shape[axis]/attrs.Groups); spatial == 1 {
			return v.InsertAxis(v.Rank()-1, 1, 0)
		}
		return v
	}
	c := &convolution{
		x: grouped(call.Inputs[xOperand], 1), out: grouped(call.Outputs[0], 1), weight: grouped(call.Inputs[weightOperand], 0), bias: call.Inputs[biasOperand],
		transposed: transposed,
	}
	if transposed {
		c.weight = c.weight.MoveAxis(1, 2)
	}
	axisFromEnd := func(i int) axis {
		entry := func(list []int, absent int) int {
			if len(list) < i {
				return absent
			}
			return list[len(list)-i]
		}
		g := geometry{c.weight.Length(-i), entry(attrs.Stride, 1), entry(attrs.Padding, 0), entry(attrs.Dilation, 1)}
		return newAxis(c.x.Length(-i), c.out.Length(-i), g, transposed)
	}
	c.patch = patch{
		kernels: micro.For(machine.Level, c.x.DType), floats: micro.FloatsFor(machine.Level),
		down: axisFromEnd(2), across: axisFromEnd(1), channels: c.x.Shape[2],
	}
	return c
}

// fits reports whether a patch stays in cache, and a tap can reach any weight, in place or in a wide copy.
func (c *convolution) fits() bool {
	const mostPatchBytes = 4 << 20
	start, end := c.weight.Reach()
	return c.planeBytes <= mostPatchBytes/c.planes() && max(end-start, 4*c.weight.Elements()) <= math.MaxInt32
}

// beatsComposition weighs a task's overheads against a copy of every window, and a product.
func (c *convolution) beatsComposition() bool {
	const fewFilters = 8
	taps, useful := len(c.down.taps)*len(c.across.taps), c.down.most*c.across.most
	switch {
	case taps == 1, c.down.reach()*c.across.reach() > 2*taps*useful, c.down.outStride*c.across.outStride > 2*taps:
		// The windows hardly overlap, or leave gaps.
		return false
	case c.out.Shape[2] <= fewFilters:
		// A product would spend its time on the copy.
		return true
	default:
		computed := micro.RoundUp(c.length(c.down.most, c.across.most), micro.Strip)
		return 3*useful >= 2*computed && c.kernels.Pairs == nil
	}
}

func (c *convolution) listTaps() {
	c.phases = make([][]micro.Tap, c.down.outStride*c.across.outStride)
	for channel := range c.channels {
		for i, down := range c.down.taps {
			for j, across := range c.across.taps {
				weight := channel*c.weight.Strides[2] + i*c.weight.Strides[3] + j*c.weight.Strides[4]
				phase := &c.phases[down.phase*c.across.outStride+across.phase]
				*phase = append(*phase, micro.Tap{Input: int32(c.offset(channel, down, across)), Weight: int32(4 * weight)})
			}
		}
	}
}

// A task is some filters of one group, over some positions of one image.
type task struct {
	image, group          int
	filters, down, across span
}

func (c *convolution) kernel(machine micro.Machine) sdk.Kernel {
	var arena micro.Arena
	c.listTaps()
	c.reserve(&arena)
	c.sums = arena.Matrix(c.kernels.Wide, micro.ConvolveRows, c.length(c.down.most, c.across.most)+micro.Strip)

	groups, filters, down, across := c.out.Shape[1], c.out.Shape[2], c.down.tasks(), c.across.tasks()
	patches := c.out.Shape[0] * groups * down * across
	launch := machine.Policy.Launch(core.Problem{
		Kind: core.KernelMatMul, DType: c.out.DType, Rows: c.out.Elements(), Length: op.Elements(c.weight.Shape[2:]),
	})
	// With too few patches to go round evenly, several tasks each load the same one.
	each := filters
	if patches < 4*launch.Threads && patches%launch.Threads != 0 {
		each = micro.RoundUp(micro.Count(filters, launch.Threads), micro.ConvolveRows)
	}
	parts := micro.Count(filters, each)
	launch.Threads = min(launch.Threads, patches*parts)
	var operands []sdk.Ptr
	run := machine.Spread(launch.Threads, patches*parts, arena.Bytes, func(n int, scratch micro.Ptr) {
		first, place := n%parts*each, n/parts
		stack := place / (down * across)
		t := task{stack / groups, stack % groups, span{first, min(each, filters-first)}, c.down.task(place / across % down), c.across.task(place % across)}
		c.convolve(&t, operands, scratch)
	})
	return sdk.Kernel{Name: "convolution", Launch: launch, Scratch: launch.Threads * arena.Bytes, Run: func(addresses []sdk.Ptr, scratch sdk.Ptr) error {
		operands = addresses
		run(scratch)
		return nil
	}}
}

// channelOf returns the first channel of a task's image and group, and the bytes to the next.
func (t *task) channelOf(v *op.View, at micro.Ptr) (_ micro.Matrix, step int) {
	size := v.DType.Size()
	return micro.Matrix{At: at.Add((t.image*v.Strides[0] + t.group*v.Strides[1]) * size), Row: v.Strides[3] * size, Col: v.Strides[4] * size}, v.Strides[2] * size
}

var noBias [1]float32

func (c *convolution) convolve(t *task, operands []sdk.Ptr, scratch micro.Ptr) {
	x, step := t.channelOf(&c.x, operands[xOperand])
	c.load(scratch, x, step, t.down, t.across)

	weights := micro.Matrix{At: operands[weightOperand].Add(4 * t.group * c.weight.Strides[0]), Row: 4 * c.weight.Strides[1]}
	bias := micro.Matrix{At: micro.Address(noBias[:])}
	if c.bias.Present() {
		bias = micro.Matrix{At: operands[biasOperand], Row: 4 * c.bias.Strides[0]}.From(t.group*c.out.Shape[2], 0)
	}
	sums := c.sums.In(scratch)
	for first, end := t.filters.start, t.filters.start+t.filters.count; first < end; first += micro.ConvolveRows {
		height := min(micro.ConvolveRows, end-first)
		for phase, taps := range c.phases {
			rows, cols := c.down.writes(t.down, phase/c.across.outStride), c.across.writes(t.across, phase%c.across.outStride)
			if rows.count == 0 || cols.count == 0 {
				continue
			}
			c.floats.Convolve(sums, weights.From(first, 0), bias.From(first, 0), scratch+c.at, taps, height, c.length(rows.count, cols.count))
			out, step := t.channelOf(&c.out, operands[outOperand])
			out = out.From(rows.start, cols.start)
			for i := range height {
				if sum := sums.From(i, 0).At; c.transposed && hasNonFiniteWeight(sum, weights.From(first+i, 0).At, taps) {
					c.sumWithoutPadding(t, sum, weights.From(first+i, 0).At, float32At(bias.From(first+i, 0).At), scratch+c.at, taps)
				}
				dst := micro.Matrix{At: out.At.Add((first + i) * step), Row: out.Row * c.down.outStride, Col: out.Col * c.across.outStride}
				c.kernels.Store(dst, micro.Matrix{At: sums.From(i, 0).At, Row: 4 * c.pitch, Col: 4}, rows.count, cols.count)
			}
		}
	}
}
