package gpu

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tenon/tenon/core/op"
)

// The printer turns a Map's expression into the types that the kernels drive:
//
//   - Totals<p>, the reductions of pass p;
//   - Rows, what is the same all along a row, computed once before the pass that first needs it;
//   - Streams, a patch of each input that a thread reads from memory for itself;
//   - Common, a patch of each input that comes from a cache or from shared memory;
//   - Chunk, which has the streams, and in each pass adds to the totals or stores.
//
// Node n is the local nN. It is keptN where it outlives a method, and reads the patch inN.
type printer struct {
	m        *op.Map
	t        *tiling
	stages   []int
	alongRow variation
	same     []bool // see sameForAllRows
	rules    scalarRules

	rows, chunk     part
	streams, common inputs
	stage           strings.Builder
	declared        map[string]bool
	windows         []*window
	kept            map[op.NodeID]*method // the first that saves each
}

// inputs are the members of a struct, and the calls that fill them.
type inputs struct{ members, fetch strings.Builder }

// A part is the struct Rows or Chunk, while it is printed.
type part struct {
	inputs
	width  string
	passes []*method
}

// A method is a loop over the elements of a part, and the lines around it.
type method struct {
	part                *part
	pass                int
	before, loop, after strings.Builder
	defined             map[op.NodeID]bool
	// head is a loop over the rows alone, which comes first and finds the chunk's scales.
	head *method
}

func (p *part) addMethod() *method {
	m := &method{part: p, pass: len(p.passes), defined: map[op.NodeID]bool{}}
	m.head = &method{part: p, pass: m.pass, defined: map[op.NodeID]bool{}}
	p.passes = append(p.passes, m)
	return m
}

func (m *method) line(format string, args ...any) {
	fmt.Fprintf(&m.loop, "      "+format+"\n", args...)
}

func printExpression(m *op.Map, t *tiling) string {
	p := &printer{
		m: m, t: t, stages: m.Stages(), rules: newScalarRules(m),
		alongRow: varying(m, func(i int) bool { return t.access[i].along != zeroStride }),
		rows:     part{width: "1"}, chunk: part{width: "N"},
		declared: map[string]bool{}, kept: map[op.NodeID]*method{},
	}
	p.same = p.sameForAllRows()
	reducing := slices.Max(p.stages)
	for range reducing + 1 {
		p.rows.addMethod()
	}
	stores := storesOf(m, p.alongRow)
	var text strings.Builder
	fmt.Fprintf(&text, "constexpr int PASSES = %d, REDUCING = %d;\n", t.passes, reducing)
	if t.edge > 0 {
		text.WriteString("#include \"map_transpose.cuh\"\n")
	}
	if len(t.windows.of) > 0 {
		text.WriteString("#include \"window.cuh\"\n")
	}
	for pass := range t.passes {
		body := p.chunk.addMethod()
		if pass < reducing {
			p.printTotals(&text, body)
		}
		for _, s := range stores {
			if s.varies && s.stage == pass {
				p.store(body, s)
			}
		}
	}
	last := p.rows.addMethod()
	for _, s := range stores {
		if !s.varies {
			p.store(last, s)
		}
	}
	p.printRows(&text)
	p.printChunk(&text)
	return text.String()
}

// printTotals declares the reductions of a pass, and has its body feed them.
func (p *printer) printTotals(text *strings.Builder, body *method) {
	var members, merge, fold strings.Builder
	same := true
	for id, node := range p.m.Nodes {
		if !node.Code.Reduces() || p.stages[id] != body.pass+1 {
			continue
		}
		fmt.Fprintf(&members, "  %s<%s> n%d;\n", node.Code, TypeName(p.m.Nodes[node.Args[0]].DType), id)
		fmt.Fprintf(&merge, " n%d.merge(other.n%[1]d);", id)
		fmt.Fprintf(&fold, " n%d.fold(batch.n%[1]d, lost.n%[1]d);", id)
		if !p.addScaled(body, op.NodeID(id)) {
			body.line("totals[r].n%d.add(%s, at.index() + i);", id, p.value(body, node.Args[0]))
		}
		same = same && p.same[id]
	}
	fmt.Fprintf(text, `template <> struct Totals<%d> {
  static constexpr bool SAME_FOR_ALL_ROWS = %t;
%s  DEVICE void merge(const Totals& other) {%s }
  DEVICE void fold(const Totals& batch, Totals& lost) {%s }
};
`, body.pass, same, &members, &merge, &fold)
}

