package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// findBeyond compares 64 elements at a time into the bits of a word, and writes out the places of those that are set.
func (t target) findBeyond() {
	function("findBeyond"+t.name, "func(places Ptr, x Ptr, n int, bound float32, above bool) (found int)", func() {
		const word = 64
		bound, result := t.vector(0), t.vector(1)
		VBROADCASTSS(arg("bound"), bound)
		x, places, left, first, found := copyOf(arg("x")), copyOf(arg("places")), copyOf(arg("n")), zeroed(), zeroed()

		search := func(predicate uint8) {
			repeat(left, word, func() {
				hits, part, lanes := zeroed(), GP64(), t.lanes(f32)
				for lane := 0; lane < word; lane += lanes {
					if lane*4%cacheLine == 0 {
						PREFETCHT0(indexed(x, first, 4).Offset(4*lane + 2048))
					}
					VMOVUPS(indexed(x, first, 4).Offset(4*lane), result)
					if t == avx512 {
						VCMPPS(U8(predicate), bound, result, reg.K1)
						KMOVW(reg.K1, part.As32())
					} else {
						VCMPPS(U8(predicate), bound, result, result)
						VMOVMSKPS(result, part.As32())
					}
					SHLQ(U8(lane), part)
					ORQ(part, hits)
				}
				CMPQ(left, U8(word))
				when(JGE, func() { BZHIQ(left, hits, hits) })
				TESTQ(hits, hits)
				when(JE, func() {
					next := newLabel("next")
					place(next)
					TZCNTQ(hits, part)
					ADDQ(first, part)
					MOVL(part.As32(), indexed(places, found, 4))
					INCQ(found)
					BLSRQ(hits, hits)
					JNE(next)
				})
				ADDQ(U8(word), first)
			})
			Store(found, Return("found"))
		}
		CMPB(arg("above"), U8(0))
		when(JE, func() {
			search(notAtMost)
			finish()
		})
		search(notAtLeast)
	})
}

// rank compares sixteen words at a time with every word.
func rank() {
	function("rank", "func(ranks, words Ptr, n int)", func() {
		const held, lanes = 4, 4
		words, ranks := copyOf(arg("words")), copyOf(arg("ranks"))
		repeat(copyOf(arg("n")), held*lanes, func() {
			f := file{target: avx2}
			counts, own, other, above := f.grid(1, held)[0], f.many(held), f.one(), f.one()
			for i, v := range own {
				VMOVDQU(at(words, i*avx2.bytes), v)
			}
			next := copyOf(arg("words"))
			repeat(copyOf(arg("n")), 1, func() {
				VPBROADCASTQ(at(next, 0), other)
				for i, v := range own {
					VPCMPGTQ(other, v, above)
					VPSUBQ(above, counts[i], counts[i])
				}
				ADDQ(U8(8), next)
			})
			for i, v := range counts {
				VMOVDQU(v, at(ranks, i*avx2.bytes))
			}
			ADDQ(U32(held*avx2.bytes), words)
			ADDQ(U32(held*avx2.bytes), ranks)
		})
	})
}
