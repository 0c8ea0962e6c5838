package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

const dotColumns = 4

// dot takes b's columns four at a time, and then one at a time.
func (t target) dot(e element) {
	function("dot"+e.name+t.name, "func(c, a, b Matrix, rows, depth, cols int, ahead lead)", func() {
		forEachHeight(t.dotRows, func(rows int) {
			for _, cols := range []int{dotColumns, 1} {
				while(arg("cols"), cols, cols, func() {
					t.dotTile(e, rows, cols)
					ADDQ(U8(cols*e.wide), arg("c.At"))
					advance(arg("b.At"), arg("b.Col"), cols)
				})
			}
		})
	})
}

// dotTile keeps a vector of partial sums for each element of a tile of c.
func (t target) dotTile(e element, rows, cols int) {
	f := file{target: t}
	sums, b, as := f.grid(rows, cols), f.one(), f.many(max(rows, 2))
	aRows, bCols, k := lines(arg("a.At"), arg("a.Row"), rows), lines(arg("b.At"), arg("b.Col"), cols), zeroed()
	depth, gap, ahead := copyOf(arg("depth")), copyOf(arg("ahead.Gap")), copyOf(arg("b.At"))
	ADDQ(arg("ahead.Bytes"), ahead)

	while(depth, t.lanes(e), t.lanes(e), func() {
		PREFETCHT0(at(ahead, 0))
		if cols > 1 {
			third := GP64()
			LEAQ(indexed(ahead, gap, 2), third)
			for _, line := range []Mem{indexed(ahead, gap, 1), at(third, 0), indexed(third, gap, 1)} {
				PREFETCHT0(line)
			}
		}
		ADDQ(arg("ahead.Step"), ahead)
		if e.name == i8.name {
			// An integer product needs a spare register, so a's rows stay in memory.
			for j, col := range bCols {
				e.load(indexed(col, k, e.size), b)
				for i, row := range aRows {
					e.mulAdd(indexed(row, k, e.wide), b, sums[i][j], as[0])
				}
			}
		} else {
			for i, row := range aRows {
				VMOVUPS(indexed(row, k, e.wide), as[i])
			}
			for j, col := range bCols {
				e.load(indexed(col, k, e.size), b)
				for i, a := range as[:rows] {
					e.mulAdd(a, b, sums[i][j], nil)
				}
			}
		}
		ADDQ(U8(t.lanes(e)), k)
	})

	TESTQ(depth, depth)
	when(JE, func() {
		a, edge := as[0], t.mask(depth, e.wide, as[1])
		for j, col := range bCols {
			e.load(indexed(col, k, e.size), b)
			edge.keep(b)
			for i, row := range aRows {
				edge.load(indexed(row, k, e.wide), a)
				e.mulAdd(a, b, sums[i][j], a)
			}
		}
	})

	c := copyOf(arg("c.At"))
	for _, row := range sums {
		t.storeTotals(e, row, at(c, 0))
		ADDQ(arg("c.Row"), c)
	}
}

// storeTotals adds up the lanes of one vector or of four, in the same order either way.
// It overwrites them, and may overwrite the vectors of the tile's first row.
func (t target) storeTotals(e element, sums []vector, dst Mem) {
	var halves [dotColumns]vector
	for j := range halves {
		halves[j] = sums[j%len(sums)].AsY().(vector)
	}
	if t == avx512 {
		// The horizontal instructions reach only the first 16 registers.
		upper := avx2.vector(t.vectors - 1)
		for j, sum := range sums {
			VEXTRACTF64X4(U8(1), sum, upper)
			e.add(upper, halves[j], avx2.vector(j))
		}
		for j := range halves {
			halves[j] = avx2.vector(j % len(sums))
		}
	}
	low, high := halves[0], halves[2]
	e.addPairs(halves[1], low, low)
	totals := []vector{low}
	if len(sums) > 1 {
		e.addPairs(halves[3], high, high)
		totals = append(totals, high)
	}
	if e.wide == 4 {
		e.addPairs(high, low, low)
		totals = totals[:1]
	}
	upper := halves[1].AsX()
	if len(sums) == 1 {
		upper = avx2.vector(15).AsX()
	}
	for i, total := range totals {
		VEXTRACTF128(U8(1), total, upper)
		e.add(upper, total.AsX(), total.AsX())
		switch {
		case len(sums) > 1:
			VMOVUPS(total.AsX(), dst.Offset(16*i))
		case e.wide == 4:
			VMOVSS(total.AsX(), dst)
		default:
			VMOVSD(total.AsX(), dst)
		}
	}
}
