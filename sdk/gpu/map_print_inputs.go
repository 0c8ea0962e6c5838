package gpu

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
)

// declare adds an input to the struct where it belongs, unless it is there, and returns how a method names it.
func (p *printer) declare(body *method, operand int, patch, name, moreArguments string) string {
	home, path := &body.part.inputs, name
	switch a := p.t.access[operand]; {
	case body.part == &p.rows:
	case a.across == zeroStride || a.staged:
		home, path = &p.common, "common."+name
	default:
		home, path = &p.streams, "streams."+name
	}
	if !p.declared[name] {
		p.declared[name] = true
		fmt.Fprintf(&home.members, "  %s %s;\n", patch, name)
		fmt.Fprintf(&home.fetch, " %s.fetch(args, at%s);", name, moreArguments)
	}
	return path
}

// gathersVectors reports whether a gather picks a whole row, by an index that is known from the start.
func (p *printer) gathersVectors(node op.Node) bool {
	index := node.Args[0]
	return p.t.access[node.Imm].along == unitStride && !p.alongRow.nodes[index] && p.stages[index] == 0
}

// input returns the name of the patch that a node reads.
func (p *printer) input(body *method, id op.NodeID) string {
	node, name := p.m.Nodes[id], fmt.Sprintf("in%d", id)
	operand := int(node.Imm)
	switch {
	case p.t.access[operand].staged:
		patch := fmt.Sprintf("Transposed<%d, %s>", operand, TypeName(node.DType))
		if !p.declared[name] {
			fmt.Fprintf(&p.stage, " %s::stage(args, at);", patch)
		}
		return p.declare(body, operand, patch, name, "")
	case node.Code == op.Gather:
		patch := fmt.Sprintf("Input<%d, %s, Unit, Any, N>", operand, TypeName(node.DType))
		return p.declare(body, operand, patch, name, ", rows."+p.keep(p.rows.passes[0], node.Args[0]))
	default:
		return p.declare(body, operand, fmt.Sprintf("Input<%s, %s>", p.t.patchArguments(operand), body.part.width), name, "")
	}
}

// decode returns the expression for a node that follows from a map's windows or their patterns, if it is one.
func (p *printer) decode(body *method, id op.NodeID) (_ string, ok bool) {
	windows := p.t.windows
	if len(windows.of) == 0 || body.part != &p.chunk {
		return "", false
	}
	if pattern := windows.patterns[id]; pattern != nil {
		return strings.TrimPrefix(pattern.base+" + "+p.offset(body, id, pattern, 0), " + "), true
	}
	if windows.of[id] != nil {
		return p.pick(body, id), true
	}
	return "", false
}

// scale has a node computed once for each row of a chunk, and returns its name.
func (p *printer) scale(body *method, id op.NodeID) string {
	name := fmt.Sprintf("scale%d_%d", id, body.pass)
	if !p.declared[name] {
		p.declared[name] = true
		fmt.Fprintf(&body.before, "    %s %s[ROWS];\n", TypeName(p.m.Nodes[id].DType), name)
		body.head.line("%s[r] = %s;", name, p.value(body.head, id))
	}
	return name + "[r]"
}

// addScaled feeds a sum of (code * scale) * x, in which a chunk has one scale, and reports whether the
// reduction is one. The scale then multiplies the chunk's own sum, and not each of its terms.
func (p *printer) addScaled(body *method, sum op.NodeID) bool {
	term := p.m.Nodes[p.m.Nodes[sum].Args[0]]
	if p.m.Nodes[sum].Code != op.ReduceSum || term.Code != op.Mul || term.DType != dtype.F32 {
		return false
	}
	for side, arg := range term.Arguments() {
		if weight := p.m.Nodes[arg]; weight.Code == op.Mul && p.t.windows.scales[weight.Args[1]] {
			fmt.Fprintf(&body.before, "    f32 dot%d[ROWS] = {};\n", sum)
			body.line("dot%d[r] += %s * %s;", sum, p.value(body, weight.Args[0]), p.value(body, term.Args[1-side]))
			fmt.Fprintf(&body.after, "    UNROLL for (int r = 0; r < ROWS; r++) totals[r].n%d.add(dot%[1]d[r] * %s, 0);\n",
				sum, p.scale(body, weight.Args[1]))
			return true
		}
	}
	return false
}

// pick returns the expression for a gather from a window.
func (p *printer) pick(body *method, gather op.NodeID) string {
	w := p.t.windows.of[gather]
	if !slices.Contains(p.windows, w) {
		p.windows = append(p.windows, w)
	}
	patch := fmt.Sprintf("Window<%d, %s, %d, %d>", w.operand, p.t.access[w.operand].across, w.end-w.start, w.alignment)
	name := p.declare(body, w.operand, patch, fmt.Sprintf("window%d", slices.Index(p.windows, w)), fmt.Sprintf(", %s + %d", w.base, w.start))
	return fmt.Sprintf("%s.get(r, %s)", name, p.offset(body, gather, p.t.windows.patterns[p.m.Nodes[gather].Args[0]], w.start))
}

// offset returns the expression for a pattern's offset from a start, at the element i.
func (p *printer) offset(body *method, id op.NodeID, pattern *pattern, start int) string {
	if pattern.uniform() {
		return fmt.Sprint(pattern.offsets[0] - start)
	}
	name := fmt.Sprintf("offsets%d_%d", id, body.pass)
	if !p.declared[name] {
		p.declared[name] = true
		fmt.Fprintf(&body.before, "    constexpr int %s[] = {", name)
		for _, offset := range pattern.offsets {
			fmt.Fprintf(&body.before, "%d, ", offset-start)
		}
		body.before.WriteString("};\n")
	}
	return name + "[i]"
}
