package attention

import (
	"github.com/tenon/tenon/backends/cpu/internal/micro"
	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/sdk"
)

// A pageTable has a row for each batch, which lists the pages that hold its keys.
type pageTable struct {
	micro.Matrix
	dtype       dtype.DType
	size, count int // of the pages
}

// lookUp clamps a page that is out of range.
func (t *pageTable) lookUp(batch, n int) (page int, valid bool) {
	listed := micro.Index(t.From(batch, n).At, t.dtype)
	page = min(max(listed, 0), t.count-1)
	return page, page == listed
}

// Paged prepares a call of paged_attention.
func Paged(machine micro.Machine, call *op.Call) (sdk.Kernel, error) {
	q, k, v, table, lengths := call.Inputs[0], call.Inputs[1], call.Inputs[2], call.Inputs[3], call.Inputs[4]
	p, ok := newProblem(machine, call, q, k.MoveAxis(2, 1), v.MoveAxis(2, 1))
	if !ok || table.Elements() == 0 {
		return sdk.Kernel{}, core.ErrUnsupported
	}
	p.pages = &pageTable{Matrix: micro.StackOf(table).Matrix, dtype: table.DType, size: k.Length(1), count: k.Length(0)}
	p.causal, p.keys = true, table.Length(1)*p.pages.size
	return p.kernel(call, func(operands []sdk.Ptr) (valid bool) {
		p.pages.At = operands[3]
		valid = p.readLengths(lengths, operands[4])
		for batch, length := range p.lengths {
			for n := range micro.Count(length, p.pages.size) {
				_, inRange := p.pages.lookUp(batch, n)
				valid = valid && inRange
			}
		}
		return valid
	}), nil
}
