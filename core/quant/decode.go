package quant

import (
	"math/bits"

	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
)

// Decode returns the f32 value, before any row scale, of the element at an
// index of a row. The last axis of the u8 view rows holds a row's blocks,
// and its other axes broadcast to the loop of index.
func (f Format) Decode(rows op.View, index op.Expr) op.Expr {
	l := &layouts[f]
	in := reader{
		rows:  rows,
		start: index.Shr(log2(l.length)).Times(float64(l.bytes)),
		index: low(index, log2(l.length)).Cast(dtype.I32),
	}
	code, filled := in.plane(l.planes[0]), l.planes[0].bits
	for _, p := range l.planes[1:] {
		code, filled = code.Or(in.plane(p).Shl(filled)), filled+p.bits
	}
	return l.decode(in, code)
}

// A reader reads the block that holds one element.
type reader struct {
	rows  op.View
	start op.Expr // of the block, in bytes
	index op.Expr // of the element, within the block
}

func (in reader) byteAt(offset op.Expr) op.Expr {
	return offset.Loop().Gather(in.rows, in.start.Add(offset.Cast(in.start.DType()))).Cast(dtype.I32)
}

func (in reader) byte(offset int) op.Expr { return in.byteAt(in.index.Const(float64(offset))) }

// half reads an f16.
func (in reader) half(offset int) op.Expr {
	return float(in.byte(offset).Or(in.byte(offset + 1).Shl(8)).Cast(dtype.U16).Bitcast(dtype.F16))
}

func (in reader) plane(p plane) op.Expr {
	span, layers := log2(p.span), log2(p.layers())
	offset := in.index.Shr(span + layers).Shl(span).Add(low(in.index, span)).Plus(float64(p.offset))
	shift := low(in.index.Shr(span), layers).Times(float64(p.bits))
	return low(in.byteAt(offset).Apply(op.Shr, shift), p.bits)
}

// layers returns how many elements share a byte.
func (p plane) layers() int { return 8 / p.bits }

// log2 takes a power of two.
func log2(n int) int { return bits.TrailingZeros(uint(n)) }