// sameForAllRows finds the nodes that are the same for the rows of a patch, such as the norm of a shared vector.
func (p *printer) sameForAllRows() []bool {
	same := make([]bool, len(p.m.Nodes))
	for id, node := range p.m.Nodes {
		operand, reads := operandOf(p.m, node)
		same[id] = (!reads || p.t.access[operand].across == zeroStride) &&
			!slices.ContainsFunc(node.Arguments(), func(arg op.NodeID) bool { return !same[arg] })
	}
	return same
}

// ownRow returns the index of a kept node. What follows from one that all rows share is then computed once.
func (p *printer) ownRow(id op.NodeID) string {
	if p.same[id] {
		return "[0]"
	}
	return "[r]"
}

const elementLoop = "    UNROLL for (int i = 0; i < %s; i++) UNROLL for (int r = 0; r < ROWS; r++) {\n%s    }\n"

func (m *method) print(text *strings.Builder, signature string) {
	fmt.Fprintf(text, "  DEVICE void %s {\n%s", signature, &m.before)
	if m.head.loop.Len() > 0 {
		fmt.Fprintf(text, elementLoop, "1", &m.head.loop)
	}
	if m.loop.Len() > 0 {
		fmt.Fprintf(text, elementLoop, m.part.width, &m.loop)
	}
	fmt.Fprintf(text, "%s  }\n", &m.after)
}

const placeParameters = "const Arguments& args, Place at"

func (p *printer) printRows(text *strings.Builder) {
	fmt.Fprintf(text, "struct Rows {\n%s  DEVICE void fetch(%s) {%s }\n", &p.rows.members, placeParameters, &p.rows.fetch)
	for pass, body := range p.rows.passes {
		switch pass {
		case 0:
			body.print(text, "compute(Pass<0>, "+placeParameters+")")
		case len(p.rows.passes) - 1:
			body.print(text, "store("+placeParameters+")")
		default:
			body.print(text, fmt.Sprintf("compute(Pass<%d>, %s, const Totals<%d>* totals)", pass, placeParameters, pass-1))
		}
	}
	text.WriteString("};\n")
}

func (p *printer) printChunk(text *strings.Builder) {
	fmt.Fprintf(text, `template <int N> struct Streams {
%[2]s  DEVICE void fetch(%[1]s, const Rows& rows) {%[3]s }
};
template <int N> struct Common {
%[4]s  DEVICE void fetch(%[1]s, const Rows& rows) {%[5]s }
  static DEVICE void stage(%[1]s) {%[6]s }
};
template <int N> struct Chunk {
  Streams<N> streams;
%[7]s`, placeParameters, &p.streams.members, &p.streams.fetch, &p.common.members, &p.common.fetch, &p.stage, &p.chunk.members)
	for pass, body := range p.chunk.passes {
		body.print(text, fmt.Sprintf("compute(Pass<%d>, %s, const Rows& rows, const Common<N>& common, Totals<%[1]d>* totals = nullptr)", pass, placeParameters))
	}
	text.WriteString("};\n")
}

