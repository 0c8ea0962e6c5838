package tiled_test

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
)

const numbers = op.Arithmetic &^ dtype.Bools

// A grower makes random expressions whose every bit is defined.
type grower struct {
	*bench
	loop     *op.Loop
	shape    []int
	axis     int
	reduces  bool
	operands int
	known    []op.Expr
}

// number returns an expression of a dtype that has arithmetic.
func (g *grower) number(t dtype.DType, depth int) op.Expr {
	x := g.grow(depth)
	if x.DType().In(dtype.Complexes) {
		x = pick(g.bench, op.Expr.Real, op.Expr.Imag)(x)
	}
	return x.Cast(t)
}

func (g *grower) grow(depth int) op.Expr {
	if len(g.known) > 0 && (g.operands >= 10 || g.random.IntN(6) == 0) {
		return pick(g.bench, g.known...)
	}
	x := g.leaf
	if depth > 0 {
		x = func() op.Expr { return g.node(g.dtype(numbers), depth-1) }
	}
	g.known = append(g.known, x())
	return g.known[len(g.known)-1]
}

func (g *grower) leaf() op.Expr {
	g.operands++
	switch g.random.IntN(8) {
	case 0:
		return g.loop.Index(g.random.IntN(len(g.shape)))
	case 1:
		return g.loop.Param(op.ScalarOf(g.random.IntN(9)-2), g.dtype(op.Arithmetic))
	default:
		return g.loop.Raw(g.view(g.dtype(dtype.All), g.shape, true))
	}
}

// index returns places along an axis of length 3, and some outside it.
func (g *grower) index(depth int) op.Expr {
	x := g.number(g.dtype(dtype.Indices), depth)
	return x.Apply(op.Rem, x.Const(5))
}

func (g *grower) node(t dtype.DType, depth int) op.Expr {
	x := g.number(t, depth)
	other := func() op.Expr { return g.number(t, g.random.IntN(depth+1)) }
	switch n := g.random.IntN(12); {
	case n < 3 && g.reduces:
		return g.reduction(x)
	case n < 5:
		return x.Apply(pick(g.bench, op.Add, op.Sub, op.Mul, op.Div, op.Rem, op.Max, op.Min), other())
	case n == 5:
		condition := pick(g.bench, op.Expr.Eq, op.Expr.Ne, op.Expr.Lt, op.Expr.Le)(x, other())
		return pick(g.bench, condition, condition.Not(), condition.Xor(x.Positive()), condition.Select(x, other()))
	case n == 6:
		return x.Cast(g.dtype(dtype.All))
	case n == 7 && g.operands < 10:
		g.operands++
		return g.loop.Gather(g.view(g.dtype(dtype.All), append(slices.Clone(g.shape), pick(g.bench, 1, 3)), true), g.index(depth))
	case t.In(dtype.Floats) && n == 8:
		return x.WithImag(other())
	case t.In(dtype.Floats):
		return x.Apply(pick(g.bench, op.Neg, op.Abs, op.Floor, op.Ceil, op.Round, op.Trunc, op.Sqrt))
	case n == 8:
		return x.Bitcast(map[int]dtype.DType{4: dtype.F32, 8: dtype.F64}[t.Size()])
	case n == 9:
		return x.Apply(pick(g.bench, op.Shl, op.Shr), other().And(x.Const(float64(8*t.Size()-1))))
	case n == 10:
		return x.Apply(pick(g.bench, op.And, op.Or, op.Xor), other())
	default:
		return x.Apply(pick(g.bench, op.Neg, op.Abs, op.Not))
	}
}

// reduction gives floats terms whose sum or product is exact in any order.
func (g *grower) reduction(x op.Expr) op.Expr {
	term, factor := x, x.Or
	if x.DType().In(dtype.Floats) {
		whole := x.Cast(dtype.I32)
		term, factor = whole.And(whole.Const(63)).Cast(x.DType()), func(one op.Expr) op.Expr { return x.Negative().Select(one.Neg(), one) }
	}
	return pick(g.bench, term.ReduceSum(), factor(x.Const(1)).ReduceProd(), x.ReduceMax(), x.ReduceMin(), x.ArgMax(), x.ArgMin())
}

