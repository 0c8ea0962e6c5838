// Package gather looks up whole rows on the CPU, as an embedding does.
//
// As plain copies, the rows of several indices are on their way from memory at once.
// A map would wait for each, since it computes the address in vectors.
package gather

import (
	"encoding/json"
	"sync/atomic"

	"github.com/tenon/tenon/backends/cpu/internal/micro"
	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/sdk"
)

// Prepare takes a call of gather whose slices are contiguous.
func Prepare(machine micro.Machine, call *op.Call) (sdk.Kernel, error) {
	// Shorter rows are quicker in the lanes of a vector. A task copies about pieceBytes.
	const leastBytes, pieceBytes = 16, 32 << 10
	var attrs struct {
		Axis int `json:"axis"`
	}
	x, count := call.Inputs[0], call.Inputs[1].Elements()
	if json.Unmarshal(call.Attrs, &attrs) != nil || x.Elements() == 0 {
		return sdk.Kernel{}, core.ErrUnsupported
	}
	axis := (attrs.Axis + x.Rank()) % x.Rank()
	outer, slots, inner := op.Elements(x.Shape[:axis]), x.Shape[axis], op.Elements(x.Shape[axis+1:])
	x, stacked := x.Reshape([]int{outer, slots, inner})
	list, flat := call.Inputs[1].Reshape([]int{count})
	bytes := inner * x.DType.Size()
	if !stacked || !flat || inner == 1 || x.Strides[2] != 1 || bytes < leastBytes {
		return sdk.Kernel{}, core.ErrUnsupported
	}

	var out, fault sdk.Ptr
	tables, indices := micro.StackOf(x), micro.LinesOf(list).Matrix
	each := micro.Count(pieceBytes, bytes)
	pieces := micro.Count(count, each)
	launch := machine.Policy.Launch(core.Problem{Kind: core.KernelScatter, DType: x.DType, Rows: outer * count, Length: inner})
	run := machine.Spread(launch.Threads, outer*pieces, 0, func(piece int, _ micro.Ptr) {
		table, rows, first := tables.Nth(piece/pieces), out.Add(piece/pieces*count*bytes), piece%pieces*each
		for j := first; j < min(first+each, count); j++ {
			if slot := micro.Index(indices.From(0, j).At, list.DType); uint(slot) < uint(slots) {
				copy(micro.Slice[byte](rows.Add(j*bytes), bytes), micro.Slice[byte](table.From(slot, 0).At, bytes))
			} else {
				atomic.StoreInt32(micro.Element[int32](fault), call.FaultCode)
			}
		}
	})
	return sdk.Kernel{Name: "copy rows", Launch: launch, Run: func(operands []sdk.Ptr, scratch sdk.Ptr) error {
		tables.At, indices.At, out, fault = operands[0], operands[1], operands[2], operands[3]
		run(scratch)
		return nil
	}}, nil
}
