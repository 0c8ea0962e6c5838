package lanes

import (
	"math"
	"slices"

	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
)

// A Value is a block that a program computes. Its lanes are integers or floats of 32 or 64 bits.
// A comparison gives a mask: unsigned lanes of all ones or zero.
type Value struct {
	b     *Builder
	id    nodeID
	DType dtype.DType
}

// As returns the same bits as another dtype of the same size.
func (x Value) As(t dtype.DType) Value {
	x.DType = t
	return x
}

// Unsigned returns the same bits as unsigned integers.
func (x Value) Unsigned() Value { return x.As(unsigned(x.DType)) }

// Bits returns a constant of x's dtype.
func (x Value) Bits(bits uint64) Value { return x.b.Bits(x.DType, bits) }

// Const returns a constant of x's dtype, which is a float.
func (x Value) Const(c float64) Value { return x.Bits(floatBits(x.DType, c)) }

func floatBits(t dtype.DType, c float64) uint64 {
	if t == dtype.F32 {
		return uint64(math.Float32bits(float32(c)))
	}
	return math.Float64bits(c)
}

// Apply returns code(x, others...), for Select and for what [reference.Scalar] covers except casts.
// Codes that have no assembly run a lane at a time.
func (x Value) Apply(code op.Code, others ...Value) Value {
	t := x.DType
	switch code {
	case op.Eq, op.Ne, op.Lt, op.Le:
		t = unsigned(t)
	case op.Select:
		t = others[0].DType
	}
	if code == op.Mul && t.In(dtype.Floats) && x.id == others[0].id {
		return x.unary(operation{kind: square, dtype: t})
	}
	n := node{operation: arithmetic(compute, code, x.DType), args: [3]nodeID{x.id}}
	for i, other := range others {
		n.args[1+i] = other.id
	}
	return x.b.value(t, n)
}

// Add returns x + y.
func (x Value) Add(y Value) Value { return x.Apply(op.Add, y) }

// Sub returns x - y.
func (x Value) Sub(y Value) Value { return x.Apply(op.Sub, y) }

// Mul returns x * y.
func (x Value) Mul(y Value) Value { return x.Apply(op.Mul, y) }

// Div returns x / y.
func (x Value) Div(y Value) Value { return x.Apply(op.Div, y) }

// And returns the bits that x and y both have, in x's dtype.
func (x Value) And(y Value) Value { return x.Apply(op.And, y) }

// Or returns the bits that either has, in x's dtype.
func (x Value) Or(y Value) Value { return x.Apply(op.Or, y) }

// Xor returns the bits that just one has, in x's dtype.
func (x Value) Xor(y Value) Value { return x.Apply(op.Xor, y) }

// Not returns x with every bit flipped.
func (x Value) Not() Value { return x.Xor(x.Bits(math.MaxUint64)) }

// Sign returns just the sign bit of x.
func (x Value) Sign() Value { return x.And(x.Bits(x.signBit())) }

// Abs returns the magnitude of the float x.
func (x Value) Abs() Value { return x.And(x.Bits(x.signBit() - 1)) }

// Neg returns the float x with the other sign.
func (x Value) Neg() Value { return x.Xor(x.Bits(x.signBit())) }

func (x Value) signBit() uint64 { return 1 << (8*x.DType.Size() - 1) }

// Shl returns the integer x shifted left.
func (x Value) Shl(bits int) Value { return x.Apply(op.Shl, x.Bits(uint64(bits))) }

// Shr returns the integer x shifted right.
func (x Value) Shr(bits int) Value { return x.Apply(op.Shr, x.Bits(uint64(bits))) }

// Eq returns the mask x == y.
func (x Value) Eq(y Value) Value { return x.Apply(op.Eq, y) }

// Ne returns the mask x != y.
func (x Value) Ne(y Value) Value { return x.Apply(op.Ne, y) }

// Lt returns the mask x < y.
func (x Value) Lt(y Value) Value { return x.Apply(op.Lt, y) }

// Le returns the mask x <= y.
func (x Value) Le(y Value) Value { return x.Apply(op.Le, y) }

// Select returns yes in the lanes of the mask x, and no in the others.
func (x Value) Select(yes, no Value) Value { return x.Apply(op.Select, yes, no) }

// MulAdd returns x*y + z for floats, rounded once.
func (x Value) MulAdd(y, z Value) Value {
	return x.b.value(x.DType, node{operation: operation{kind: mulAdd, dtype: x.DType}, args: [3]nodeID{x.id, y.id, z.id}})
}

