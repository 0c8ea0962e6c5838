package gpu

import (
	"encoding/json"
	"slices"

	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/core/quant"
	"github.com/tenon/tenon/sdk"
)

// integerFormats are those of kernels/quantized.cuh.
var integerFormats = []quant.Format{
	quant.Q4_0, quant.Q4_1, quant.Q5_0, quant.Q5_1, quant.Q8_0, quant.Int8, quant.Q4K, quant.Q5K, quant.Q6K,
}

const (
	// groupLength is the columns that a thread multiplies.
	groupLength = 32
	// mostQuantizedRows is where it becomes faster to widen the weight and call MatMul.
	mostQuantizedRows = 16
)

// quantizedArgs is QuantizedProduct of kernels/quantized_linear.cu.
type quantizedArgs struct {
	x, blocks, scales, out          sdk.Ptr
	xStrides, blocksStrides         [2]int
	scalesStride                    int
	rows, outputs, groups, rowBytes int32
}

// quantizedLinear prepares a call of quantized_linear on a few rows.
func (d *Device) quantizedLinear(call *op.Call) (sdk.Kernel, error) {
	var attrs struct{ Format quant.Format }
	var inputs [3]op.View
	copy(inputs[:], call.Inputs)
	x, blocks, scales := inputs[0], inputs[1], inputs[2]
	rows, depth, outputs, rowBytes := x.Shape[0], x.Shape[1], blocks.Shape[0], blocks.Shape[1]
	if json.Unmarshal(call.Attrs, &attrs) != nil || !slices.Contains(integerFormats, attrs.Format) ||
		rows > mostQuantizedRows || depth == 0 || depth%groupLength != 0 || outputs > maxPlaces {
		return sdk.Kernel{}, op.ErrUnsupported
	}
	limits, groups := d.target.Policy.Limits(), depth/groupLength
	launch := d.target.Policy.Launch(core.Problem{Kind: core.KernelQuantized, DType: x.DType, Rows: rows, Length: groups})
	// Shared memory has a tile, a word to spare and the warps' sums.
	sharedBytes := func() int {
		return launch.Tile*rowBytes + 2*vectorBytes + launch.Threads/limits.WarpWidth*launch.RowTile*launch.Tile*dtype.F32.Size()
	}
	for launch.Tile > 1 && sharedBytes() > limits.SharedBytes {
		launch.Tile /= 2
	}
	if launch.Threads < groups || sharedBytes() > limits.SharedBytes {
		return sdk.Kernel{}, op.ErrUnsupported
	}

	args := quantizedArgs{
		xStrides: [2]int(x.Strides), blocksStrides: [2]int(blocks.Strides), scalesStride: strideOf(scales, 0),
		rows: int32(rows), outputs: int32(outputs), groups: int32(groups), rowBytes: int32(rowBytes),
	}
	grid := Grid{BlocksY: ceilDiv(rows, launch.RowTile), Threads: launch.Threads, SharedBytes: sharedBytes()}
	tiles := ceilDiv(outputs, launch.Tile)
	grid.Blocks = ceilDiv(tiles, ceilDiv(tiles, max(launch.Splits/grid.BlocksY, 1)))
	prepare := func(aligned bool) sdk.Kernel {
		program := fileProgram("quantized_linear.cu", "quantized_linear", max(ceilPow2(launch.Threads), min(quantizedThreads, limits.MaxThreads)),
			x.DType, "formats::"+attrs.Format.String(), launch.RowTile, launch.Tile, aligned)
		program.AwaitsInputs, program.MinBlocks = true, 1
		function := d.Lazy(program)
		return sdk.Kernel{Name: program.Name, Launch: launch, Run: func(operands []sdk.Ptr, _ sdk.Ptr) error {
			args.x, args.blocks, args.out = operands[0], operands[1], operands[len(call.Inputs)]
			if scales.Present() {
				args.scales = operands[2]
			}
			return function.Launch(grid, Bytes(&args))
		}}
	}
	if !inVectors(x, d.widestVector(x.DType)) || !blocks.Dense() || launch.Tile*rowBytes%vectorBytes != 0 || outputs*rowBytes%vectorBytes != 0 {
		return prepare(false), nil
	}
	return d.whenAligned(x.DType, []int{0, 1}, prepare(true), prepare(false)), nil
}
