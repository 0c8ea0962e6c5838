package gpu

import (
	"fmt"

	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/sdk"
)

// Scan implements [sdk.Primitives].
func (d *Device) Scan(s *op.Scan) (sdk.Kernel, error) {
	f := newFrame(s.In.Shape, []op.View{s.In}, []op.View{s.Out}, nil)
	tile := func(aligned bool) tiling {
		t := d.tileTeams(f, core.Problem{Kind: core.KernelScan, Passes: 1}, s.Accumulator.Size(), aligned)
		t.kernel = "scan"
		if t.launch.RowThreads == t.launch.Threads || t.covered() && t.launch.Splits == 1 {
			t.poolOutputs()
		}
		return t
	}
	return d.tiledKernel(tile, nil, func(t *tiling) string { return printScan(s, t) })
}

const scanDefinitions = `constexpr int PIECES = %d;
constexpr bool ONE_ROUND = %t, TAIL = %t;
using Total = %s<%s>;
using Source = Input<%s, WIDTH>;
using Target = %s;
`

func printScan(s *op.Scan, t *tiling) string {
	reduction := op.ReduceSum
	if s.Combine == op.Mul {
		reduction = op.ReduceProd
	}
	// The team combines once for each run of consecutive elements, so runs are as long as coalescing allows.
	pieces := max(min(vectorBytes/s.In.DType.Size(), t.launch.Tile)/t.width, 1)
	if t.interleaved || t.launch.RowThreads == 1 {
		pieces = t.chunks
	}
	return fmt.Sprintf(scanDefinitions, pieces, t.covered() && !t.general(), t.lengths[along]%t.width != 0,
		reduction, TypeName(s.Accumulator), t.patchArguments(0), t.output(1, "WIDTH", s.Accumulator))
}