// Polynomial returns c[0] + c[1]x + c[2]x² + ..., for two coefficients or more.
func (x Value) Polynomial(c []float64) Value {
	var lines []uint64
	for _, coefficient := range slices.Backward(c) {
		lines = append(lines, slices.Repeat([]uint64{floatBits(x.DType, coefficient)}, lineBytes/x.DType.Size())...)
	}
	args := [3]nodeID{x.id, x.b.table(x.DType, lines).id()}
	return x.b.value(x.DType, node{operation: operation{kind: polynomial, dtype: x.DType}, args: args, imm: len(c)})
}

// Except returns x, but code(args...) in the lanes of the mask.
// Those run one at a time, and cost little while there are none.
func (x Value) Except(mask Value, code op.Code, args ...Value) Value {
	n := node{operation: operation{kind: computeWhere, code: code, dtype: x.DType}, args: [3]nodeID{mask.id}}
	for i, arg := range args {
		n.args[1+i] = arg.block().id
	}
	return mask.Select(x.b.value(x.DType, n), x)
}

// Pad returns x with a scalar in the lanes past the row's end. half is 1 for the second block of 64-bit lanes.
func (x Value) Pad(scalar Value, half int) Value {
	n := node{operation: operation{kind: pad, dtype: unsigned(x.DType)}, args: [3]nodeID{x.id, scalar.id}}
	n.imm, n.scope = half*x.b.width/2, eachBlock
	return x.b.value(x.DType, n)
}

// Cast converts between two dtypes whose lanes have one size. Narrow floats are bits in the low end of a U32.
func (x Value) Cast(from, to dtype.DType) Value {
	if source := x.b.nodes[x.id]; source.kind == load && source.dtype == dtype.U16 && source.scalars == 0 {
		if from == dtype.BF16 || from == dtype.F16 {
			source.dtype = from
			return x.b.value(to, source)
		}
	}
	if from == dtype.BF16 {
		return x.Shl(16).As(to)
	}
	x = x.unary(operation{kind: compute, code: op.Cast, dtype: from, to: to})
	if to.Size() < 4 {
		return x.As(dtype.U32)
	}
	return x.As(to)
}

// Widen converts f32 lanes to two blocks of f64.
func (x Value) Widen() []Value {
	x = x.As(dtype.F64)
	return []Value{x.unary(operation{kind: widenLow, dtype: dtype.F32}), x.unary(operation{kind: widenHigh, dtype: dtype.F32})}
}

// Narrow converts the f64 lanes of x, and then those of y, to f32.
func (x Value) Narrow(y Value) Value {
	return x.binary(operation{kind: narrow, dtype: dtype.F64}, y).As(dtype.F32)
}

// Unzip reads x and then y as pairs of elements of type t, and returns each pair's first (0) or second (1).
func (x Value) Unzip(y Value, t dtype.DType, which int) Value {
	return x.binary(operation{kind: evens + kind(which), dtype: unsigned(t)}, y).As(t)
}

// Zip returns two blocks of the lanes of x and y in turn, read as type t.
func (x Value) Zip(y Value, t dtype.DType) []Value {
	pairs := unsigned(x.DType)
	return []Value{x.binary(operation{kind: zipLow, dtype: pairs}, y).As(t), x.binary(operation{kind: zipHigh, dtype: pairs}, y).As(t)}
}

func (x Value) unary(o operation) Value {
	return x.b.value(x.DType, node{operation: o, args: [3]nodeID{x.id}})
}

func (x Value) binary(o operation, y Value) Value {
	return x.b.value(x.DType, node{operation: o, args: [3]nodeID{x.id, y.block().id}})
}

// block returns x in a form that any operation takes as an operand.
func (x Value) block() Value {
	if x.b.nodes[x.id].scalars == 0 {
		return x
	}
	return x.computed()
}

// computed returns x as the result of an instruction, and so no longer in its own memory.
func (x Value) computed() Value {
	source := x.b.nodes[x.id]
	if source.kind != memory {
		return x
	}
	return x.b.value(x.DType, node{operation: source.loader(), args: [3]nodeID{1: x.id}})
}

// loader returns the operation that brings a node's value from memory.
func (n *node) loader() operation {
	if n.isScalar() {
		return operation{kind: load, dtype: n.dtype, scalars: 1}
	}
	return operation{kind: load, dtype: dtype.U32}
}

func (n *node) isScalar() bool { return n.kind == memory && n.scalars != 0 }
