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
	logits, origins, out sdk.Ptr
	tallies, arrivals    sdk.Ptr
	firstRow, stride     int
	seed                 uint64
	length, splits       int32
	sharpness, topP      float32
	rowAxes              leadingAxes
}

// sample prepares a call of sample. Where one token is left, its composition is an argmax.
func (d *Device) sample(call *op.Call) (sdk.Kernel, error) {
	attrs, logits := sampleAttrs{Temperature: 1, TopP: 1}, call.Inputs[0].InsertAxis(0, 1, 0)
	if json.Unmarshal(call.Attrs, &attrs) != nil || attrs.Temperature == 0 || attrs.TopK == 1 ||
		logits.Length(-1) > maxPlaces || logits.Rank() > op.MaxRank {
		return sdk.Kernel{}, op.ErrUnsupported
	}
	if attrs.TopK > 0 && attrs.TopK < logits.Length(-1) {
		return d.drawFromTop(logits, attrs)
	}
	kernel, err := d.draw(logits, attrs, 1)
	if width := d.widestVector(logits.DType); err == nil && inVectors(logits, width) {
		fallback := kernel
		kernel, err = d.draw(logits, attrs, width)
		kernel = d.whenAligned(logits.DType, []int{0}, kernel, fallback)
	}
	run := kernel.Run
	var withoutOrigins [3]sdk.Ptr
	kernel.Run = func(operands []sdk.Ptr, scratch sdk.Ptr) error {
		withoutOrigins[0], withoutOrigins[2] = operands[0], operands[len(call.Inputs)]
		return run(withoutOrigins[:], scratch)
	}
	return kernel, err
}

// drawFromTop selects the top k of each row, and draws among those.
func (d *Device) drawFromTop(logits op.View, attrs sampleAttrs) (sdk.Kernel, error) {
	kept := append(slices.Clone(logits.Shape[:logits.Rank()-1]), attrs.TopK)
	top := op.Sort{In: logits, Values: denseView(logits.DType, kept...), Indices: denseView(dtype.I64, kept...), Descending: true}
	sort, err := d.Sort(&top)
	if err != nil {
		return sdk.Kernel{}, err
	}
	draw, err := d.draw(top.Values, attrs, 1)
	kernel := sdk.Kernel{Name: sort.Name + " and sample", Launch: sort.Launch, Scratch: max(sort.Scratch, draw.Scratch)}
	values, indices := reserve(&kernel, denseBytes(top.Values)), reserve(&kernel, denseBytes(top.Indices))
	var chain [4]sdk.Ptr
	kernel.Run = func(operands []sdk.Ptr, scratch sdk.Ptr) error {
		chain = [...]sdk.Ptr{operands[0], scratch.Add(values), scratch.Add(indices), operands[len(operands)-2]}
		if err := sort.Run(chain[:3], scratch); err != nil {
			return err
		}
		return draw.Run(chain[1:], scratch)
	}
	return kernel, err
}

// draw prepares kernels/sample.cu. Its operands are the logits, their tokens or none, and the output.
func (d *Device) draw(logits op.View, attrs sampleAttrs, width int) (sdk.Kernel, error) {
	const tallyBytes, leastNormal = 24, 0x1p-126
	length := logits.Length(-1)
	rows := logits.Elements() / length
	launch := d.target.Policy.Launch(core.Problem{Kind: core.KernelSample, DType: logits.DType, Rows: rows, Length: length})
	args := sampleArgs{
		stride: logits.Stride(-1), seed: attrs.Seed, length: int32(length), splits: int32(launch.Splits),
		sharpness: float32(min(max(math.Log2E/attrs.Temperature, leastNormal), math.MaxFloat32)), topP: float32(attrs.TopP),
		rowAxes: axesBefore(1, logits),
	}
	kernel := sdk.Kernel{Name: "sample", Launch: launch}
	rowsAtATime := min(rows, d.target.Policy.Limits().MaxBlocks/launch.Splits)
	var err error
	if launch.Splits > 1 {
		rowsAtATime = min(rowsAtATime, arrivalCounters)
		kernel.Scratch = 2 * rowsAtATime * launch.Splits * tallyBytes
		args.arrivals, err = d.arrivalCounters()
	}
	program := fileProgram("sample.cu", "sample", launch.Threads, logits.DType, launch.Threads, launch.Tile, min(width, launch.Tile))
	program.MinBlocks = 4
	function := d.Lazy(program)
	kernel.Run = func(operands []sdk.Ptr, scratch sdk.Ptr) (err error) {
		args.logits, args.origins, args.out, args.tallies = operands[0], operands[1], operands[2], scratch
		for args.firstRow = 0; args.firstRow < rows && err == nil; args.firstRow += rowsAtATime {
			err = function.Launch(Grid{Blocks: min(rows-args.firstRow, rowsAtATime) * launch.Splits, Threads: launch.Threads}, Bytes(&args))
		}
		return err
	}
	return kernel, err
}
