package core

import (
	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
)

// A typing says which dtypes an elementwise operator takes, and what it makes of them.
type typing struct {
	takes dtype.Set
	// compute gives the dtype to convert operands to, and result the dtype that is returned.
	compute, result func(DType) DType
}

const (
	numbers = dtype.All &^ dtype.Bools
	ordered = dtype.Integers | dtype.Floats
	inexact = dtype.Floats | dtype.Complexes
)

// keeping is the typing of an operator whose result has its operands' dtype.
func keeping(takes dtype.Set) typing { return typing{takes, sameType, sameType} }

// counting is keeping, with bools computed as the numbers 0 and 1.
func counting(takes dtype.Set) typing { return typing{takes, numberType, sameType} }

// floating is the typing of a real function, which makes f64 of integers and bools.
func floating(takes dtype.Set) typing { return typing{takes, floatType, floatType} }

// predicate is the typing of an operator that gives bools.
func predicate(takes dtype.Set) typing {
	return typing{takes, numberType, func(DType) DType { return Bool }}
}

func sameType(t DType) DType { return t }

func numberType(t DType) DType {
	if t == Bool {
		return I32
	}
	return t
}

func floatType(t DType) DType {
	if t.In(inexact) {
		return t
	}
	return F64
}

// loadAs returns v's element, ready for arithmetic in the dtype t.
func loadAs(l *op.Loop, v op.View, t DType) op.Expr { return l.Load(v).Cast(l.Builder().Compute(t)) }

// loadFloat returns v's element as a real function sees it.
func loadFloat(l *op.Loop, v op.View) op.Expr { return loadAs(l, v, floatType(v.DType)) }

// mapped applies f to operands of one dtype that broadcast together.
func (ty typing) mapped(b *op.Builder, in []op.View, f func(x []op.Expr) op.Expr) []op.View {
	b.SameDType(in...)
	t := in[0].DType
	l := b.Loop(broadcastShape(b, in...))
	x := make([]op.Expr, len(in))
	for i, v := range in {
		x[i] = loadAs(l, v, ty.compute(t))
	}
	return one(l.Result(f(x), ty.result(t)))
}

// unary defines an elementwise operator of one input.
func unary(name string, ty typing, f func(x op.Expr) op.Expr) *Operator {
	return unaryWith(name, ty, none{}, func(x op.Expr, _ none) op.Expr { return f(x) }, "").Operator
}

// unaryWith is unary for an operator with attributes, of which it takes some sample lists.
func unaryWith[A any](name string, ty typing, defaults A, f func(x op.Expr, attrs A) op.Expr, samples ...string) *typedOperator[A] {
	return define(definition[A]{
		name: name, inputs: "x", types: ty.takes, defaults: defaults, samples: onMatrix(samples...),
		lower: func(b *op.Builder, in []op.View, attrs A) []op.View {
			return ty.mapped(b, in, func(x []op.Expr) op.Expr { return f(x[0], attrs) })
		},
	})
}

// pairwise defines an elementwise operator of two inputs.
func pairwise(name string, ty typing, f func(x, y op.Expr) op.Expr) *Operator {
	return define(definition[none]{
		name: name, inputs: "x y", types: ty.takes,
		lower: func(b *op.Builder, in []op.View, _ none) []op.View {
			return ty.mapped(b, in, func(x []op.Expr) op.Expr { return f(x[0], x[1]) })
		},
		samples: func(s sampler) []op.Sample { return []op.Sample{sample("", s.matrix(), s.matrix())} },
	}).Operator
}

// withIntegerOperand keeps the second input of the operator's integer samples within a range.
func (o *Operator) withIntegerOperand(low, high float64) *Operator {
	anyValues := o.samples
	o.samples = func(s sampler) []op.Sample {
		samples := anyValues(s)
		if s.dtype.In(dtype.Integers) {
			samples[0].Inputs[1] = samples[0].Inputs[1].Within(low, high)
		}
		return samples
	}
	return o
}

// applying returns the function that applies one code.
func applying(code op.Code) func(op.Expr) op.Expr {
	return func(x op.Expr) op.Expr { return x.Apply(code) }
}

func combining(code op.Code) func(x, y op.Expr) op.Expr {
	return func(x, y op.Expr) op.Expr { return x.Apply(code, y) }
}

func isInteger(x op.Expr) bool { return x.DType().In(dtype.Integers) }
