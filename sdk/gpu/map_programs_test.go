package gpu_test

import (
	"math"

	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/core/quant"
)

// These are the patterns of Map and Scan that operators are made of.

func (b *mapBuilder) add(x, y op.View) {
	l := b.Loop(x.Shape)
	l.Result(l.Load(x).Add(l.Load(y)), x.DType)
}

func silu(x op.Expr) op.Expr { return x.Div(x.Neg().Exp().Plus(1)) }

func (b *mapBuilder) swiglu(x, gate op.View) {
	l := b.Loop(x.Shape)
	l.Result(l.Load(x).Mul(silu(l.Load(gate))), x.DType)
}

// lookUp takes rows of a table, and reports an index that is out of range.
func (b *mapBuilder) lookUp(table, indices op.View) {
	l := b.Loop([]int{indices.Length(0), table.Length(1)})
	index := l.Load(indices.InsertAxis(1, 1, 0))
	l.Assert(index.Lt(index.Param(float64(table.Length(0)))), op.ErrIndex, "out of range")
	l.Result(l.Gather(table.T(), index), table.DType)
}

func (b *mapBuilder) reduce(x op.View, axis int, reduction func(op.Expr) op.Expr) op.View {
	l := b.Rows(x.Shape, axis)
	result := reduction(l.Load(x))
	return l.RowResult(result, result.DType())
}

func softmax(x op.Expr) op.Expr {
	e := x.Sub(x.ReduceMax()).Exp()
	return e.Mul(e.ReduceSum().Reciprocal())
}

func (b *mapBuilder) softmax(x op.View, axis int) {
	l := b.Rows(x.Shape, axis)
	logit := l.Load(x)
	l.Result(softmax(logit.Mul(logit.Param(0.7))), x.DType)
}

func (b *mapBuilder) causalSoftmax(x op.View) {
	l := b.Rows(x.Shape, -1)
	logit, ahead := l.Load(x), l.Count(0, []int{0, -1, 1})
	l.Result(softmax(ahead.Le(ahead.Const(0)).Select(logit.Mul(logit.Param(0.7)), logit.Const(math.Inf(-1)))), x.DType)
}

func mean(x op.Expr) op.Expr { return x.ReduceSum().Div(x.Param(float64(x.Loop().Length()))) }

func rmsNorm(x, weight op.Expr) op.Expr {
	return x.Mul(mean(x.Square()).Plus(1e-5).Sqrt().Reciprocal()).Mul(weight)
}

func (b *mapBuilder) rmsNorm(x op.View) {
	l := b.Rows(x.Shape, -1)
	l.Result(rmsNorm(l.Load(x), l.Load(b.input(x.DType, x.Length(-1)))), x.DType)
}

func (b *mapBuilder) addRMSNorm(x, residual op.View) {
	l := b.Rows(x.Shape, -1)
	sum := l.Load(x).Add(l.Load(residual))
	l.Store(b.New(x.DType, x.Shape...), sum)
	l.Result(rmsNorm(sum, l.Load(b.input(x.DType, x.Length(-1)))), x.DType)
}

func (b *mapBuilder) layerNorm(x op.View) {
	l := b.Rows(x.Shape, -1)
	centred := l.Load(x).Sub(mean(l.Load(x)))
	l.Result(rmsNorm(centred, l.Load(b.input(x.DType, x.Length(-1)))).Add(l.Load(b.input(x.DType, x.Length(-1)))), x.DType)
}

// project is a matrix-vector product with a residual.
func (b *mapBuilder) project(t dtype.DType, n, k int) {
	l := b.Rows([]int{n, k}, -1)
	l.RowResult(l.Load(b.input(t, n, k)).Mul(l.Load(b.input(t, k))).ReduceSum().Add(l.Load(b.input(t, n, 1))), t)
}

// feedForward is a norm, two matrix-vector products and a gate.
func (b *mapBuilder) feedForward(t dtype.DType, n, k int) {
	l := b.Rows([]int{n, k}, -1)
	x := rmsNorm(l.Load(b.input(t, k)), l.Load(b.input(t, k)))
	dot := func() op.Expr { return l.Load(b.input(t, n, k)).Mul(x).ReduceSum() }
	l.RowResult(dot().Mul(silu(dot())), t)
}

// packedRows returns random bytes as rows of packed weights.
func (b *mapBuilder) packedRows(format quant.Format, n, k int) op.View {
	return b.input(dtype.U8, n, 1, k/format.BlockLength()*format.BlockBytes())
}

func (b *mapBuilder) packedProject(format quant.Format, n, k int) {
	l := b.Rows([]int{n, k}, -1)
	l.RowResult(format.Decode(b.packedRows(format, n, k), l.Index(1)).Mul(l.Load(b.input(bf16, k))).ReduceSum(), f32)
}

func (b *mapBuilder) unpack(format quant.Format, n, k int) {
	l := b.Loop([]int{n, k})
	l.Result(format.Decode(b.packedRows(format, n, k), l.Index(1)), f32)
}

func (b *mapBuilder) cumsum(x op.View, axis int) {
	out := b.New(x.DType, x.Shape...)
	b.Scan(op.Scan{Combine: op.Add, Accumulator: x.DType.Wide(), In: x.MoveAxis(axis, -1), Out: out.MoveAxis(axis, -1)})
}
