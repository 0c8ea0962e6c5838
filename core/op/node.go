package op

import (
	"fmt"

	"github.com/tenon/tenon/core/dtype"
)

// A NodeID is an index into a [Map]'s nodes.
type NodeID int32

// A Node is one scalar operation of a [Map]. Its arguments are earlier nodes.
//
// Arithmetic is on the dtypes in [Arithmetic]. The others are only loaded,
// converted and stored. Arguments have the node's dtype unless its code says otherwise.
type Node struct {
	Code  Code
	DType dtype.DType
	Args  [3]NodeID
	// Imm is the bits of a [Const], or the index of what another leaf reads.
	Imm uint64
}

// Arguments returns the arguments that the node's code uses.
func (n *Node) Arguments() []NodeID { return n.Args[:n.Code.Arity()] }

// Sets of the dtypes that nodes compute in.
const (
	wideIntegers dtype.Set = 1<<dtype.I32 | 1<<dtype.I64 | 1<<dtype.U32 | 1<<dtype.U64
	wideFloats   dtype.Set = 1<<dtype.F32 | 1<<dtype.F64
	numbers                = wideIntegers | wideFloats

	// Arithmetic is bool, and the integers and floats of 32 and 64 bits.
	Arithmetic = dtype.Bools | numbers
)

// DirectCast reports whether a [Cast] node may convert between two dtypes:
// any two of [Arithmetic], or a narrow dtype and its [dtype.DType.Wide].
// Every other conversion is built from these, and still rounds once.
func DirectCast(from, to dtype.DType) bool {
	return from != to && (from.In(Arithmetic) && to.In(Arithmetic) || from.Wide() == to || to.Wide() == from)
}

// A Code says what a [Node] computes. The numbers cross the process boundary and never change.
//
// No node traps. Integers wrap, and floats follow IEEE 754 with subnormals
// kept. Which NaN a node gives is not specified. Add, Sub, Mul, Div and Sqrt
// round correctly, though a backend may contract a Mul into an Add or Sub that
// uses it, and may spend a few ulps where a result is only stored in a narrow float.
type Code uint8

// Leaves, and changes of type.
const (
	Const   Code = iota + 1 // the bits in Imm; a 32-bit value is in the low half
	Param                   // the bits in Params[Imm], so that a new value needs no new kernel
	Load                    // the element of Inputs[Imm]
	Gather                  // the element of Inputs[Imm] whose extra last index is Args[0] (i32 or i64); zero if out of range
	Count                   // the value of Counters[Imm] (i32 or i64)
	Cast                    // see DirectCast; float to integer truncates and saturates with NaN as 0, and to fp8 saturates
	Bitcast                 // the same bits, as another integer or float dtype of that size
	Real                    // the real part of a complex argument
	Imag                    // the imaginary part of a complex argument
	Complex                 // the complex number Args[0] + Args[1]i
	Select                  // Args[1] where the bool Args[0] holds, else Args[2]
)

// Arithmetic on integers and floats.
const (
	Neg Code = iota + 16
	Abs
	Add
	Sub
	Mul
	Div // integers truncate; an integer over zero gives 0
	Rem // has the dividend's sign, as C's fmod; an integer over zero gives 0
	Max // NaN propagates, and +0 ranks over -0
	Min // NaN propagates, and -0 ranks under +0
)

// Comparisons of two arguments of one numeric dtype. They give bool.
const (
	Eq Code = iota + 32
	Ne
	Lt
	Le
)

// Logic on bools and the bits of integers. Shifts take integers alone.
const (
	Not Code = iota + 40
	And
	Or
	Xor
	Shl // by a count from 0 to the width less one; any other count gives an unspecified value
	Shr // as Shl; signed dtypes keep their sign
)

// Functions of floats, with the special cases of C's math library.
const (
	Floor Code = iota + 48
	Ceil
	Round // halves go to even
	Trunc
	Sqrt
	Exp
	Exp2
	Expm1
	Log
	Log2
	Log10
	Log1p
	Erf
	Erfc
	Sin
	Cos
	Tan
	Asin
	Acos
	Atan
	Sinh
	Cosh
	Tanh
	Asinh
	Acosh
	Atanh
	Pow
	Atan2
	Hypot
)

