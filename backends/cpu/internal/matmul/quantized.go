package matmul

import (
	"encoding/json"

	"github.com/tenon/tenon/backends/cpu/internal/micro"
	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/core/quant"
	"github.com/tenon/tenon/sdk"
)

// QuantizedLinear prepares a call of quantized_linear. It decodes weights in registers, or a few
// rows at a time, and never rounds the input, so it is as accurate as a product of the dequantized weights.
func QuantizedLinear(machine micro.Machine, call *op.Call) (sdk.Kernel, error) {
	var attrs struct {
		Format quant.Format `json:"format"`
	}
	if err := json.Unmarshal(call.Attrs, &attrs); err != nil {
		return sdk.Kernel{}, core.ErrUnsupported
	}
	x, blocks, out := call.Inputs[0], call.Inputs[1], call.Outputs[0]
	kernels, ok := micro.ForBlocks(machine.Level, attrs.Format)
	if !ok || x.Rank() != 2 || x.Elements() == 0 || x.Length(1)%kernels.Length != 0 || blocks.Stride(1) != 1 {
		return sdk.Kernel{}, core.ErrUnsupported
	}
	weights := micro.Stack{Matrix: micro.Matrix{Row: kernels.Size, Col: blocks.Stride(0)}}
	p := product{
		a:       operand{micro.StackOf(x), micro.For(machine.Level, x.DType), 0},
		b:       operand{weights, kernels, 1},
		out:     operand{micro.StackOf(out), micro.For(machine.Level, out.DType), len(call.Inputs)},
		batches: 1, m: x.Length(0), k: x.Length(1), n: blocks.Length(0), alpha: 1,
	}
	if attrs.Format.Scaled() {
		scales := call.Inputs[2].InsertAxis(0, p.m, 0)
		p.c, p.scale = operand{micro.StackOf(scales), kernels.Wide, 2}, micro.FloatsFor(machine.Level).ColumnScale
	}
	return p.prepare(machine, x.DType), nil
}
