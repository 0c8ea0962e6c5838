package core

import (
	"slices"

	"github.com/tenon/tenon/core/op"
)

// A sharing says which operands of a call a plan must see in one buffer: those
// in an allocation where a written one overlaps another. It has the first such
// operand for each. It is nil, and each operand gets its own buffer, if there is no overlap.
type sharing []int

// sharedMemory finds the sharing of operands, of which the first few are written.
func sharedMemory(operands []*Tensor, written int) (shared sharing) {
	for i, dst := range operands[:written] {
		if !slices.ContainsFunc(operands[i+1:], dst.overlaps) {
			continue
		}
		if shared == nil {
			shared = make(sharing, len(operands))
			for j := range shared {
				shared[j] = j
			}
		}
		first := slices.IndexFunc(operands, dst.sharesWith)
		for j, t := range operands {
			if dst.sharesWith(t) {
				shared[j] = first
			}
		}
	}
	return shared
}

func (t *Tensor) sharesWith(other *Tensor) bool {
	return t != nil && other != nil && t.claim.allocation == other.claim.allocation
}

func (t *Tensor) overlaps(other *Tensor) bool {
	return t.sharesWith(other) && t.view.MayOverlap(*other.view)
}

// sharedAlignment suits the origin of a buffer that holds operands of any dtypes.
const sharedAlignment = 16

// origin returns the operand whose buffer holds operand i, and the bytes from that buffer's origin to each of the two.
func (s sharing) origin(operands []*Tensor, i int) (first, toFirst, toOwn int) {
	if s == nil || operands[i] == nil {
		return i, 0, 0
	}
	first = s[i]
	start := operands[first].place().Offset
	toFirst = start % sharedAlignment
	return first, toFirst, toFirst + operands[i].place().Offset - start
}

// bind returns each operand as a view of one of b's arguments.
func (s sharing) bind(b *op.Builder, operands []*Tensor) (views []op.View, arguments []binding) {
	views = make([]op.View, len(operands))
	for i, t := range operands {
		if t == nil {
			continue
		}
		first, toFirst, toOwn := s.origin(operands, i)
		if first == i {
			views[i] = b.Argument(*t.view)
			arguments = append(arguments, binding{operand: i, before: toFirst})
		}
		buffer := views[first].Buffer
		views[i] = *t.view
		views[i].Buffer, views[i].Offset = buffer, toOwn/t.view.DType.Size()
	}
	return views, arguments
}
