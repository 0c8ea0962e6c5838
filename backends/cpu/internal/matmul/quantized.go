package matmul

import (
	"encoding/json"

	"github.com/tenon/tenon/backends/cpu/internal/micro"
	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/core/quant"
	"github.com/tenon/tenon/sdk"
)

// decoderOf returns the loops for a call's format, if they can read these rows of blocks.
func decoderOf(machine micro.Machine, call *op.Call, blocks op.View, length int) (_ *micro.Kernels, _ quant.Format, ok bool) {
	var attrs struct {
		Format quant.Format `json:"format"`
	}
	if err := json.Unmarshal(call.Attrs, &attrs); err != nil {
		return nil, 0, false
	}
	kernels, ok := micro.ForBlocks(machine.Level, attrs.Format)
	return kernels, attrs.Format, ok && length%kernels.Length == 0 && blocks.Stride(-1) == 1
}

// QuantizedLinear prepares a call of quantized_linear. It decodes weights in registers, or a few
// rows at a time, and never rounds the input, so it is as accurate as a product of the dequantized weights.
func QuantizedLinear(machine micro.Machine, call *op.Call) (sdk.Kernel, error) {
	x, blocks, out := call.Inputs[0], call.Inputs[1], call.Outputs[0]
	kernels, format, ok := decoderOf(machine, call, blocks, x.Length(-1))
	if !ok || x.Rank() != 2 || x.Elements() == 0 {
		return sdk.Kernel{}, core.ErrUnsupported
	}
	weights := micro.Stack{Matrix: micro.Matrix{Row: kernels.Size, Col: blocks.Stride(0)}}
	p := product{
		a:       operand{micro.StackOf(x), micro.For(machine.Level, x.DType), 0},
		b:       operand{weights, kernels, 1},
		out:     operand{micro.StackOf(out), micro.For(machine.Level, out.DType), len(call.Inputs)},
		batches: 1, m: x.Length(0), k: x.Length(1), n: blocks.Length(0), alpha: 1,
	}
	if format.Scaled() {
		scales := call.Inputs[2].InsertAxis(0, p.m, 0)
		p.c, p.scale = operand{micro.StackOf(scales), kernels.Wide, 2}, micro.FloatsFor(machine.Level).ColumnScale
	}
	return p.prepare(machine, x.DType), nil
}

// Dequantize prepares a call of dequantize, with the loops that decode a product's weights.
func Dequantize(machine micro.Machine, call *op.Call) (sdk.Kernel, error) {
	// A piece stays in the first cache, and is whole blocks of any format.
	const piece = 4096
	y, length := call.Outputs[0], call.Outputs[0].Length(-1)
	kernels, format, ok := decoderOf(machine, call, call.Inputs[0], length)
	// The loops take 4-bit floats through integers, which have no negative zero.
	if !ok || y.DType.Wide() != dtype.F32 || format == quant.MXFP4 || format == quant.NVFP4 {
		return sdk.Kernel{}, core.ErrUnsupported
	}
	var scales micro.Stack
	if format.Scaled() {
		scales = micro.LinesOf(call.Inputs[1].InsertAxis(y.Rank()-1, 1, 0))
	}
	var arena micro.Arena
	blocks, out, rounding := micro.LinesOf(call.Inputs[0]), micro.LinesOf(y), micro.For(machine.Level, y.DType)
	decoded, rows, pieces := arena.Matrix(kernels.Wide, 1, piece), y.Elements()/length, micro.Count(length, piece)
	blocks.Col = kernels.Size

	launch := machine.Policy.Launch(core.Problem{Kind: core.KernelElementwise, DType: y.DType, Rows: rows, Length: length})
	run := machine.Spread(launch.Threads, rows*pieces, arena.Bytes, func(n int, scratch micro.Ptr) {
		row, start := n/pieces, n%pieces*piece
		decoded, cols := decoded.In(scratch), min(piece, length-start)
		kernels.LoadRows(decoded, blocks.Nth(row).From(0, start/kernels.Length), 1, cols)
		if format.Scaled() {
			kernels.Wide.Combine(decoded, micro.Matrix{}, 1, cols, float64(*micro.Element[float32](scales.Nth(row).At)), 0)
		}
		rounding.Store(out.Nth(row).From(0, start), decoded, 1, cols)
	})
	return sdk.Kernel{Name: "decode", Launch: launch, Scratch: launch.Threads * arena.Bytes, Run: func(operands []sdk.Ptr, scratch sdk.Ptr) error {
		blocks.At, scales.At, out.At = operands[0], operands[1], operands[2]
		run(scratch)
		return nil
	}}, nil
}
