package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

const (
	tileRows  = 6
	cacheLine = 64
	// stride is the steps of depth between one prefetch of each row and the next.
	stride = 16
)

// multiply walks along up to six rows of c, a panel at a time, and takes what is left in one narrower tile.
func (t target) multiply(e element) {
	function("multiply"+e.name+t.name, "func(c, addend, a Matrix, b Panels, rows, depth, cols int, ahead Stream)", func() {
		forEachHeight(tileRows, func(rows int) {
			for width := t.panel; width > 0; width-- {
				while(arg("cols"), (width-1)*t.lanes(e)+1, width*t.lanes(e), func() {
					t.tile(e, rows, width)
					ADDQ(U32(width*t.bytes), arg("c.At"))
					ADDQ(U32(width*t.bytes), arg("addend.At"))
					advance(arg("b.At"), arg("b.Next"), 1)
				})
			}
		})
	})
}

// A tile is rows by width vectors of c, in registers.
type tile struct {
	target
	element
	sums     [][]vector
	bs       []vector
	a, spare vector
}

func (t target) tile(e element, rows, width int) {
	f := file{target: t}
	x := tile{t, e, f.grid(rows, width), f.many(width), f.one(), f.one()}

	c := copyOf(arg("c.At"))
	for range rows {
		// The last line is for a row that is not aligned.
		for offset := 0; offset <= width*t.bytes; offset += cacheLine {
			PREFETCHT0(at(c, offset))
		}
		ADDQ(arg("c.Row"), c)
	}
	switch {
	case e.size < e.wide: // A narrow b is never packed.
		x.accumulate(true)
	case e.paired:
		x.accumulate(false)
	default:
		CMPQ(arg("b.Ahead"), U8(0))
		either(JE, func() { x.accumulate(true) }, func() { x.accumulate(false) })
	}

	last := copyOf(arg("cols"))
	SUBQ(U32((width-1)*t.lanes(e)), last)
	masked := func() { x.store(t.mask(last, e.wide, x.spare)) }
	if t == avx512 {
		masked()
		return
	}
	// AMD's processors take long over a store with a mask in a vector.
	CMPQ(last, U8(t.lanes(e)))
	either(JGE, masked, func() { x.store(mask{}) })
}

// accumulate adds one outer product at each step of depth.
func (x tile) accumulate(prefetchB bool) {
	aRows, k, aStep := lines(arg("a.At"), arg("a.Row"), len(x.sums)), zeroed(), copyOf(arg("a.Col"))
	b, depth, ahead := copyOf(arg("b.At")), copyOf(arg("depth")), copyOf(arg("ahead.At"))
	// One register is left, for the lead of b's prefetches or else for its step.
	bStep, bAhead := Op(arg("b.Row")), GP64()
	if prefetchB {
		MOVQ(arg("b.Ahead"), bAhead)
	} else {
		bStep = copyOf(bStep)
	}
	repeat(depth, stride, func() {
		line := copyOf(ahead)
		for range aRows {
			PREFETCHT1(at(line, 0))
			ADDQ(arg("ahead.Row"), line)
		}
		ADDQ(arg("ahead.Step"), ahead)
		repeat(atMost(depth, stride), 1, func() {
			for j, v := range x.bs {
				offset := j * x.span(x.element)
				if prefetchB && offset%cacheLine == 0 {
					PREFETCHT0(indexed(b, bAhead, 1).Offset(offset))
				}
				x.load(at(b, offset), v)
			}
			for i, row := range aRows {
				x.broadcast(indexed(row, k, 1), x.a)
				for j, v := range x.bs {
					x.mulAdd(x.a, v, x.sums[i][j], x.spare)
				}
			}
			ADDQ(aStep, k)
			ADDQ(bStep, b)
		})
	})
}

// store adds the addend, if there is one, and writes c. The edge masks the last vector of each row.
func (x tile) store(edge mask) {
	each := func(matrix string, visit func(m mask, place Mem, sum vector)) {
		line := copyOf(arg(matrix + ".At"))
		for _, row := range x.sums {
			last := len(row) - 1
			for j, sum := range row[:last] {
				visit(mask{}, at(line, j*x.bytes), sum)
			}
			visit(edge, at(line, last*x.bytes), row[last])
			ADDQ(arg(matrix+".Row"), line)
		}
	}
	CMPQ(arg("addend.Col"), U8(0))
	when(JE, func() {
		each("addend", func(m mask, place Mem, sum vector) {
			m.load(place, x.a)
			x.add(x.a, sum, sum)
		})
	})
	each("c", func(m mask, place Mem, sum vector) { m.store(sum, place) })
}

func (t target) combine(e element) {
	function("combine"+e.name+t.name, "func(x, y Matrix, rows, cols int, alpha, beta float64)", func() {
		f := file{target: t}
		alpha, beta, x, y, spare := f.one(), f.one(), f.one(), f.one(), f.one()
		for i, factor := range []vector{alpha, beta} {
			VMOVSD(arg([]string{"alpha", "beta"}[i]), x.AsX())
			if e.wide == 4 {
				VCVTSD2SS(x.AsX(), x.AsX(), x.AsX())
			}
			e.broadcast(x.AsX(), factor)
		}
		xRow, yRow := copyOf(arg("x.At")), copyOf(arg("y.At"))
		repeat(copyOf(arg("rows")), 1, func() {
			j, left := zeroed(), copyOf(arg("cols"))
			step := func(m mask) {
				m.load(indexed(xRow, j, 1), x)
				e.mul(alpha, x, x)
				CMPQ(arg("y.Col"), U8(0))
				when(JE, func() {
					m.load(indexed(yRow, j, 1), y)
					e.mulAdd(beta, y, x, nil)
				})
				m.store(x, indexed(xRow, j, 1))
				ADDQ(U8(t.bytes), j)
			}
			while(left, t.lanes(e), t.lanes(e), func() { step(mask{}) })
			TESTQ(left, left)
			when(JE, func() { step(t.mask(left, e.wide, spare)) })
			ADDQ(arg("x.Row"), xRow)
			ADDQ(arg("y.Row"), yRow)
		})
	})
}
