package core

import (
	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
)

// CumSum returns the running sum along an axis. Dtypes are as for [Sum].
func CumSum(x *Tensor, axis int) *Tensor { return cumSumOperator.with(axisAttrs{axis}).call(x) }

// CumProd returns the running product along an axis. Dtypes are as for [Sum].
func CumProd(x *Tensor, axis int) *Tensor { return cumProdOperator.with(axisAttrs{axis}).call(x) }

var (
	cumSumOperator  = scanning("cumsum", op.Add)
	cumProdOperator = scanning("cumprod", op.Mul)
)

func scanning(name string, combine op.Code) *typedOperator[axisAttrs] {
	return define(definition[axisAttrs]{
		name: name, inputs: "x", types: dtype.All, defaults: axisAttrs{-1}, samples: onEitherAxis,
		lower: func(b *op.Builder, in []op.View, a axisAttrs) []op.View {
			return one(scan(b, combine, in[0], b.Axis(a.Axis, in[0].Rank())))
		},
	})
}

func scan(b *op.Builder, combine op.Code, x op.View, axis int) op.View {
	into := func(out, x op.View) {
		accumulator := out.DType.Wide()
		if x.DType != accumulator && !op.DirectCast(x.DType, accumulator) {
			x = b.Convert(x, x.DType.Wide())
		}
		b.Scan(op.Scan{Combine: combine, Accumulator: accumulator, In: x.MoveAxis(axis, -1), Out: out.MoveAxis(axis, -1)})
	}
	out := b.New(totalType(x.DType), x.Shape...)
	switch {
	case !x.DType.In(dtype.Complexes):
		into(out, x)
	case combine == op.Add:
		into(out.Part(0), x.Part(0))
		into(out.Part(1), x.Part(1))
	default:
		b.Copy(out.MoveAxis(axis, -1), complexRunningProduct(b, x.MoveAxis(axis, -1)))
	}
	return out
}

// complexRunningProduct doubles, in each round, the span that an element's product covers, since a backend scans only reals.
func complexRunningProduct(b *op.Builder, x op.View) op.View {
	for n, span := x.Length(-1), 1; span < n; span *= 2 {
		next := b.New(x.DType, x.Shape...)
		b.Copy(next.Slice(-1, 0, span, 1), x.Slice(-1, 0, span, 1))
		multiplyInto(b, next.Slice(-1, span, n-span, 1), x.Slice(-1, 0, n-span, 1), x.Slice(-1, span, n-span, 1))
		x = next
	}
	return x
}
