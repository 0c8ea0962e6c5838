package main

import (
	"fmt"
	"math"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// Stage mirrors the type that the butterflies take.
type Stage struct {
	Roots                uintptr
	Groups, Run, Inverse int
}

var radixes = []int{2, 3, 4, 5, 7, 8}

// A complexType is the instructions for vectors in which real and imaginary parts alternate.
type complexType struct {
	name string
	element
	sub, mulAddSub func(...Op)
	// swap exchanges the parts of each number. real and imag repeat one of them.
	swap, real, imag func(src, dst Op)
	words            func(x float64) []uint32
}

var (
	c64 = complexType{
		"C64", f32, VSUBPS, VFMADDSUB213PS,
		permute(VPERMILPS, 0b10110001), permute(VPERMILPS, 0b10100000), permute(VPERMILPS, 0b11110101),
		func(x float64) []uint32 { return []uint32{math.Float32bits(float32(x))} },
	}
	c128 = complexType{
		"C128", f64, VSUBPD, VFMADDSUB213PD,
		permute(VPERMILPD, 0b01010101), permute(VPERMILPD, 0), permute(VPERMILPD, 0xff),
		func(x float64) []uint32 {
			return []uint32{uint32(math.Float64bits(x)), uint32(math.Float64bits(x) >> 32)}
		},
	}
)

func permute(instruction func(...Op), choice uint8) func(src, dst Op) {
	return func(src, dst Op) { instruction(U8(choice), src, dst) }
}

// A complexUnit emits complex arithmetic, in registers that it hands out and takes back.
type complexUnit struct {
	target
	complexType
	free []vector
}

func (t target) complexUnit(c complexType) *complexUnit {
	return &complexUnit{t, c, (&file{target: t}).many(t.vectors)}
}

func (u *complexUnit) take() vector {
	v := u.free[0]
	u.free = u.free[1:]
	return v
}

func (u *complexUnit) release(vs ...vector) { u.free = append(u.free, vs...) }

func (u *complexUnit) loaded(src Mem) vector {
	v := u.take()
	VMOVUPS(src, v)
	return v
}

// constant returns a new register that holds x in both parts.
func (u *complexUnit) constant(x float64) vector {
	v := u.take()
	u.broadcast(table(fmt.Sprintf("real%d_%x", u.size, math.Float64bits(x)), u.words(x)...), v)
	return v
}

// signs returns a table of the sign bit of each imaginary part. From its second element on, it has those of the real parts.
func (u *complexUnit) signs() Mem {
	var words []uint32
	for i := range cacheLine/u.size + 1 {
		words = append(words, u.words(math.Copysign(0, float64(-(i%2))))...)
	}
	return table("signs"+u.complexType.name, words...)
}

// times multiplies x by the number whose parts re and im repeat.
func (u *complexUnit) times(x, re, im vector) {
	crossed := u.take()
	u.swap(x, crossed)
	u.mul(im, crossed, crossed)
	u.mulAddSub(crossed, re, x)
	u.release(crossed, re, im)
}

func (u *complexUnit) timesVector(x vector, y Mem) {
	re, im := u.take(), u.take()
	u.real(y, re)
	u.imag(y, im)
	u.times(x, re, im)
}

// sumAndDifference uses up x and y.
func (u *complexUnit) sumAndDifference(x, y vector) (sum, difference vector) {
	difference = u.take()
	u.sub(y, x, difference)
	u.add(y, x, x)
	u.release(y)
	return x, difference
}

// A butterfly emits the transform of a few vectors.
type butterfly struct {
	*complexUnit
	// quarter has the signs that make a swap of the parts a quarter turn in the transform's direction.
	quarter vector
}

func (b butterfly) turn(src, dst vector) {
	b.swap(src, dst)
	VXORPS(b.quarter, dst, dst)
}

// transform uses up xs.
func (b butterfly) transform(xs []vector) []vector {
	radix := len(xs)
	if radix%2 == 1 {
		return b.transformOdd(xs)
	}
	var halves [2][]vector
	for i, x := range xs {
		halves[i%2] = append(halves[i%2], x)
	}
	evens, odds, out := b.transform(halves[0]), b.transform(halves[1]), make([]vector, radix)
	for k, x := range odds {
		b.turnByEighths(x, 8*k/radix)
		out[k], out[k+radix/2] = b.sumAndDifference(evens[k], x)
	}
	return out
}

func (b butterfly) turnByEighths(x vector, eighths int) {
	switch eighths {
	case 0:
	case 2:
		b.turn(x, x)
	default:
		turned, scale := b.take(), b.constant(math.Sqrt2/2)
		b.turn(x, turned)
		if eighths == 1 {
			b.add(x, turned, x)
		} else {
			b.sub(x, turned, x)
		}
		b.mul(scale, x, x)
		b.release(turned, scale)
	}
}

// transformOdd pairs each element with its mirror image. Cosines then weigh the pairs' sums, and sines their differences.
func (b butterfly) transformOdd(xs []vector) []vector {
	radix := len(xs)
	for j := 1; 2*j < radix; j++ {
		xs[j], xs[radix-j] = b.sumAndDifference(xs[j], xs[radix-j])
		b.turn(xs[radix-j], xs[radix-j])
	}
	out := make([]vector, radix)
	for k := 1; 2*k < radix; k++ {
		even, odd := b.take(), b.take()
		VMOVAPS(xs[0], even)
		VXORPS(odd, odd, odd)
		for j := 1; 2*j < radix; j++ {
			sin, cos := math.Sincos(2 * math.Pi * float64(j*k%radix) / float64(radix))
			weigh := func(x vector, weight float64, sum vector) {
				factor := b.constant(weight)
				b.mulAdd(factor, x, sum, nil)
				b.release(factor)
			}
			weigh(xs[j], cos, even)
			weigh(xs[radix-j], sin, odd)
		}
		out[k], out[radix-k] = b.sumAndDifference(even, odd)
	}
	for out[0] = xs[0]; len(xs) > 1; xs = xs[1 : len(xs)-1] {
		b.add(xs[1], out[0], out[0])
		b.release(xs[1], xs[len(xs)-1])
	}
	return out
}

func (t target) butterflies(c complexType, radix int) {
	function(fmt.Sprint("radix", radix, c.name, t.name), "func(dst, src Ptr, stage Stage)", func() {
		b, signs := butterfly{complexUnit: t.complexUnit(c)}, GP64()
		LEAQ(b.signs(), signs)
		b.quarter = b.loaded(indexed(signs, copyOf(arg("stage.Inverse")), c.size))

		dst, src, roots, run := copyOf(arg("dst")), copyOf(arg("src")), copyOf(arg("stage.Roots")), copyOf(arg("stage.Run"))
		groups, apart, last := copyOf(arg("stage.Groups")), copyOf(run), copyOf(run)
		IMULQ(groups, apart)
		SUBQ(U8(t.bytes), last)
		group := func(rooted bool) {
			offset := zeroed()
			repeat(copyOf(run), t.bytes, func() {
				// A run that is not whole vectors ends in one that overlaps the one before.
				CMPQ(offset, last)
				CMOVQGT(last, offset)
				b.one(indexed(dst, offset, 1), indexed(src, offset, 1), run, apart, roots, radix, rooted)
				ADDQ(U8(t.bytes), offset)
			})
			ADDQ(run, src)
			step := GP64()
			IMUL3Q(U32(radix), run, step)
			ADDQ(step, dst)
			DECQ(groups)
		}
		group(false)
		top := newLabel("groups")
		when(JE, func() {
			place(top)
			ADDQ(U8(2*c.size*(radix-1)), roots)
			group(true)
			JNE(top)
		})
	})
}

// one emits a butterfly from its loads to its stores.
func (b butterfly) one(dst, src Mem, dstStep, srcStep, roots reg.Register, radix int, rooted bool) {
	cursor, xs := GP64(), make([]vector, radix)
	LEAQ(src, cursor)
	for j := range xs {
		xs[j] = b.loaded(at(cursor, 0))
		ADDQ(srcStep, cursor)
	}
	LEAQ(dst, cursor)
	for k, x := range b.transform(xs) {
		if rooted && k > 0 {
			re, im := b.take(), b.take()
			b.broadcast(at(roots, (2*k-2)*b.size), re)
			b.broadcast(at(roots, (2*k-1)*b.size), im)
			b.times(x, re, im)
		}
		VMOVUPS(x, at(cursor, 0))
		ADDQ(dstStep, cursor)
		b.release(x)
	}
}

func (t target) multiplyComplex(c complexType) {
	function("multiply"+c.name+t.name, "func(x, y Ptr, n int)", func() {
		u := t.complexUnit(c)
		x, y, offset := copyOf(arg("x")), copyOf(arg("y")), zeroed()
		repeat(copyOf(arg("n")), t.lanes(c.element)/2, func() {
			v := u.loaded(indexed(x, offset, 1))
			u.timesVector(v, indexed(y, offset, 1))
			VMOVUPS(v, indexed(x, offset, 1))
			ADDQ(U8(t.bytes), offset)
		})
	})
}

func (t target) mirror(c complexType) {
	function("mirror"+c.name+t.name, "func(dst, src, turns Ptr, n int)", func() {
		u := t.complexUnit(c)
		var order []uint32
		for word, each := 0, c.size/2; word < t.bytes/4; word++ {
			order = append(order, uint32(t.bytes/4-each-word+2*(word%each)))
		}
		reversal, signs := u.loaded(table("reversal"+c.name+t.name, order...)), u.loaded(u.signs())
		dst, src, turns, offset, end := copyOf(arg("dst")), copyOf(arg("src")), copyOf(arg("turns")), zeroed(), GP64()
		IMUL3Q(U32(2*c.size), copyOf(arg("n")), end)
		ADDQ(src, end)
		repeat(copyOf(arg("n")), t.lanes(c.element)/2, func() {
			SUBQ(U8(t.bytes), end)
			mirrored := u.take()
			VPERMPS(at(end, 0), reversal, mirrored)
			VXORPS(signs, mirrored, mirrored)
			sum, difference := u.sumAndDifference(u.loaded(indexed(src, offset, 1)), mirrored)
			u.timesVector(difference, indexed(turns, offset, 1))
			u.add(difference, sum, sum)
			VMOVUPS(sum, indexed(dst, offset, 1))
			ADDQ(U8(t.bytes), offset)
		})
	})
}
