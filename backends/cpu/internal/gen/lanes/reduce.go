package main

import (
	"slices"

	"github.com/mmcloughlin/avo/operand"
)

func (g *generator) reductions() {
	for _, t := range words {
		g.define(operation{kind: "seed", dtype: t}, func() {
			state, identity := g.operand("a"), g.broadcast(t, g.operand("b"))
			for offset := 0; offset < lineBytes; offset += g.vectorBytes {
				g.VMOVUPS(identity, state.Offset(offset))
			}
		})
	}
	for _, code := range []string{"Add", "Mul"} {
		for _, t := range wrapping {
			g.foldAndFinish(code, t)
			// Out of order, a product of floats could meet an overflow with a zero that came before it.
			if t.size == 8 && (code == "Add" || !t.float) {
				g.define(operation{kind: "prefix", code: code, dtype: t}, func() { g.prefix(code, t) })
			}
		}
	}
	for _, code := range []string{"Max", "Min"} {
		for _, t := range numbers {
			g.foldAndFinish(code, t)
			g.define(operation{kind: "best", code: code, dtype: t}, func() { g.best(code, t) })
			for _, scalars := range []int{0, 2} {
				g.define(operation{kind: "lead", code: code, dtype: t, scalars: scalars}, func() { g.lead(code, t, scalars != 0) })
			}
		}
	}
}

// foldAndFinish defines a reduction whose state is the first vector of its line.
func (g *generator) foldAndFinish(code string, t dtype) {
	g.define(operation{kind: "fold", code: code, dtype: t}, func() {
		state := g.operand("a")
		g.VMOVUPS(g.apply(g.pairwise(code), t, g.foldVectors(code, t), state), state)
	})
	g.define(operation{kind: "finish", code: code, dtype: t}, func() {
		g.storeFirstLane(t, g.foldLanes(code, t, g.held(g.operand("a"))), g.operand("b"))
	})
}

// foldVectors combines the accumulator's vectors.
func (g *generator) foldVectors(code string, t dtype) operand.Op {
	if t.float && (code == "Max" || code == "Min") {
		dst := g.vector()
		g.floatExtreme(code, t, dst, g.x)
		return dst
	}
	return g.tree(g.x, func(x, y operand.Op) operand.Op { return g.apply(g.pairwise(code), t, x, y) })
}

// foldLanes combines v's lanes, into each of them.
func (g *generator) foldLanes(code string, t dtype, v operand.Op) operand.Op {
	for bytes := g.vectorBytes / 2; bytes >= t.size; bytes /= 2 {
		v = g.apply(g.pairwise(code), t, v, g.exchanged(v, bytes))
	}
	return v
}

// best only compares with the leader in most blocks, since a new one is ever rarer along a row.
func (g *generator) best(code string, t dtype) {
	state := g.operand("a")
	leader := g.broadcast(t, state)
	g.testAny(g.challenges(code, t, leader))
	g.JNE(operand.LabelRef("challenged"))
	g.advance()

	g.label("challenged")
	if t.float {
		sized(t, g.VUCOMISS, g.VUCOMISD)(low128(leader), low128(leader))
		g.JPS(operand.LabelRef("done"))
	}
	winner, places := g.foldLanes(code, t, g.foldVectors(code, t)), g.GP64()
	g.storeFirstLane(t, winner, state)
	for i, x := range slices.Backward(g.x) {
		wins := g.apply(g.comparison(equal), t, x, winner)
		if t.float {
			wins = g.or(wins, g.apply(g.comparison(unordered), t, x, x))
		}
		lane := g.signs(t, wins)
		g.TZCNTQ(lane, lane)
		g.LEAQ(operand.Mem{Base: lane, Disp: i * g.vectorBytes / t.size}, lane)
		if i == len(g.x)-1 {
			g.MOVQ(lane, places)
		} else {
			g.CMOVQCC(lane, places)
		}
	}
	g.ADDQ(immediate(), places)
	g.ADDQ(g.operand("b"), places)
	g.MOVQ(places, state.Offset(lineBytes))
	g.label("done")
}

func (g *generator) lead(code string, t dtype, onePlace bool) {
	state, b, places := g.operand("a"), g.operand("b"), operand.Mem{Base: g.GP64()}
	g.MOVQ(immediate(), places.Base)
	g.ADDQ(state.Base, places.Base)
	candidates := g.vectors(b)
	if onePlace {
		candidates = slices.Repeat([]operand.Op{g.broadcast(t, b)}, len(g.x))
	}
	for i, x := range g.x {
		leader := g.held(g.vectors(state)[i])
		first, second := x, leader
		if code == "Min" {
			first, second = leader, x
		}
		wins := g.apply(g.comparison(notLessOrEqual), t, first, second)
		if t.float {
			g.VANDPS(g.apply(g.comparison(ordered), t, leader, leader), wins, wins)
		}
		g.blend(leader, wins, x, leader)
		g.blend(wins, wins, candidates[i], g.vectors(places)[i])
		g.VMOVUPS(leader, g.vectors(state)[i])
		g.VMOVUPS(wins, g.vectors(places)[i])
	}
}

// challenges returns a mask that is not zero if any lane beats the leader or is a NaN.
func (g *generator) challenges(code string, t dtype, leader operand.Op) operand.Op {
	extreme := g.pairwise(code)
	if t.float {
		extreme = map[string]binary{"Max": pick(g.VMAXPS, g.VMAXPD), "Min": pick(g.VMINPS, g.VMINPD)}[code]
	}
	first, second := g.tree(g.x, func(x, y operand.Op) operand.Op { return g.apply(extreme, t, x, y) }), leader
	if code == "Min" {
		first, second = second, first
	}
	mask := g.apply(g.comparison(notLessOrEqual), t, first, second)
	if t.float {
		mask = g.or(mask, g.anyNaN(t, g.x))
	}
	return mask
}

// prefix scans each vector by itself, in steps that double, so that the carry is one operation a vector.
func (g *generator) prefix(code string, t dtype) {
	combine, m := g.pairwise(code), g.operand("a")
	bits := map[string]uint64{"Add": 0, "Mul": 1}[code]
	if t.float {
		bits = t.signBit()
	}
	identity, carry := g.held(g.constant(t, bits)), g.broadcast(t, m)
	for _, x := range g.x {
		for lanes := 1; lanes < g.vectorBytes/t.size; lanes *= 2 {
			combine(t, x, x, g.shiftedUp(x, lanes, identity))
		}
		total := g.lastWord(x)
		combine(t, x, x, carry)
		combine(t, carry, carry, total)
	}
	g.storeFirstLane(t, carry, m)
}
