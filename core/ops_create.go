package core

import (
	"math"

	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
)

// Zeros returns a new tensor of zeros.
func Zeros(owner Owner, t DType, shape ...int) *Tensor { return Full(owner, t, 0, shape...) }

// Ones returns a new tensor of ones.
func Ones(owner Owner, t DType, shape ...int) *Tensor { return Full(owner, t, 1, shape...) }

// Full returns a new tensor with value in each element.
func Full[T Number](owner Owner, t DType, value T, shape ...int) *Tensor {
	return fullOperator.with(fullAttrs{newAttrs{t, shape}, op.ScalarOf(value)}).on(owner)
}

// newAttrs describes a tensor that is made from nothing.
type newAttrs struct {
	DType DType
	Shape []int
}

func (a newAttrs) make(b *op.Builder, types dtype.Set) op.View {
	checkNewDType(b, a.DType, types)
	return b.New(a.DType, a.Shape...)
}

type fullAttrs struct {
	newAttrs
	Value op.Scalar
}

var fullOperator = define(definition[fullAttrs]{
	name: "full",
	lower: func(b *op.Builder, _ []op.View, a fullAttrs) []op.View {
		out := a.make(b, dtype.All)
		b.Fill(out, a.Value)
		return one(out)
	},
})

// FillInto sets every element of dst to value, and returns dst.
func FillInto[T Number](dst *Tensor, value T) *Tensor {
	return fillOperator.with(valueAttrs{op.ScalarOf(value)}).call(dst)
}

var fillOperator = define(definition[valueAttrs]{
	name: "fill", inputs: "dst", types: dtype.All, inPlace: true,
	lower: func(b *op.Builder, in []op.View, a valueAttrs) []op.View {
		checkWritable(b, in[0])
		b.Fill(in[0], a.Value)
		return nil
	},
})

// Arange returns the vector of start, start+step and so on, up to but without stop.
func Arange[T Number](owner Owner, t DType, start, stop, step T) *Tensor {
	return arangeOperator.with(arangeAttrs{t, op.ScalarOf(start), op.ScalarOf(stop), op.ScalarOf(step)}).on(owner)
}

type arangeAttrs struct {
	DType             DType
	Start, Stop, Step op.Scalar
}

var arangeOperator = define(definition[arangeAttrs]{
	name: "arange",
	lower: func(b *op.Builder, _ []op.View, a arangeAttrs) []op.View {
		checkNewDType(b, a.DType, ordered)
		count := math.Ceil(a.Stop.Minus(a.Start) / a.Step.Float())
		b.Require(a.Step.Float() != 0 && count <= op.MaxElements, ErrArgument,
			"from %v to %v by %v is not a count within the limit of 2^48", a.Start, a.Stop, a.Step)
		l := b.Loop([]int{int(max(count, 0))})
		compute := I64
		if a.DType.In(dtype.Floats) {
			if compute = F64; F64.In(b.Lacks) {
				compute = F32
			}
		}
		index := l.Index(0).Cast(compute)
		return one(l.Result(scalarBeside(index, a.Start).Add(index.Mul(scalarBeside(index, a.Step))), a.DType))
	},
})

// Cast returns x in another dtype, rounded once to nearest even.
// Float to integer truncates and saturates, with NaN as 0. Float to fp8 saturates.
// Integer to integer wraps. To bool is "not zero". Complex to integer or float is an [ErrDType].
func Cast(x *Tensor, to DType) *Tensor { return castOperator.with(castAttrs{to}).call(x) }

type castAttrs struct {
	To DType `json:"to"`
}

var castOperator = define(definition[castAttrs]{
	name: "cast", inputs: "x", types: dtype.All,
	lower: func(b *op.Builder, in []op.View, a castAttrs) []op.View {
		checkNewDType(b, a.To, dtype.All)
		return one(b.Convert(in[0], a.To))
	},
	samples: func(s sampler) []op.Sample {
		switch {
		case s.dtype.In(dtype.Complexes):
			return onMatrix(`"to": "c64"`)(s)
		case s.dtype == F32:
			return onMatrix(`"to": "bf16"`)(s)
		default:
			return onMatrix(`"to": "f32"`)(s)
		}
	},
})

// Complex returns the complex numbers whose parts are the f32 or f64 tensors re and im.
func Complex(re, im *Tensor) *Tensor { return complexOperator.call(re, im) }

var complexOperator = pairwise("complex", typing{dtype.SetOf(F32, F64), sameType, DType.Complex}, op.Expr.WithImag)
