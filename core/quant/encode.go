package quant

import (
	"slices"

	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
)

// Encode adds the steps that quantize a float matrix, whose rows are whole
// blocks, to a writable format. It returns the u8 blocks, [rows, bytes], and
// for a scaled format the f32 scales, [rows].
func (f Format) Encode(b *op.Builder, matrix op.View) (blocks, scales op.View) {
	l := &layouts[f]
	rows, count := matrix.Length(0), matrix.Length(1)/l.length
	blocks = b.New(dtype.U8, rows, count*l.bytes)
	each := blocks.SplitAxis(1, count, l.bytes)

	// The axes are rows, blocks, groups and a group's elements.
	groups := matrix.SplitAxis(1, count, l.length).SplitAxis(2, l.length/l.group, l.group)
	loop := b.Rows(groups.Shape, -1)
	x := float(loop.Load(groups))
	if f.Scaled() {
		scales = l.rowScales(b, matrix)
		x = x.Mul(inverse(loop.Load(b.Reshape(scales, rows, 1, 1, 1))))
	}
	codes := loop.Result(l.encode(writer{each, l.length / l.group}, x), dtype.U8)

	done := 0
	for _, p := range l.planes {
		p.pack(b, each, b.Reshape(codes, rows, count, l.length), done)
		done += p.bits
	}
	return blocks, scales
}

func (l *layout) rowScales(b *op.Builder, matrix op.View) op.View {
	largestIn := func(v op.View, divisor float64) op.View {
		loop := b.Rows(v.Shape, -1)
		top := float(loop.Load(v)).Abs().ReduceMax()
		return loop.RowResult(top.Max(top.Const(0)).Div(top.Const(divisor)), dtype.F32).At(-1, 0)
	}
	scales := largestIn(matrix, l.largest)
	if l.oneScale {
		return b.Clone(b.Broadcast(largestIn(scales, 1), scales.Shape))
	}
	return scales
}

// A writer writes the scales of the group that an element belongs to.
type writer struct {
	blocks op.View // [rows, blocks, bytes]
	groups int     // in a block
}

// byte writes the first group's value at offset, and the other groups' after it.
func (out writer) byte(offset int, value op.Expr) {
	value.Loop().Store(out.blocks.Slice(2, offset, out.groups, 1).InsertAxis(3, 1, 0), value)
}

// half writes an f16, in a format whose blocks are one group.
func (out writer) half(offset int, value op.Expr) {
	bits := value.Cast(dtype.F16).Bitcast(dtype.U16).Cast(dtype.I32)
	out.byte(offset, bits)
	out.byte(offset+1, bits.Shr(8))
}

// pack fills the plane from the bits of codes above the lowest skipped.
func (p plane) pack(b *op.Builder, blocks, codes op.View, skipped int) {
	runs := codes.Length(2) / (p.layers() * p.span)
	layered := codes.SplitAxis(2, runs, p.layers()*p.span).SplitAxis(3, p.layers(), p.span)
	loop := b.Loop(slices.Delete(slices.Clone(layered.Shape), 3, 4))
	packed := loop.Const(0, dtype.I32)
	for layer := range p.layers() {
		bits := low(loop.Raw(layered.At(3, layer)).Cast(dtype.I32).Shr(skipped), p.bits)
		packed = packed.Or(bits.Shl(layer * p.bits))
	}
	loop.Store(blocks.Slice(2, p.offset, runs*p.span, 1).SplitAxis(2, runs, p.span), packed)
	loop.End()
}
