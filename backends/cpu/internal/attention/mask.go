package attention

import (
	"github.com/tenon/tenon/backends/cpu/internal/micro"
	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
)

// A mask has a matrix of queries by keys for each batch and head. The zero mask hides nothing.
type mask struct {
	micro.Stack
	kernels *micro.Kernels
	floats  *micro.Floats
	// added says that it holds floats to add, and not bools.
	added bool
}

func newMask(p *problem, v op.View) (_ mask, ok bool) {
	if !v.Present() {
		return mask{}, true
	}
	t := v.DType
	v, ok = v.Broadcast([]int{p.batches, p.heads, p.queries, p.keys})
	if t == dtype.Bool {
		t = dtype.I8
	} else if t.Wide() != dtype.F32 {
		ok = false
	}
	if !ok {
		return mask{}, false
	}
	return mask{micro.StackOf(v), micro.For(p.Level, t), p.floats, t != dtype.I8}, true
}

func (m *mask) present() bool { return m.kernels != nil }

// apply masks scores with a part of the mask that is laid out as they are.
func (m *mask) apply(scores, part, scratch micro.Matrix, rows, cols int) {
	if part.Col != 0 {
		m.kernels.LoadRows(scratch, part, rows, cols)
		m.applyWide(scores, scratch, rows, cols)
		return
	}
	// A padding mask has one value for each row, and most change nothing.
	m.kernels.LoadRows(scratch, part.T(), 1, rows)
	for i, bits := range micro.Slice[uint32](scratch.At, rows) {
		row := micro.Slice[float32](scores.From(i, 0).At, cols)
		switch {
		case !m.added && bits == 0:
			micro.Fill(row, hidden)
		case m.added && bits != 0:
			addend := *micro.Element[float32](scratch.From(0, i).At)
			for j := range row {
				row[j] += addend
			}
		}
	}
}

func (m *mask) applyWide(scores, part micro.Matrix, rows, cols int) {
	if m.added {
		m.kernels.Wide.Combine(scores, part, rows, cols, 1, 1)
	} else {
		m.floats.Hide(scores, part, rows, cols)
	}
}
