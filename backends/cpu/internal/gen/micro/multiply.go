package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

const (
	tileRows  = 6
	cacheLine = 64
	// stride is the steps of depth between one prefetch of each row and the next.
	stride = 16
)

// multiply walks along up to six rows of c, a panel at a time, and takes what is left in narrower tiles.
func (t target) multiply(e element) {
	function("multiply"+e.name+t.name, "func(c, addend, a Matrix, b Panels, rows, depth, cols int, ahead Stream)", func() {
		forEachHeight(tileRows, func(rows int) {
			for width := t.panel; width > 0; width /= 2 {
				step := width * t.lanes(e)
				least := step
				if width == 1 {
					least = 1
				}
				while(arg("cols"), least, step, func() {
					t.tile(e, rows, width)
					ADDQ(U32(width*t.bytes), arg("c.At"))
					ADDQ(U32(width*t.bytes), arg("addend.At"))
					if width == t.panel {
						advance(arg("b.At"), arg("b.Next"), 1)
					} else {
						ADDQ(U32(width*t.span(e)), arg("b.At"))
					}
				})
			}
		})
	})
}

// tile holds rows by width vectors of c in registers, and adds one outer product at each step of depth.
func (t target) tile(e element, rows, width int) {
	f := file{target: t}
	sums, bs, a, spare := f.grid(rows, width), f.many(width), f.one(), f.one()

	c := copyOf(arg("c.At"))
	for range rows {
		// The last line is for a row that is not aligned.
		for offset := 0; offset <= width*t.bytes; offset += cacheLine {
			PREFETCHT0(at(c, offset))
		}
		ADDQ(arg("c.Row"), c)
	}

	accumulate := func(streamB bool) {
		aRows, k := lines(arg("a.At"), arg("a.Row"), rows), zeroed()
		b, depth, ahead := copyOf(arg("b.At")), copyOf(arg("depth")), copyOf(arg("ahead.At"))
		var aStep, bStep, bAhead Op = copyOf(arg("a.Col")), arg("b.Row"), nil
		if streamB {
			bAhead = copyOf(arg("b.Ahead"))
		} else {
			bStep = copyOf(bStep)
		}
		repeat(depth, stride, func() {
			line := copyOf(ahead)
			for range rows {
				PREFETCHT1(at(line, 0))
				ADDQ(arg("ahead.Row"), line)
			}
			ADDQ(arg("ahead.Step"), ahead)
			repeat(atMost(depth, stride), 1, func() {
				for j, v := range bs {
					if streamB && j*t.span(e)%cacheLine == 0 {
						PREFETCHT0(indexed(b, bAhead.(reg.Register), 1).Offset(j * t.span(e)))
					}
					e.load(at(b, j*t.span(e)), v)
				}
				for i, row := range aRows {
					e.broadcast(indexed(row, k, 1), a)
					for j, v := range bs {
						e.mulAdd(a, v, sums[i][j], spare)
					}
				}
				ADDQ(aStep, k)
				ADDQ(bStep, b)
			})
		})
	}
	summed := newLabel("summed")
	CMPQ(arg("b.Ahead"), U8(0))
	when(JE, func() {
		accumulate(true)
		JMP(summed)
	})
	accumulate(false)
	place(summed)

	add := func(src Mem, sum vector) { e.add(src, sum, sum) }
	store := func(dst Mem, sum vector) { VMOVUPS(sum, dst) }
	if width == 1 {
		edge := t.mask(arg("cols"), e.wide, spare)
		add = func(src Mem, sum vector) {
			edge.load(src, a)
			e.add(a, sum, sum)
		}
		store = func(dst Mem, sum vector) { edge.store(sum, dst) }
	}
	each := func(matrix string, visit func(Mem, vector)) {
		line := copyOf(arg(matrix + ".At"))
		for _, row := range sums {
			for j, sum := range row {
				visit(at(line, j*t.bytes), sum)
			}
			ADDQ(arg(matrix+".Row"), line)
		}
	}
	CMPQ(arg("addend.Col"), U8(0))
	when(JE, func() { each("addend", add) })
	each("c", store)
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
			step := func(load func(Mem, vector), store func(vector, Mem)) {
				load(indexed(xRow, j, 1), x)
				e.mul(alpha, x, x)
				CMPQ(arg("y.Col"), U8(0))
				when(JE, func() {
					load(indexed(yRow, j, 1), y)
					e.mulAdd(beta, y, x, nil)
				})
				store(x, indexed(xRow, j, 1))
				ADDQ(U8(t.bytes), j)
			}
			while(left, t.lanes(e), t.lanes(e), func() {
				step(func(src Mem, v vector) { VMOVUPS(src, v) }, func(v vector, dst Mem) { VMOVUPS(v, dst) })
			})
			TESTQ(left, left)
			when(JE, func() {
				edge := t.mask(left, e.wide, spare)
				step(edge.load, edge.store)
			})
			ADDQ(arg("x.Row"), xRow)
			ADDQ(arg("y.Row"), yRow)
		})
	})
}
