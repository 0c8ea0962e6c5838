package op

import (
	"slices"

	"github.com/tenon/tenon/core/dtype"
)

// mergeLeading merges all but the last kept axes of views, which agree in those axes.
func mergeLeading(kept int, views ...*View) {
	views = slices.DeleteFunc(views, func(v *View) bool { return !v.Present() })
	leading := views[0].Rank() - kept
	strides := make([][]int, len(views))
	for i, v := range views {
		strides[i] = v.Strides
	}
	shape, strides := MergeAxes(views[0].Shape[:leading], strides)
	for i, v := range views {
		v.Shape, v.Strides = slices.Concat(shape, v.Shape[leading:]), slices.Concat(strides[i], v.Strides[leading:])
	}
}

// Scan adds a [Scan], whose operands may have any rank but zero.
func (b *Builder) Scan(s Scan) {
	if s.Out.Elements() > 0 {
		mergeLeading(1, &s.In, &s.Out)
		b.emit(&s)
	}
}

// Sort adds a [Sort], whose operands may have any rank but zero.
func (b *Builder) Sort(s Sort) {
	if s.Values.Elements() > 0 {
		mergeLeading(1, &s.In, &s.Values, &s.Indices)
		b.emit(&s)
	}
}

// ScatterAdd adds a [ScatterAdd].
func (b *Builder) ScatterAdd(s ScatterAdd) {
	if s.Updates.Elements() > 0 && s.Into.Elements() > 0 {
		b.emit(&s)
	}
}

// MatMul adds a [MatMul]. Its operands have rank 2 or more, and all but Out may need broadcasting.
func (b *Builder) MatMul(m MatMul) {
	rank, k := m.Out.Rank(), m.A.Length(-1)
	m.A, m.B = b.Broadcast(m.A, with(m.Out.Shape, rank-1, k)), b.Broadcast(m.B, with(m.Out.Shape, rank-2, k))
	if m.C.Present() {
		m.C = b.Broadcast(m.C, m.Out.Shape)
	}
	if m.Beta == 0 {
		m.C = View{}
	}
	switch {
	case m.Out.Elements() == 0:
	case k == 0:
		b.dotProducts(&m)
	default:
		mergeLeading(2, &m.A, &m.B, &m.C, &m.Out)
		m.foldBatchIntoRows()
		b.emit(&m)
	}
}

// foldBatchIntoRows makes one tall product of a batch that shares B, so that B is read once.
func (m *MatMul) foldBatchIntoRows() {
	batch := m.Out.Rank() - 3
	count := m.Out.Shape[batch]
	if count == 1 || m.B.Strides[batch] != 0 {
		return
	}
	folded := *m
	for _, v := range []*View{&folded.A, &folded.C, &folded.Out} {
		if !v.Present() {
			continue
		}
		var ok bool
		if *v, ok = v.Reshape(slices.Concat(v.Shape[:batch], []int{1, count * v.Length(-2), v.Length(-1)})); !ok {
			return
		}
	}
	folded.B = m.B.Slice(batch, 0, 1, 1)
	mergeLeading(2, &folded.A, &folded.B, &folded.C, &folded.Out)
	*m = folded
}

// AsMap returns a map that computes the product as one dot product for each element.
// That is the right form when one side is a vector. A backend gets it through sdk.DotProducts.
func (m *MatMul) AsMap() *Map {
	var b Builder
	b.dotProducts(m)
	return b.Plan.Steps[0].(*Map)
}

func (b *Builder) dotProducts(m *MatMul) {
	rank := m.Out.Rank()
	rows := b.Rows(append(slices.Clone(m.Out.Shape), m.A.Length(-1)), -1)
	load := func(v View, newAxis int) Expr { return rows.Raw(v.InsertAxis(newAxis, 1, 0)).Cast(m.A.DType.Wide()) }
	sum := load(m.A, rank-1).Mul(load(m.B.T(), rank-2)).ReduceSum()
	if m.Alpha != 1 && m.A.DType.In(dtype.Floats) && m.A.Length(-1) > 0 {
		sum = sum.Mul(sum.Param(m.Alpha))
	}
	if m.C.Present() {
		sum = sum.Add(load(m.C, rank).Mul(sum.Param(m.Beta)))
	}
	rows.Store(m.Out.InsertAxis(rank, 1, 0), sum)
	rows.End()
}

// Map adds a finished map, such as that of [MatMul.AsMap].
func (b *Builder) Map(m *Map) { b.emit(m) }
