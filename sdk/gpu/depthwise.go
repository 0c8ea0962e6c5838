package gpu

import (
	"encoding/json"
	"math"
	"slices"

	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/sdk"
)

// depthwiseArgs is Depthwise of kernels/depthwise.cu.
type depthwiseArgs struct {
	x, weight, bias, out                                 sdk.Ptr
	imageStride, channelStride, filterStride, biasStride int
	loadStride, storeStride                              int
	columns, strips, filters, filtersPerChannel, spacing divisor
	down, across                                         slideArg
	threads, loadRows, blockTaps                         int32
}

// slideArg is Slide of kernels/depthwise.cu, with the fields of a slide.
type slideArg [8]int32

// A slide is how a convolution's kernel moves along one axis.
type slide struct {
	inputs, outputs, taps     int
	stride, dilation, padding int
	xStride, weightStride     int
}

func (s slide) arg() slideArg {
	return slideArg{
		int32(s.inputs), int32(s.outputs), int32(s.taps), int32(s.stride), int32(s.dilation), int32(s.padding), int32(s.xStride), int32(s.weightStride),
	}
}

// fits reports whether places and offsets leave room to add two in 32 bits, if the kernel counts so many outputs.
func (s slide) fits(outputs int) bool {
	const most = math.MaxInt32 / 2
	reach := float64(outputs)*float64(s.stride) + float64(s.taps)*float64(s.dilation) + float64(s.padding)
	return reach*float64(max(s.xStride, -s.xStride, 1)) < most && s.taps*max(s.weightStride, -s.weightStride) < most
}

func byteStride(v op.View, axis int) int { return strideOf(v, axis) * v.DType.Size() }

// slidesOf describes a call of conv over one axis or two. A single line runs down, where a thread has several outputs.
func slidesOf(call *op.Call, geometry core.Convolution) (down, across slide) {
	x, weight, out := call.Inputs[0], call.Inputs[1], call.Outputs[0]
	along := func(axis int) slide {
		entry := func(list []int, absent int) int {
			if len(list) == 0 {
				return absent
			}
			return list[axis-2]
		}
		return slide{
			inputs: x.Shape[axis], outputs: out.Shape[axis], taps: weight.Shape[axis],
			stride: entry(geometry.Stride, 1), dilation: entry(geometry.Dilation, 1), padding: entry(geometry.Padding, 0),
			xStride: byteStride(x, axis), weightStride: byteStride(weight, axis),
		}
	}
	if x.Rank() == 3 {
		return along(2), slide{inputs: 1, outputs: 1, taps: 1}
	}
	if down, across = along(2), along(3); down.outputs == 1 && down.taps == 1 {
		return across, down
	}
	return down, across
}

const (
	// mostChainedSums is how many f32 terms are added in one chain.
	mostChainedSums = 64
	// mostWindowTaps and mostWindowStride bound the elements that a thread holds, and the kernels that there are.
	mostWindowTaps, mostWindowStride = 7, 2
)

// A stripping is how threads share the outputs of a column.
type stripping struct{ window, stride, spacing, loadRows int }

func newStripping(down, across slide, tile int) stripping {
	if across.outputs == 1 {
		// With no columns to spread over, neighbouring threads take neighbouring outputs.
		spacing := ceilDiv(down.outputs, tile)
		return stripping{window: 1, stride: 1, spacing: spacing, loadRows: spacing * down.stride}
	}
	// Outputs that are a dilation apart share elements, unless a column is too short for a strip of them.
	if down.stride <= mostWindowStride && down.dilation*tile <= max(2*down.outputs, tile) {
		for window := min(mostWindowTaps, mostChainedSums/across.taps); window > down.stride; window-- {
			if down.taps%window == 0 {
				return stripping{window: window, stride: down.stride, spacing: down.dilation, loadRows: down.dilation}
			}
		}
	}
	return stripping{window: 1, stride: 1, spacing: 1, loadRows: down.stride}
}

