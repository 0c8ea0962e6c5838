package micro

// Pairs multiplies matrices whose elements are 32-bit words, each of which holds
// two 16-bit numbers that are neighbours in depth. Zeros pad the depth.
type Pairs struct {
	// Kernels multiplies and moves the words.
	*Kernels
	// WholeTiles says that Multiply reads and writes whole tiles and panels, so only
	// an [Arena]'s matrices will do, and that its sums start from the addend.
	WholeTiles bool
	// LeastExponent is set if Multiply flushes subnormal numbers to zero. It returns the
	// least biased exponent of the numbers in some words that are not zero, or else [NoExponent].
	LeastExponent func(x Matrix, rows, cols int) int

	single *Kernels
	// weave makes a row of words from each two wide rows.
	weave func(dst, src Matrix, pairs, cols int)
}

// WeaveRows is the rows of scratch that [Pairs.Pack] needs.
const WeaveRows = 16

// Words returns the depth in words, with its padding.
func (p *Pairs) Words(depth int) int {
	if p.WholeTiles {
		return RoundUp(Count(depth, 2), StreamStep)
	}
	return Count(depth, 2)
}

// AsWords returns a as words, if its rows are that already.
func (p *Pairs) AsWords(a Matrix, depth int) (words Matrix, ok bool) {
	return Matrix{a.At, a.Row, 4}, p.single.Size == 2 && a.Col == 2 && depth%2 == 0
}

// PackRows loads a left operand into dst, which has room for it when wide and padded.
func (p *Pairs) PackRows(dst, a Matrix, rows, depth int) {
	words, ok := p.AsWords(a, RoundUp(depth, 2))
	if ok {
		p.LoadRows(dst, words, rows, Count(depth, 2))
	} else {
		p.single.LoadRows(dst, a, rows, depth)
	}
	for i := range rows {
		row := dst.From(i, 0).At
		if !ok {
			p.narrow(row, row, depth)
		}
		clear(Slice[uint16](row, 2*p.Words(depth))[depth:])
	}
}

// Pack loads a right operand into dst, by way of scratch.
func (p *Pairs) Pack(dst Panels, b, scratch Matrix, depth, cols int) {
	if words, ok := p.AsWords(b.T(), depth); ok {
		p.Load(dst, words.T(), depth/2, cols)
	} else {
		p.weaveAll(dst, b, scratch, depth, cols)
	}
	for j := 0; j < cols; j += p.Panel {
		clear(Slice[byte](p.column(dst, j).At, p.Words(depth)*dst.Row)[Count(depth, 2)*dst.Row:])
	}
}

// NoExponent is above that of every bf16.
const NoExponent = 256

// LeastExponentInPanels is LeastExponent for a right operand.
func (p *Pairs) LeastExponentInPanels(b Panels, rows, cols int) int {
	least := NoExponent
	for j := 0; j < cols; j += p.Panel {
		least = min(least, p.LeastExponent(Matrix{p.column(b, j).At, b.Row, p.Size}, rows, min(p.Panel, cols-j)))
	}
	return least
}

func (p *Pairs) weaveAll(dst Panels, b, scratch Matrix, depth, cols int) {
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