func (p *printer) store(body *method, s store) {
	if s.Indexed {
		body.line("scatter(args, %d, at.moved(i, r), %s, %s);", s.operand, p.value(body, s.Index), p.value(body, s.Value))
		return
	}
	value := s.Value
	if node := p.m.Nodes[value]; node.Code == op.Cast {
		value = node.Args[0]
	}
	fmt.Fprintf(&body.before, "    %s out%d;\n", p.t.output(s.operand, body.part.width, p.m.Nodes[value].DType), s.operand)
	body.line("out%d.set(r, i, %s);", s.operand, p.value(body, value))
	fmt.Fprintf(&body.after, "    out%d.flush(args, at);\n", s.operand)
}

// value returns how a method names a node, and first has it computed wherever it belongs.
func (p *printer) value(body *method, id op.NodeID) string {
	node := p.m.Nodes[id]
	inChunk, name := body.part == &p.chunk, fmt.Sprintf("n%d", id)
	switch {
	case body.defined[id]:
		return name
	case node.Code == op.Const:
		return fmt.Sprintf("from_bits<%s>(%#xull)", TypeName(node.DType), node.Imm)
	case node.Code == op.Param:
		return fmt.Sprintf("from_bits<%s>(args.params[%d])", TypeName(node.DType), node.Imm)
	case inChunk && !p.alongRow.nodes[id]:
		return "rows." + p.keep(p.rows.passes[body.pass], id) + p.ownRow(id)
	case !inChunk && node.Code.Reduces() && body.pass != p.stages[id]:
		return p.keep(p.rows.passes[p.stages[id]], id) + p.ownRow(id)
	case !inChunk && p.keptBy(body, id):
		return p.keep(body, id) + p.ownRow(id)
	case inChunk && body.head != nil && p.t.windows.scales[id]:
		return p.scale(body, id)
	case inChunk && body.head != nil && p.t.held() && costly(node):
		for _, earlier := range p.chunk.passes[:body.pass] {
			if earlier.defined[id] {
				return p.keep(earlier, id) + "[r][i]"
			}
		}
	}
	body.line("const %s %s = %s;", TypeName(node.DType), name, p.compute(body, id))
	body.defined[id] = true
	return name
}

// keep has a method save a node in its part, unless one already does, and returns the member's name.
func (p *printer) keep(body *method, id op.NodeID) string {
	name := fmt.Sprintf("kept%d", id)
	if !p.keptBy(body, id) {
		lengths, index := "[ROWS]", "[r]"
		if body.part == &p.chunk {
			lengths, index = "[ROWS][N]", "[r][i]"
		}
		body.line("%s%s = %s;", name, index, p.value(body, id))
		if p.kept[id] == nil {
			fmt.Fprintf(&body.part.members, "  %s %s%s;\n", TypeName(p.m.Nodes[id].DType), name, lengths)
		}
		p.kept[id] = body
	}
	return name
}

// keptBy reports whether a method, or one that runs before it, saves a node.
func (p *printer) keptBy(body *method, id op.NodeID) bool {
	return p.kept[id] != nil && p.kept[id].pass <= body.pass
}

// compute returns the expression for a node.
func (p *printer) compute(body *method, id op.NodeID) string {
	node := p.m.Nodes[id]
	operand, _ := operandOf(p.m, node)
	if decoded, ok := p.decode(body, id); ok {
		return decoded
	}
	switch {
	case node.Code.Reduces():
		return fmt.Sprintf("totals[r].n%d.result()", id)
	case node.Code == op.Count:
		return fmt.Sprintf("count<%s>(args, %d, at.moved(i, r))", TypeName(node.DType), operand)
	case node.Code == op.Load || node.Code == op.Gather && p.gathersVectors(node):
		return p.input(body, id) + ".get(r, i)"
	case node.Code == op.Gather:
		return fmt.Sprintf("gather<%s>(args, %d, at.moved(i, r), %s)", TypeName(node.DType), operand, p.value(body, node.Args[0]))
	}
	var args []string
	for _, arg := range node.Arguments() {
		args = append(args, p.value(body, arg))
	}
	return p.rules.spell(id, strings.Join(args, ", "))
}