// depthwise specializes conv over one axis or two, where each of several groups has one channel.
func (d *Device) depthwise(call *op.Call) (sdk.Kernel, error) {
	var geometry core.Convolution
	x, weight, bias, out := call.Inputs[0], call.Inputs[1], call.Inputs[2], call.Outputs[0]
	if json.Unmarshal(call.Attrs, &geometry) != nil || x.Rank() > 4 || weight.Shape[1] != 1 || x.Shape[1] == 1 || x.Elements() == 0 {
		return sdk.Kernel{}, op.ErrUnsupported
	}
	if columnsApart(x) {
		return d.depthwiseOfCopy(call)
	}
	down, across := slidesOf(call, geometry)
	launch := d.target.Policy.Launch(core.Problem{Kind: core.KernelDepthwise, DType: x.DType, Rows: out.Elements() / down.outputs, Length: down.outputs})
	s := newStripping(down, across, launch.Tile)
	strips := ceilDiv(down.outputs, s.spacing*launch.Tile) * s.spacing
	threads := out.Elements() / down.outputs * strips
	blockTaps := mostChainedSums / across.taps / s.window * s.window
	if blockTaps*mostChainedSums < down.taps || threads > math.MaxInt32 ||
		!down.fits(strips*launch.Tile) || !across.fits(across.outputs) {
		return sdk.Kernel{}, op.ErrUnsupported
	}

	args := depthwiseArgs{
		imageStride: byteStride(x, 0), channelStride: byteStride(x, 1), filterStride: byteStride(weight, 0), biasStride: byteStride(bias, 0),
		loadStride: s.loadRows * down.xStride, storeStride: s.spacing * across.outputs * x.DType.Size(),
		columns: newDivisor(across.outputs), strips: newDivisor(strips), spacing: newDivisor(s.spacing),
		filters: newDivisor(out.Shape[1]), filtersPerChannel: newDivisor(out.Shape[1] / x.Shape[1]),
		down: down.arg(), across: across.arg(), threads: int32(threads), loadRows: int32(s.loadRows), blockTaps: int32(blockTaps),
	}
	program := fileProgram("depthwise.cu", "depthwise", launch.Threads, x.DType, launch.Tile, s.window, s.stride)
	program.MinBlocks = max(residentThreads/launch.Threads, 1)
	pass := d.newPass(program, ceilDiv(threads, launch.Threads))
	return sdk.Kernel{Name: "depthwise", Launch: launch, Run: func(operands []sdk.Ptr, _ sdk.Ptr) error {
		args.x, args.weight, args.bias, args.out = operands[0], operands[1], operands[2], operands[3]
		return pass.run(Bytes(&args))
	}}, nil
}

// columnsApart reports whether each thread's load would take a sector of its own, as when channels are last.
func columnsApart(x op.View) bool {
	const sectorBytes = 32
	return x.Length(-1) > 1 && max(byteStride(x, -1), -byteStride(x, -1)) >= sectorBytes
}

// depthwiseOfCopy prepares a call as one on a dense copy of x, unless that would be declined.
func (d *Device) depthwiseOfCopy(call *op.Call) (sdk.Kernel, error) {
	on := func(x op.View, rest []op.View) *op.Call {
		return &op.Call{Operator: call.Operator, Attrs: call.Attrs, Inputs: []op.View{x, rest[0], rest[1]}, Outputs: rest[2:3]}
	}
	if _, err := d.depthwise(on(denseView(call.Inputs[0].DType, call.Inputs[0].Shape...), slices.Concat(call.Inputs[1:], call.Outputs))); err != nil {
		return sdk.Kernel{}, err
	}
	return sdk.Compose(d, call, func(b *op.Builder, operands []op.View) {
		ofCopy := on(b.Clone(operands[0]), operands[1:])
		b.Plan.Steps = append(b.Plan.Steps, ofCopy)
	})
}
