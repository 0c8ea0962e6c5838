package vendors

import (
	"github.com/hashicorp/go-hclog"

	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/sdk"
	"github.com/tenon/tenon/sdk/gpu"
	"github.com/tenon/tenon/sdk/gpu/sim"
)

type special struct{ sim.Profile }

func (special) Name() string { return "special" }

func (s special) Open(index int, log hclog.Logger) (sdk.Device, error) {
	d, err := s.Profile.Open(index, log)
	if err != nil {
		return nil, err
	}
	return device{d.(*gpu.Device)}, nil
}

type device struct{ *gpu.Device }

func (d device) Specializations() []sdk.Specialization {
	own := sdk.Specialization{Operator: "square", DTypes: dtype.SetOf(core.BF16), Prepare: d.square}
	return append([]sdk.Specialization{own}, d.Device.Specializations()...)
}

const squareSource = `
struct Squares { const bf16* in; bf16* out; i64 length; };
DEVICE void square(const Squares& a) {
  for (i64 i = i64(blockIdx.x) * blockDim.x + threadIdx.x; i < a.length; i += gridDim.x * blockDim.x) {
    const f32 x = cast<f32>(a.in[i]);
    a.out[i] = cast<bf16>(x * x);
  }
}`

func (d device) square(call *op.Call) (sdk.Kernel, error) {
	x := call.Inputs[0]
	if !x.Dense() {
		return sdk.Kernel{}, core.ErrUnsupported
	}
	grid := gpu.Grid{Blocks: 8 * d.BlockPolicy().Limits().Processors, Threads: 256}
	function, err := d.Compile(gpu.Program{Name: "square", Source: squareSource, Entry: "square", MaxThreads: grid.Threads})
	return sdk.Kernel{Name: "square", Run: func(operands []sdk.Ptr, _ sdk.Ptr) error {
		return function.Launch(grid, gpu.Bytes(&struct {
			in, out sdk.Ptr
			length  int
		}{operands[0], operands[1], x.Elements()}))
	}}, err
}
