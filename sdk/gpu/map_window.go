package gpu

import (
	"fmt"
	"math"
	"math/bits"
	"slices"

	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
)

// Packed weights are gathers of bytes, by shifts and masks of the index along a row.
// This file works out which bytes a chunk's gathers pick, so that a thread can load them as words.

// packedWidth is the chunk that takes whole words from a row of 4-bit codes, and one scale.
const packedWidth = 32

// A pattern is the value of an integer node over a chunk: base + offsets[i] at the ith element. Neither is negative.
type pattern struct {
	// base is an expression of the chunk's first index. It is empty for zero.
	base string
	// unit is a power of two that divides the base, and most bounds it.
	unit, most int
	offsets    []int
}

const (
	wholeUnit = 1 << 31 // of a base of zero
	// longestBase stops an expression from doubling at every node that uses another twice.
	longestBase = 256
)

func (p *pattern) highest() int { return p.most + slices.Max(p.offsets) }

func (p *pattern) uniform() bool { return slices.Min(p.offsets) == slices.Max(p.offsets) }

// disjoint reports whether the offsets have no bit in common with the base.
func (p *pattern) disjoint() bool { return slices.Max(p.offsets) < p.unit }

// derive returns the pattern of a function that can be applied to the base and to the offsets apart.
func (p *pattern) derive(operator string, operand, unit, most int, apply func(offset int) int) *pattern {
	q := &pattern{unit: wholeUnit}
	if p.base != "" && unit < wholeUnit {
		q.base, q.unit, q.most = fmt.Sprintf("(%s %s %d)", p.base, operator, operand), unit, most
	}
	for _, offset := range p.offsets {
		q.offsets = append(q.offsets, apply(offset))
	}
	return q
}

func (p *pattern) times(c int) *pattern {
	return p.derive("*", c, min(p.unit*max(c&-c, 1), wholeUnit/2), p.most*c, func(offset int) int { return offset * c })
}

func (p *pattern) plus(q *pattern) *pattern {
	sum := &pattern{base: p.base + q.base, unit: min(p.unit, q.unit), most: p.most + q.most}
	if p.base != "" && q.base != "" {
		sum.base = fmt.Sprintf("(%s + %s)", p.base, q.base)
	}
	for i, offset := range p.offsets {
		sum.offsets = append(sum.offsets, offset+q.offsets[i])
	}
	return sum
}

// combined returns the pattern of p and a constant under an operation, or nil.
func (p *pattern) combined(code op.Code, c int) *pattern {
	switch {
	case code == op.Mul:
		return p.times(c)
	case code == op.Shl && c < 31:
		return p.times(1 << c)
	case code == op.Shr && c < 31 && (p.unit >= 1<<c || p.disjoint()):
		return p.derive(">>", c, max(p.unit>>c, 1), p.most>>c, func(offset int) int { return offset >> c })
	case code == op.And && p.disjoint():
		kept := c &^ (p.unit - 1)
		return p.derive("&", c, (kept|wholeUnit)&-(kept|wholeUnit), min(p.most, kept), func(offset int) int { return offset & c })
	default:
		return nil
	}
}

// findPatterns returns the pattern of each node that has one, where rows are whole chunks of the given width.
func findPatterns(m *op.Map, width int) []*pattern {
	patterns := make([]*pattern, len(m.Nodes))
	for id, node := range m.Nodes {
		if node.DType.In(dtype.Indices) && m.Length()%width == 0 {
			if p := patternOf(m, node, patterns, width); p != nil && p.highest() <= math.MaxInt32 && len(p.base) <= longestBase {
				patterns[id] = p
			}
		}
	}
	return patterns
}

