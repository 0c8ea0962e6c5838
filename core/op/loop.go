package op

import (
	"math"
	"slices"

	"github.com/tenon/tenon/core/dtype"
)

// A Loop builds one [Map]. The views that it is given broadcast to its shape.
// Nothing is added to the plan until End, Result or RowResult.
type Loop struct {
	b    *Builder
	m    Map
	axis int // along which rows run, or noAxis
	ids  map[Node]NodeID
}

const noAxis = -1

// Loop starts an elementwise map.
func (b *Builder) Loop(shape []int) *Loop {
	return &Loop{b: b, m: Map{Shape: slices.Clone(shape)}, axis: noAxis, ids: map[Node]NodeID{}}
}

// Rows starts a map whose expressions may reduce along an axis.
func (b *Builder) Rows(shape []int, axis int) *Loop {
	l := b.Loop(shape)
	l.axis = b.Axis(axis, len(shape))
	return l
}

// Builder returns the builder that the loop adds to.
func (l *Loop) Builder() *Builder { return l.b }

// Length returns the length of a row.
func (l *Loop) Length() int { return l.m.Shape[l.axis] }

// node returns the expression for n, and reuses an equal one.
func (l *Loop) node(n Node) Expr {
	id, ok := l.ids[n]
	if !ok {
		id = NodeID(len(l.m.Nodes))
		l.m.Nodes, l.ids[n] = append(l.m.Nodes, n), id
	}
	return Expr{l, id}
}

func (l *Loop) input(v View) uint64 {
	i := slices.IndexFunc(l.m.Inputs, v.Same)
	if i < 0 {
		i, l.m.Inputs = len(l.m.Inputs), append(l.m.Inputs, v)
	}
	return uint64(i)
}

// indexed broadcasts all but the last axis of v.
func (l *Loop) indexed(v View) View {
	return l.b.Broadcast(v, append(slices.Clone(l.m.Shape), v.Length(-1)))
}

// Raw returns v's element in its own dtype, for moving bits unchanged.
func (l *Loop) Raw(v View) Expr {
	return l.node(Node{Code: Load, DType: v.DType, Imm: l.input(l.b.Broadcast(v, l.m.Shape))})
}

// Load returns v's element, in the dtype that the device computes it in.
func (l *Loop) Load(v View) Expr { return l.Raw(v).Widen() }

// Gather returns the element of v whose last index is index, in its own dtype,
// or zero where that is out of range. The other axes of v broadcast.
func (l *Loop) Gather(v View, index Expr) Expr {
	if v.Length(-1) == 0 {
		return l.Const(0, v.DType)
	}
	return l.node(Node{Code: Gather, DType: v.DType, Args: [3]NodeID{index.id}, Imm: l.input(l.indexed(v))})
}

// Count returns start + Σ index[axis]*strides[axis], as an i32 if that always holds it and otherwise an i64.
func (l *Loop) Count(start int, strides []int) Expr {
	largest := abs(start)
	for axis, stride := range strides {
		largest += abs(stride) * l.m.Shape[axis]
	}
	t := dtype.I32
	if largest > math.MaxInt32 {
		t = dtype.I64
	}
	l.m.Counters = append(l.m.Counters, Counter{Start: start, Strides: strides})
	return l.node(Node{Code: Count, DType: t, Imm: uint64(len(l.m.Counters) - 1)})
}

// Index returns the index along an axis, with the dtype of [Loop.Count].
func (l *Loop) Index(axis int) Expr {
	strides := make([]int, len(l.m.Shape))
	strides[l.b.Axis(axis, len(strides))] = 1
	return l.Count(0, strides)
}

// Const returns a value that is compiled into the kernel.
func (l *Loop) Const(value float64, t dtype.DType) Expr {
	wide := t.Real().Wide()
	return l.Bits(ScalarOf(value).Bits(wide), wide).Cast(t)
}

// Bits returns the constant that has the given bits. T is in [Arithmetic].
func (l *Loop) Bits(bits uint64, t dtype.DType) Expr {
	return l.node(Node{Code: Const, DType: t, Imm: bits})
}

// Param returns a value that the kernel takes as an argument. T is in [Arithmetic], or complex.
func (l *Loop) Param(value Scalar, t dtype.DType) Expr {
	l.m.Params = append(l.m.Params, value.Bits(t.Real()))
	return l.node(Node{Code: Param, DType: t.Real(), Imm: uint64(len(l.m.Params) - 1)}).Cast(t)
}

// Element returns value as an element of any dtype, rounded once. It fails if an integer dtype cannot hold it.
func (l *Loop) Element(value Scalar, t dtype.DType) Expr {
	l.b.Require(!t.In(dtype.Integers) || value.Fits(t), ErrArgument, "%v cannot hold %v", t, value)
	if t.In(dtype.NarrowFloats) {
		return l.Param(ScalarOf(value.Bits(t)), dtype.I32).fromBits(t)
	}
	return l.Param(value, t.Wide()).Cast(t)
}

// Store writes value, converted, to v. Where v's length is 1, the value must not vary.
func (l *Loop) Store(v View, value Expr) {
	if v.Elements() > 0 {
		l.m.Outputs = append(l.m.Outputs, l.b.Broadcast(v, l.m.Shape))
		l.m.Stores = append(l.m.Stores, Store{Value: value.Cast(v.DType).id})
	}
}

// StoreAt writes value, converted, to the element of v whose last index is index, unless that is out of range.
func (l *Loop) StoreAt(v View, index, value Expr) {
	if v.Elements() > 0 && Elements(l.m.Shape) > 0 {
		l.m.Outputs = append(l.m.Outputs, l.indexed(v))
		l.m.Stores = append(l.m.Stores, Store{Value: value.Cast(v.DType).id, Indexed: true, Index: index.id})
	}
}

// Assert fails the plan's results, when it runs, if ok is false anywhere.
func (l *Loop) Assert(ok Expr, kind ErrorKind, format string, args ...any) {
	word, code := l.b.fault(Errorf(kind, format, args...))
	l.StoreAt(word, ok.Cast(dtype.I32), l.Param(ScalarOf(code), dtype.I32))
}

// Result ends the loop, and returns a new tensor of its shape that holds value.
func (l *Loop) Result(value Expr, t dtype.DType) View {
	return l.endWith(l.b.New(t, l.m.Shape...), value)
}

// RowResult ends the loop, and returns a new tensor that holds one value for each row, on an axis of length 1.
func (l *Loop) RowResult(value Expr, t dtype.DType) View {
	return l.endWith(l.b.New(t, with(l.m.Shape, l.axis, 1)...), value)
}

func (l *Loop) endWith(v View, value Expr) View {
	l.Store(v, value)
	l.End()
	return v
}

// End adds the map to the plan, unless it stores nothing.
func (l *Loop) End() {
	m := &l.m
	if len(m.Stores) == 0 {
		return
	}
	if l.axis != noAxis {
		m.MoveAxisLast(l.axis)
		if last := len(m.Shape) - 1; m.Shape[last] == 0 {
			// Only the identities of reductions are left to store.
			m.Relayout(with(m.Shape, last, 1), slices.Clone)
		}
	}
	m.Normalize()
	l.b.Require(m.WithinLimits(), ErrUnsupported, "the expression is too large for one kernel")
	l.b.emit(m)
}
