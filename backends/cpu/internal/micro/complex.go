package micro

import (
	"math"
	"math/cmplx"

	"github.com/tenon/tenon/backends/cpu/internal/isa"
	"github.com/tenon/tenon/core/dtype"
)

// Radixes lists the lengths that have butterflies.
var Radixes = [...]int{2, 3, 4, 5, 7, 8}

// Complexes are the loops over contiguous complex numbers that a Fourier transform needs.
type Complexes struct {
	// Butterflies has a step of Stockham's method for each of the [Radixes]. It takes src as [radix][groups] runs, transforms
	// it along the first axis, and writes dst as [groups][radix] runs, each times its root.
	Butterflies butterflies
	// Multiply multiplies x by y. Like Mirror, it may read and write a cache line past the end.
	Multiply func(x, y Ptr, n int)
	// Mirror sets dst to z + m + turn*(z-m), where z is src, and m its conjugate in reverse. It may read a cache line before src.
	Mirror func(dst, src, turns Ptr, n int)
}

type butterflies [len(Radixes)]func(dst, src Ptr, stage Stage)

// A Stage is the shape of a step of a transform.
type Stage struct {
	// Roots has, for each group, the factors of its runs but the first. Those of the first group are taken to be 1.
	Roots Ptr
	// Run is in bytes, and at least a cache line. Inverse is 1 if the exponent is positive, and else 0.
	Groups, Run, Inverse int
}

// ComplexesFor returns the loops of a complex dtype.
func ComplexesFor(level isa.Level, t dtype.DType) *Complexes {
	if loops, ok := acceleratedComplexes[level][t]; ok {
		return loops
	}
	if t == dtype.C64 {
		return portableComplexes[complex64]()
	}
	return portableComplexes[complex128]()
}

func portableComplexes[T complex64 | complex128]() *Complexes {
	loops := &Complexes{
		Multiply: func(x, y Ptr, n int) {
			for i, factor := range Slice[T](y, n) {
				Slice[T](x, n)[i] *= factor
			}
		},
		Mirror: func(dst, src, turns Ptr, n int) {
			zs := Slice[T](src, n)
			for i, turn := range Slice[T](turns, n) {
				m := T(cmplx.Conj(complex128(zs[n-1-i])))
				Slice[T](dst, n)[i] = zs[i] + m + turn*(zs[i]-m)
			}
		},
	}
	for i, radix := range Radixes {
		loops.Butterflies[i] = portableButterflies[T](radix)
	}
	return loops
}

func portableButterflies[T complex64 | complex128](radix int) func(dst, src Ptr, stage Stage) {
	var units [2][]complex128
	for k := range radix {
		units[0], units[1] = append(units[0], Root(-k, radix)), append(units[1], Root(k, radix))
	}
	return func(dst, src Ptr, stage Stage) {
		run := stage.Run / dtype.For[T]().Size()
		in, out := Slice[T](src, radix*stage.Groups*run), Slice[T](dst, radix*stage.Groups*run)
		for group := range stage.Groups {
			for k := range radix {
				root := complex128(1)
				if k > 0 {
					root = complex128(Slice[T](stage.Roots, stage.Groups*(radix-1))[group*(radix-1)+k-1])
				}
				for i := range run {
					var sum complex128
					for j, turn := 0, 0; j < radix; j, turn = j+1, turn+k {
						if turn >= radix {
							turn -= radix
						}
						sum += complex128(in[(j*stage.Groups+group)*run+i]) * units[stage.Inverse][turn]
					}
					out[(group*radix+k)*run+i] = T(sum * root)
				}
			}
		}
	}
}

// Root returns e to the 2πi·turn/n. Whole quarter turns are exact.
func Root(turn, n int) complex128 {
	fourfold := 4 * ((turn%n + n) % n)
	quarters := (fourfold + n/2) / n
	return cmplx.Rect(1, math.Pi/2*float64(fourfold-quarters*n)/float64(n)) * [...]complex128{1, 1i, -1, -1i, 1}[quarters]
}
