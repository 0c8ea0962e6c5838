// Micro writes the assembly of package micro. That package says what each kernel does.
package main

import (
	"flag"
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
	Tap    struct{}
	lead   struct{ Bytes, Gap, Step int }
	Stream struct {
		At        uintptr
		Row, Step int
	}
)

var (
	targets  = []target{avx2, avx512}
	elements = []element{f32, f64, f16, bf16, i8}
)

// families has the kernels of each generated file.
var families = map[string]func(){
	"multiply": func() {
		for _, t := range targets {
			for _, e := range elements {
				t.multiply(e)
			}
			t.combine(f32)
			t.combine(f64)
		}
	},
	"pairs": func() {
		avx2.multiply(i16Pairs)
		avx512.multiply(i16Pairs)
		avx512.multiply(bf16Pairs)
		multiplyAMX()
		weave("BF16", 16)
		weave("I16", 0)
		narrowI16()
		leastBF16()
	},
	"dot": func() {
		for _, t := range targets {
			for _, e := range elements {
				t.dot(e)
			}
		}
	},
	"convert": func() {
		for _, e := range elements {
			avx2.widen(e)
			avx512.widen(e)
			transpose(e)
		}
		narrowF16()
		narrowBF16()
	},
	"blocks": func() {
		for _, t := range targets {
			for _, f := range formats {
				t.dotBlocks(f)
				t.widenBlocks(f)
			}
		}
	},
	"complex": func() {
		for _, t := range targets {
			for _, c := range []complexType{c64, c128} {
				for _, radix := range radixes {
					t.butterflies(c, radix)
				}
				t.multiplyComplex(c)
				t.mirror(c)
			}
		}
	},
	"floats": func() {
		for _, t := range targets {
			t.columnMax()
			t.columnExp()
			t.columnScale()
			t.findBeyond()
			t.massAbove()
			t.convolve()
		}
		alternate()
		hide()
		rank()
	},
}

func main() {
	family := flag.String("family", "", "the kernels to write")
	flag.Parse()
	Package("./micro")
	families[*family]()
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
