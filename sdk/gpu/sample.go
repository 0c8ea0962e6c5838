package gpu

import (
	"encoding/json"
	"math"
	"slices"

	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/sdk"
)

type sampleAttrs struct {
	Temperature float64
	TopK        int     `json:"top_k"`
	TopP        float64 `json:"top_p"`
	Seed        uint64
}

// sampleArgs is Sampling of kernels/sample.cu.
type sampleArgs struct {
	logits, origins, out, masses sdk.Ptr
	rows, stride                 int
	seed                         uint64
	length, groups               int32
	sharpness, topP              float32
	rowAxes                      leadingAxes
}

// sample prepares a call of sample. Where one token is left, its composition is an argmax.
func (d *Device) sample(call *op.Call) (sdk.Kernel, error) {
	attrs, logits := sampleAttrs{Temperature: 1, TopP: 1}, call.Inputs[0]
	if json.Unmarshal(call.Attrs, &attrs) != nil || attrs.Temperature == 0 || attrs.TopK == 1 ||
		logits.Length(-1) > maxPlaces {
		return sdk.Kernel{}, op.ErrUnsupported
	}
	rows, strides := op.MergeAxes(logits.Shape[:logits.Rank()-1], [][]int{logits.Strides})
	logits.Shape, logits.Strides = append(slices.Clip(rows), logits.Length(-1)), append(slices.Clip(strides[0]), logits.Stride(-1))
	if attrs.TopK > 0 && attrs.TopK < logits.Length(-1) {
		return d.drawFromTop(logits, attrs)
	}
	return d.inVectorsIfAligned(logits, func(width int) sdk.Kernel { return d.draw(logits, attrs, width, false) }), nil
}

// drawFromTop selects the top k of each row, and draws among those.
func (d *Device) drawFromTop(logits op.View, attrs sampleAttrs) (sdk.Kernel, error) {
	kept := append(slices.Clone(logits.Shape[:logits.Rank()-1]), attrs.TopK)
	top := op.Sort{In: logits, Values: denseView(logits.DType, kept...), Indices: denseView(dtype.I64, kept...), Descending: true}
	sort, err := d.Sort(&top)
	if err != nil {
		return sdk.Kernel{}, err
	}
	draw := d.draw(top.Values, attrs, 1, true)
	kernel := sdk.Kernel{Name: sort.Name + " and sample", Launch: sort.Launch, Scratch: max(sort.Scratch, draw.Scratch)}
	values, indices := reserve(&kernel, denseBytes(top.Values)), reserve(&kernel, denseBytes(top.Indices))
	var chain [4]sdk.Ptr
	kernel.Run = func(operands []sdk.Ptr, scratch sdk.Ptr) error {
		chain = [...]sdk.Ptr{operands[0], scratch.Add(values), scratch.Add(indices), operands[1]}
		if err := sort.Run(chain[:3], scratch); err != nil {
			return err
		}
		return draw.Run(chain[1:], scratch)
	}
	return kernel, nil
}

// draw prepares kernels/sample.cu. Its operands are the logits, their tokens if they are renumbered, and the output.
func (d *Device) draw(logits op.View, attrs sampleAttrs, width int, renumbered bool) sdk.Kernel {
	const massBytes, leastNormal = 8, 0x1p-126
	length := logits.Length(-1)
	rows, groups := logits.Elements()/length, ceilDiv(length, groupSize)
	launch := d.target.Policy.Launch(core.Problem{Kind: core.KernelSample, DType: logits.DType, Rows: rows, Length: length})
	args := sampleArgs{
		rows: rows, stride: logits.Stride(-1), seed: attrs.Seed, length: int32(length), groups: int32(groups),
		sharpness: float32(min(max(math.Log2E/attrs.Temperature, leastNormal), math.MaxFloat32)), topP: float32(attrs.TopP),
		rowAxes: axesBefore(1, logits),
	}
	program := groupsProgram("sample.cu", "sample", launch.Threads, logits.DType, width, launch.Splits > 1)
	program.MinBlocks = ceilDiv(program.MinBlocks, 2) // it holds its draws beside a group
	passes := []pass{d.groupsPass("sample.cu", "weigh_groups", rows, groups, logits.DType, width), d.newPass(program, rows)}
	if launch.Splits == 1 {
		passes = passes[1:]
	}
	return sdk.Kernel{Name: "sample", Launch: launch, Scratch: rows * groups * massBytes, Run: func(operands []sdk.Ptr, scratch sdk.Ptr) error {
		args.logits, args.out, args.masses = operands[0], operands[1], scratch
		if renumbered {
			args.origins, args.out = operands[1], operands[2]
		}
		return runAll(passes, Bytes(&args))
	}}
}
