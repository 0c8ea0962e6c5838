// Micro writes the assembly of package micro. That package says what each kernel does.
package main

import (
	"strings"

	. "github.com/mmcloughlin/avo/build"
)

// These mirror the types that the kernels take.
type (
	Ptr    uintptr
	Matrix struct {
		At       uintptr
		Row, Col int
	}
	Panels struct {
		At               uintptr
		Row, Next, Ahead int
	}
	lead   struct{ Bytes, Gap, Step int }
	Stream struct {
		At        uintptr
		Row, Step int
	}
)

func main() {
	Package("./micro")
	for _, t := range []target{avx2, avx512} {
		for _, e := range []element{f32, f64, f16, bf16, i8} {
			t.multiply(e)
			t.dot(e)
			t.widen(e)
		}
		t.multiply(i32)
		t.multiply(i16Pairs)
		t.combine(f32)
		t.combine(f64)
		t.columnMax()
		t.columnExp()
		t.columnScale()
		t.findBeyond()
		t.massAbove()
		for _, f := range formats {
			t.dotBlocks(f)
			t.widenBlocks(f)
		}
	}
	avx512.multiply(bf16Pairs)
	multiplyAMX()
	for _, e := range []element{f32, f64, f16, bf16, i8} {
		transpose(e)
	}
	narrowF16()
	narrowBF16()
	narrowI16()
	weave("BF16", 16)
	weave("I16", 0)
	hide()
	rank()
	Generate()
}

// function emits a kernel, and returns from it after its body.
func function(name, signature string, body func()) {
	// Avo finds the slots of basic types only, so the body sees a Ptr as what it is made of.
	TEXT(name, 0, strings.ReplaceAll(signature, "Ptr", "uintptr"))
	body()
	finish()
	SignatureExpr(signature)
}

func finish() {
	VZEROUPPER()
	RET()
}
