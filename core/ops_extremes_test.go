package core_test

import (
	"math"
	"math/cmplx"
	"testing"

	"github.com/tenon/tenon/core"
)

func TestNormNeitherOverflowsNorUnderflows(t *testing.T) {
	dev := openDevice(t, "cpu")
	for _, unit := range []float32{0x1p-140, 0x1p-70, 1, 0x1p70, 0x1p120} {
		wantValues(t, core.Norm(vector(dev, 3*unit, -4*unit), 2), 5*unit)
	}
}

func TestVarOverflowsToInfinity(t *testing.T) {
	wantValues(t, core.Var(vector(openDevice(t, "cpu"), 1e30, -1.3e30, 3.7e30), 0), float32(math.Inf(1)))
}

func TestCosineSimilarityIgnoresScale(t *testing.T) {
	dev := openDevice(t, "cpu")
	for _, unit := range []float64{0x1p-1070, 0x1p-700, 1, 0x1p1020} {
		rows := core.FromSlice(dev, []float64{unit, unit, unit, unit, 0, 0, 0, -unit}, 2, 4)
		wantValues(t, core.CosineSimilarity(rows, rows), 1, -0.5, -0.5, 1)
	}
}

func TestOddPowerKeepsTheSign(t *testing.T) {
	inf := float32(math.Inf(1))
	x := vector(openDevice(t, "cpu"), -inf, -1, float32(math.Copysign(0, -1)))
	wantValues(t, core.PowScalar(x, 1<<24+1), -inf, -1, 0)
	wantValues(t, core.PowScalar(x, -(1<<24+1)), 0, -1, -inf)
}

func TestComplexFunctionsAtTheEndsOfTheRange(t *testing.T) {
	dev := openDevice(t, "cpu")
	z := []complex64{complex(3e38, 3e38), complex(-3e38, -3e38), complex(0x1p-149, 0), complex(0x1p-149, 0x1p-149), 3 - 4i}
	x := core.FromSlice(dev, z, len(z))
	for result, f := range map[*core.Tensor]func(complex128) complex128{core.Sqrt(x): cmplx.Sqrt, core.Log(x): cmplx.Log} {
		got, err := core.ToSlice[complex64](t.Context(), result)
		if err != nil {
			t.Fatal(err)
		}
		for i := range z {
			if want := f(complex128(z[i])); !(cmplx.Abs(complex128(got[i])-want) <= 0x1p-22*cmplx.Abs(want)) {
				t.Errorf("at %v got %v, want %v", z[i], got[i], want)
			}
		}
	}
}

func TestComplexProductsOfWholeNumbersAreExact(t *testing.T) {
	dev := openDevice(t, "cpu")
	factors := []complex64{1i, 1i, 2 + 1i, -3, 1 - 2i, 1 + 1i, -1i}
	x := core.FromSlice(dev, factors, len(factors), 1)
	running := []complex64{1}
	for n, factor := range factors {
		wantValues(t, core.Prod(core.Slice(x, 0, 0, n), 0), running[n])
		running = append(running, running[n]*factor)
	}
	wantValues(t, core.CumProd(x, 0), running[1:]...)
}
