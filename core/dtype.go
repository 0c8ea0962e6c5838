package core

import "github.com/tenon/tenon/core/dtype"

// A DType is the type of a tensor's elements.
type DType = dtype.DType

// The element types. F8E4M3 is the variant without infinities.
const (
	Bool   = dtype.Bool
	I8     = dtype.I8
	I16    = dtype.I16
	I32    = dtype.I32
	I64    = dtype.I64
	U8     = dtype.U8
	U16    = dtype.U16
	U32    = dtype.U32
	U64    = dtype.U64
	F8E4M3 = dtype.F8E4M3
	F8E5M2 = dtype.F8E5M2
	F16    = dtype.F16
	BF16   = dtype.BF16
	F32    = dtype.F32
	F64    = dtype.F64
	C64    = dtype.C64
	C128   = dtype.C128
)

// Element is the set of Go types that hold a tensor's elements.
type Element = dtype.Element

// Float16 is an element of [F16]. [dtype.NewFloat16] rounds a number to one.
type Float16 = dtype.Float16

// BFloat16 is an element of [BF16]. [dtype.NewBFloat16] rounds a number to one.
type BFloat16 = dtype.BFloat16

// Float8E4M3 is an element of [F8E4M3]. [dtype.NewFloat8E4M3] rounds a number to one.
type Float8E4M3 = dtype.Float8E4M3

// Float8E5M2 is an element of [F8E5M2]. [dtype.NewFloat8E5M2] rounds a number to one.
type Float8E5M2 = dtype.Float8E5M2