func patternOf(m *op.Map, node op.Node, patterns []*pattern, width int) *pattern {
	var args [len(node.Args)]*pattern
	for i, arg := range node.Arguments() {
		args[i] = patterns[arg]
	}
	a, b := args[0], args[1]
	switch {
	case node.Code == op.Const && node.Imm <= math.MaxInt32:
		return &pattern{unit: wholeUnit, offsets: slices.Repeat([]int{int(node.Imm)}, width)}
	case node.Code == op.Count && countsAlongRows(m.Counters[node.Imm]):
		p := &pattern{base: "i32(at.index())", unit: width, most: m.Length() - width}
		for i := range width {
			p.offsets = append(p.offsets, i)
		}
		return p
	case node.Code == op.Cast:
		return a
	case node.Code.Arity() != 2 || a == nil || b == nil:
		return nil
	case node.Code == op.Add:
		return a.plus(b)
	case b.base == "" && b.uniform():
		return a.combined(node.Code, b.offsets[0])
	default:
		return nil
	}
}

func countsAlongRows(c op.Counter) bool {
	last := len(c.Strides) - 1
	return c.Start == 0 && c.Strides[last] == 1 && !slices.ContainsFunc(c.Strides[:last], func(stride int) bool { return stride != 0 })
}

// A window is the bytes of a row, from base+start up to base+end, from which some gathers of a chunk pick.
type window struct {
	operand    int
	base       string
	start, end int
	alignment  int
}

// widestWindow bounds the registers that one row's window takes.
const widestWindow = 64

// windows are the gathers of a map that need no access of their own.
type windows struct {
	patterns []*pattern
	of       map[op.NodeID]*window
	// scales are the nodes that come from windows, and are the same all over a chunk.
	scales map[op.NodeID]bool
}

func findWindows(m *op.Map, f frame, width int) windows {
	found := windows{patterns: findPatterns(m, width), of: map[op.NodeID]*window{}}
	var all []*window
	for id, node := range m.Nodes {
		if node.Code != op.Gather || node.DType != dtype.U8 || width == 1 || found.patterns[node.Args[0]] == nil {
			continue
		}
		o, index := f.operands[node.Imm], found.patterns[node.Args[0]]
		w := &window{operand: int(node.Imm), base: index.base, start: slices.Min(index.offsets), end: slices.Max(index.offsets) + 1}
		if index.base == "" || o.stride != 1 || o.strides[along] != 0 || index.highest() >= o.extent || w.end-w.start > widestWindow {
			continue
		}
		if i := slices.IndexFunc(all, w.adjoins); i >= 0 {
			all[i].start, all[i].end = min(all[i].start, w.start), max(all[i].end, w.end)
			w = all[i]
		} else {
			w.alignment = f.rowAlignment(o, index.unit)
			all = append(all, w)
		}
		found.of[op.NodeID(id)] = w
	}
	for _, w := range all {
		// No access is wider than the window needs.
		for w.alignment > 4 && w.start/(w.alignment/2) == (w.end-1)/(w.alignment/2) {
			w.alignment /= 2
		}
		w.start -= w.start % w.alignment
	}
	found.findScales(m)
	return found
}

func (ws *windows) findScales(m *op.Map) {
	ws.scales = map[op.NodeID]bool{}
	uniform := make([]bool, len(m.Nodes))
	for id, node := range m.Nodes {
		args, windowed := node.Arguments(), ws.of[op.NodeID(id)] != nil
		_, reads := operandOf(m, node)
		uniform[id] = (windowed || !reads) && !slices.ContainsFunc(args, func(arg op.NodeID) bool { return !uniform[arg] })
		if p := ws.patterns[id]; p != nil {
			uniform[id] = p.uniform()
		}
		if uniform[id] && (windowed || slices.ContainsFunc(args, func(arg op.NodeID) bool { return ws.scales[arg] })) {
			ws.scales[op.NodeID(id)] = true
		}
	}
}

// adjoins reports whether two windows are better loaded as one.
func (w *window) adjoins(v *window) bool {
	const mostGap = 4
	return w.operand == v.operand && w.base == v.base && max(w.start, v.start)-min(w.end, v.end) <= mostGap &&
		max(w.end, v.end)-min(w.start, v.start) <= widestWindow
}

// rowAlignment returns the alignment of the multiples of unit in every row of an operand of bytes.
func (f frame) rowAlignment(o operand, unit int) int {
	for axis, stride := range o.strides {
		if f.lengths[axis] > 1 {
			unit |= stride
		}
	}
	return 1 << bits.TrailingZeros(uint(unit|vectorBytes))
}
