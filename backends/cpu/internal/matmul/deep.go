package matmul

import (
	"slices"

	"github.com/tenon/tenon/backends/cpu/internal/micro"
	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/sdk"
)

// layerDepth is the depth of each product that a deep one is cut into.
const layerDepth = 4096

// Deep reports whether a product's sums are long, and its result too small to share among threads.
func Deep(m *op.MatMul) bool {
	return m.A.Length(-1) >= 4*layerDepth && max(m.Out.Length(-2), m.Out.Length(-1)) <= 256
}

// InLayers prepares a deep product as a batch of shallow ones and their sum.
func InLayers(device sdk.Device, m *op.MatMul) (sdk.Kernel, error) {
	return sdk.Compose(device, m, func(b *op.Builder, operands []op.View) {
		left, right, c, out := operands[0], operands[1].T(), operands[2], operands[3]
		depth, last := left.Length(-1), left.Rank()-1
		sums := b.New(left.DType.Wide(), slices.Insert(slices.Clone(out.Shape), 0, micro.Count(depth, layerDepth))...)
		multiply := func(first, count, each int) {
			layers := func(v op.View) op.View {
				return v.Slice(last, first*layerDepth, count*each, 1).SplitAxis(last, count, each).MoveAxis(last, 0)
			}
			b.MatMul(op.MatMul{A: layers(left), B: layers(right).T(), Out: sums.Slice(0, first, count, 1), Alpha: 1})
		}
		multiply(0, depth/layerDepth, layerDepth)
		if rest := depth % layerDepth; rest > 0 {
			multiply(depth/layerDepth, 1, rest)
		}

		loop := b.Rows(sums.Shape, 0)
		total := loop.Raw(sums).ReduceSum()
		if m.Alpha != 1 {
			total = total.Mul(total.Param(m.Alpha))
		}
		if c.Present() {
			total = total.Add(loop.Raw(c).Cast(sums.DType).Mul(total.Param(m.Beta)))
		}
		loop.Store(out.InsertAxis(0, 1, 0), total)
		loop.End()
	})
}
