package reference

import (
	"cmp"
	"math"
	"slices"

	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/sdk"
)

// Scan writes each prefix as the matching reduction would give it.
func (Device) Scan(s *op.Scan) (sdk.Kernel, error) {
	reduction := op.ReduceSum
	if s.Combine == op.Mul {
		reduction = op.ReduceProd
	}
	take := newFold(reduction, s.Accumulator)
	widen, narrow := cast(s.In.DType, s.Accumulator), cast(s.Accumulator, s.Out.DType)
	return kernel("scan", s, func(operands []tensor) {
		for row := range rows(s.In.Shape) {
			in, out := operands[0].line(row...), operands[1].line(row...)
			for i := range s.In.Length(-1) {
				out.store(i, value{bits: narrow(take(i, widen(in.load(i).bits, 0)), 0)})
			}
		}
	})
}

// MatMul takes each dot product in f64, where those of i8 are exact.
func (Device) MatMul(m *op.MatMul) (sdk.Kernel, error) {
	height, depth, width := m.A.Length(-2), m.A.Length(-1), m.B.Length(-1)
	transposed := m.B.T()
	round := cast(dtype.F64, m.Out.DType)
	if m.Out.DType == dtype.I32 {
		round = unary(func(x float64) int32 { return int32(int64(x)) })
	}
	return kernel("matmul", m, func(operands []tensor) {
		a, b, c, out := operands[0], tensor{&transposed, operands[1].origin}, operands[2], operands[3]
		left, column, addends := make([]float64, height*depth), make([]float64, depth), make([]float64, height*width)
		for batch := range indices(m.Out.Shape[:m.Out.Rank()-2]) {
			row := func(t tensor, i int) line { return t.line(append(batch, i)...) }
			for i := range height {
				readFloats(left[i*depth:][:depth], row(a, i), a.DType)
				if c.Present() {
					readFloats(addends[i*width:][:width], row(c, i), c.DType)
				}
			}
			outRows := make([]line, height)
			for i := range outRows {
				outRows[i] = row(out, i)
			}
			for j := range width {
				readFloats(column, row(b, j), b.DType)
				for i, outRow := range outRows {
					result := float64(m.Alpha * dot(left[i*depth:], column))
					if c.Present() {
						result += float64(m.Beta * addends[i*width+j])
					}
					outRow.store(j, value{bits: round(bitsOf(result), 0)})
				}
			}
		}
	})
}

func readFloats(dst []float64, src line, t dtype.DType) {
	widen := cast(t, dtype.F64)
	for i := range dst {
		dst[i] = from[float64](widen(src.load(i).bits, 0))
	}
}

func dot(a, b []float64) float64 {
	var s sum
	for i := range b {
		s = s.plus(float64(a[i] * b[i])) // The conversion forbids a fused multiply-add.
	}
	return s.total()
}

// Sort orders each whole row by key, and then by place.
func (Device) Sort(s *op.Sort) (sdk.Kernel, error) {
	type entry struct {
		key   uint64
		place int
	}
	key := sortKey(s.In.DType, s.Descending)
	return kernel("sort", s, func(operands []tensor) {
		entries := make([]entry, s.In.Length(-1))
		for row := range rows(s.In.Shape) {
			in, values, places := operands[0].line(row...), operands[1].line(row...), operands[2].line(row...)
			for i := range entries {
				entries[i] = entry{key(in.load(i).bits), i}
			}
			slices.SortFunc(entries, func(a, b entry) int { return cmp.Or(cmp.Compare(a.key, b.key), a.place-b.place) })
			for i, e := range entries[:s.Values.Length(-1)] {
				values.store(i, in.load(e.place))
				places.store(i, value{bits: uint64(e.place)})
			}
		}
	})
}

// sortKey returns a function from an element to a key that is smaller the earlier the element sorts.
func sortKey(t dtype.DType, descending bool) func(bits uint64) uint64 {
	const sign = 1 << 63
	var flip uint64
	if descending {
		flip = math.MaxUint64
	}
	if !t.In(dtype.Floats) {
		if t.In(dtype.Signed) {
			flip ^= sign
		}
		widen := cast(t, dtype.I64)
		return func(bits uint64) uint64 { return widen(bits, 0) ^ flip }
	}
	widen := cast(t, dtype.F64)
	return func(bits uint64) uint64 {
		switch x := from[float64](widen(bits, 0)); {
		case math.IsNaN(x):
			return math.MaxUint64 ^ flip
		case x < 0:
			return ^bitsOf(x) ^ flip
		default:
			return (bitsOf(x) | sign) ^ flip
		}
	}
}

// ScatterAdd adds the updates in the order of their indices' places.
func (Device) ScatterAdd(s *op.ScatterAdd) (sdk.Kernel, error) {
	t := s.Into.DType
	add, widen, widenIndex := Scalar(op.Add, t, t), cast(s.Updates.DType, t), cast(s.Indices.DType, dtype.I64)
	return kernel("scatter_add", s, func(operands []tensor) {
		places := operands[0].line()
		for row := range rows(s.Updates.Shape) {
			place := int(widenIndex(places.load(row[1]).bits, 0))
			if place < 0 || place >= s.Into.Length(1) {
				continue
			}
			updates, into := operands[1].line(row...), operands[2].line(row[0], place)
			for i := range s.Into.Length(2) {
				into.store(i, value{bits: add(into.load(i).bits, widen(updates.load(i).bits, 0))})
			}
		}
	})
}