func (g *grower) store() {
	x, shape := g.grow(g.random.IntN(4)), slices.Clone(g.shape)
	switch {
	case g.reduces && g.random.IntN(2) == 0:
		x, shape[g.axis] = g.reduction(g.number(g.dtype(numbers), 2)), 1
		g.loop.Store(g.view(x.DType(), shape, false), x.Add(pick(g.bench, x, x.Const(1))))
	case g.random.IntN(5) == 0:
		g.loop.StoreAt(g.view(x.DType(), append(shape, 3), false), g.index(1), x)
	default:
		g.loop.Store(g.view(x.DType(), shape, false), x)
	}
}

func TestRandomMapsMatchTheReference(t *testing.T) {
	for _, reduces := range []bool{false, true} {
		rapid.Check(t, func(t *rapid.T) {
			g := &grower{bench: newBench(rapid.Uint64().Draw(t, "seed")), reduces: reduces}
			g.shape = g.bench.shape(1)
			if g.loop = g.Loop(g.shape); reduces {
				g.axis = g.random.IntN(len(g.shape))
				g.loop = g.Rows(g.shape, g.axis)
			}
			for range 1 + g.random.IntN(3) {
				g.store()
			}
			g.loop.End()
			g.checkExactly(t)
		})
	}
}

func TestRandomScansMatchTheReference(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		b := newBench(rapid.Uint64().Draw(t, "seed"))
		in, shape, combine := b.dtype(dtype.Reals), b.shape(2), pick(b, op.Add, op.Mul)
		s := op.Scan{Combine: combine, Accumulator: in.Wide(), In: b.view(in, shape, true)}
		if in.In(dtype.Floats) {
			s.In = b.array(in, shape, s.In.Strides, func() uint64 { return op.ScalarOf(pick(b, 1, -1)).Bits(in) })
		} else if in.In(op.Arithmetic) {
			s.Accumulator = b.dtype(numbers & dtype.Integers)
		}
		s.Out = b.view(pick(b, in, s.Accumulator), shape, false)
		b.Scan(s)
		b.checkExactly(t)
	})
}

func TestEveryCastMatchesTheReference(t *testing.T) {
	b := newBench(1)
	for from := range dtype.Reals.Each() {
		for to := range dtype.Reals.Each() {
			if !op.DirectCast(from, to) {
				continue
			}
			b = newBench(b.random.Uint64())
			shape := []int{3000}
			loop := b.Loop(shape)
			fill := func() uint64 { return b.element(from) }
			loop.Store(b.array(to, shape, []int{1}, func() uint64 { return 0 }), loop.Raw(b.array(from, shape, []int{1}, fill)))
			loop.End()
			b.checkExactly(t)
		}
	}
}

func TestAlternatingOutputs(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		b := newBench(rapid.Uint64().Draw(t, "seed"))
		shape, element := b.shape(1), b.dtype(dtype.Floats)
		pairs := b.view(element, append(slices.Clone(shape), 2), false)
		even, odd := pairs.At(-1, 0), pairs.At(-1, 1)
		loop := b.Loop(shape)
		loop.Store(odd, loop.Load(even).Neg())
		loop.Store(even, loop.Load(odd).Add(loop.Load(b.view(element, shape, true))))
		rows, index := b.view(element, append(slices.Clone(shape), 3, 2), false), loop.Index(0).Plus(-1)
		loop.StoreAt(rows.At(-1, 0), index, loop.Raw(odd))
		loop.StoreAt(rows.At(-1, 1), pick(b, index, index.Plus(1)), loop.Raw(even))
		loop.End()
		b.checkExactly(t)
	})
}

func TestOutputsMayBeInputs(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		b := newBench(rapid.Uint64().Draw(t, "seed"))
		shape, element := b.shape(1), b.dtype(dtype.All)
		u, v := b.view(element, shape, false), b.view(element, shape, false)
		loop := b.Loop(shape)
		loop.Store(u, loop.Raw(v))
		loop.Store(v, loop.Raw(u))
		loop.End()
		b.checkExactly(t)
	})
}

// Rows that are all the same give one index, but the lanes past the last row have no reduction behind them.
func TestIndexFromEqualRows(t *testing.T) {
	for rows := 2; rows < 20; rows++ {
		b := newBench(uint64(rows))
		l := b.Rows([]int{rows, 6}, -1)
		x := l.Load(b.view(dtype.F32, []int{6}, false))
		l.Store(b.view(dtype.F32, []int{rows, 6}, false), x)
		l.StoreAt(b.view(dtype.I32, []int{2}, false), x.ArgMax().Negative().Cast(dtype.I32), l.Const(7, dtype.I32))
		l.End()
		b.checkExactly(t)
	}
}
