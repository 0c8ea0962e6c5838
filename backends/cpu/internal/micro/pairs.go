package micro

// Pairs multiplies matrices whose elements are 32-bit words, each of which holds
// two 16-bit numbers that are neighbours in depth. An odd depth ends with a zero.
type Pairs struct {
	// Kernels multiplies and moves the words.
	*Kernels
	single *Kernels
	// weave makes a row of words from each two wide rows.
	weave func(dst, src Matrix, pairs, cols int)
}

// WeaveRows is the rows of scratch that [Pairs.Pack] needs.
const WeaveRows = 16

// InPlace returns a as words, if its rows are that already.
func (p *Pairs) InPlace(a Matrix, depth int) (words Matrix, ok bool) {
	return Matrix{a.At, a.Row, 4}, p.single.Size == 2 && a.Col == 2 && depth%2 == 0
}

// PackRows loads a left operand into dst, which has room for it when wide.
func (p *Pairs) PackRows(dst, a Matrix, rows, depth int) {
	p.single.LoadRows(dst, a, rows, depth)
	for i := range rows {
		row := dst.From(i, 0)
		if depth%2 == 1 {
			*Element[int32](row.From(0, depth).At) = 0
		}
		p.narrow(row.At, row.At, RoundUp(depth, 2))
	}
}

// Pack loads a right operand into dst, by way of scratch.
func (p *Pairs) Pack(dst Panels, b, scratch Matrix, depth, cols int) {
	if words, ok := p.InPlace(b.T(), depth); ok {
		p.Load(dst, words.T(), depth/2, cols)
		return
	}
	for k := 0; k < depth; k += WeaveRows {
		rows := min(WeaveRows, depth-k)
		p.single.LoadRows(scratch, b.From(k, 0), rows, cols)
		if rows%2 == 1 {
			clear(Slice[int32](scratch.From(rows, 0).At, cols))
		}
		for j := 0; j < cols; j += p.Panel {
			panel := Matrix{p.column(dst, j).At, dst.Row, p.Size}
			p.weave(panel.From(k/2, 0), scratch.From(0, j), Count(rows, 2), min(p.Panel, cols-j))
		}
	}
}