// Reductions of a numeric argument along the last axis of a [Map].
// Every element of a row sees the row's result, which later reductions may use.
const (
	ReduceSum  Code = iota + 96 // with an error no worse than a pairwise sum's
	ReduceProd                  // in any fixed order
	ReduceMax                   // as Max
	ReduceMin                   // as Min
	ArgMax                      // the i64 index of the first NaN, or else of the first largest; the zeros are equal
	ArgMin                      // as ArgMax, for the smallest
)

type codeInfo struct {
	name  string
	arity int
	gives dtype.Set
}

var codes = [256]codeInfo{
	Const: {"const", 0, Arithmetic}, Param: {"param", 0, Arithmetic},
	Load: {"load", 0, dtype.All}, Gather: {"gather", 1, dtype.All}, Count: {"count", 0, dtype.Indices},
	Cast: {"cast", 1, dtype.Reals}, Bitcast: {"bitcast", 1, dtype.Integers | dtype.Floats},
	Real: {"real", 1, wideFloats}, Imag: {"imag", 1, wideFloats}, Complex: {"complex", 2, dtype.Complexes},
	Select: {"select", 3, Arithmetic},

	Neg: {"neg", 1, numbers}, Abs: {"abs", 1, numbers},
	Add: {"add", 2, numbers}, Sub: {"sub", 2, numbers}, Mul: {"mul", 2, numbers},
	Div: {"div", 2, numbers}, Rem: {"rem", 2, numbers}, Max: {"max", 2, numbers}, Min: {"min", 2, numbers},

	Eq: {"eq", 2, dtype.Bools}, Ne: {"ne", 2, dtype.Bools}, Lt: {"lt", 2, dtype.Bools}, Le: {"le", 2, dtype.Bools},

	Not: {"not", 1, dtype.Bools | wideIntegers}, And: {"and", 2, dtype.Bools | wideIntegers},
	Or: {"or", 2, dtype.Bools | wideIntegers}, Xor: {"xor", 2, dtype.Bools | wideIntegers},
	Shl: {"shl", 2, wideIntegers}, Shr: {"shr", 2, wideIntegers},

	Floor: {"floor", 1, wideFloats}, Ceil: {"ceil", 1, wideFloats}, Round: {"round", 1, wideFloats},
	Trunc: {"trunc", 1, wideFloats}, Sqrt: {"sqrt", 1, wideFloats},
	Exp: {"exp", 1, wideFloats}, Exp2: {"exp2", 1, wideFloats}, Expm1: {"expm1", 1, wideFloats},
	Log: {"log", 1, wideFloats}, Log2: {"log2", 1, wideFloats}, Log10: {"log10", 1, wideFloats}, Log1p: {"log1p", 1, wideFloats},
	Erf: {"erf", 1, wideFloats}, Erfc: {"erfc", 1, wideFloats},
	Sin: {"sin", 1, wideFloats}, Cos: {"cos", 1, wideFloats}, Tan: {"tan", 1, wideFloats},
	Asin: {"asin", 1, wideFloats}, Acos: {"acos", 1, wideFloats}, Atan: {"atan", 1, wideFloats},
	Sinh: {"sinh", 1, wideFloats}, Cosh: {"cosh", 1, wideFloats}, Tanh: {"tanh", 1, wideFloats},
	Asinh: {"asinh", 1, wideFloats}, Acosh: {"acosh", 1, wideFloats}, Atanh: {"atanh", 1, wideFloats},
	Pow: {"pow", 2, wideFloats}, Atan2: {"atan2", 2, wideFloats}, Hypot: {"hypot", 2, wideFloats},

	ReduceSum: {"reduce_sum", 1, numbers}, ReduceProd: {"reduce_prod", 1, numbers},
	ReduceMax: {"reduce_max", 1, numbers}, ReduceMin: {"reduce_min", 1, numbers},
	ArgMax: {"arg_max", 1, 1 << dtype.I64}, ArgMin: {"arg_min", 1, 1 << dtype.I64},
}

func (c Code) String() string {
	if codes[c].name == "" {
		return fmt.Sprintf("Code(%d)", uint8(c))
	}
	return codes[c].name
}

// Arity returns the number of arguments that the code takes.
func (c Code) Arity() int { return codes[c].arity }

// Gives returns the dtypes that a node of this code may have. It is empty for an unknown code.
func (c Code) Gives() dtype.Set { return codes[c].gives }

// Reduces reports whether the code is a reduction.
func (c Code) Reduces() bool { return c >= ReduceSum && c <= ArgMin }
