// Package accuracy measures the error of f32 functions against the same functions in f64.
package accuracy

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"

	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/internal/casefile"
)

// A Function is an elementwise operator whose results are rounded.
type Function struct {
	Op    string
	Arity int
}

// Functions returns every function of f32 that is not exact.
func Functions() []Function {
	var functions []Function
	for _, name := range []string{
		"reciprocal", "sqrt", "rsqrt", "exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "erf",
		"sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh", "asinh", "acosh", "atanh",
		"sigmoid", "silu", "softplus", "mish", "elu", "selu", "gelu", "hard_swish",
	} {
		functions = append(functions, Function{name, 1})
	}
	return append(functions, Function{"div", 2}, Function{"pow", 2}, Function{"atan2", 2})
}

// A Result is the largest error that was found in a function, and where.
type Result struct {
	Name string
	// ULPs counts units in the last place of the exact result. A correctly rounded function has 0.5.
	ULPs float64
	At   []float32
}

// Measure compares f on a device with f on a yardstick in f64, at some random points.
// Half are spread evenly over the bits of f32, and half lie between -8 and 8.
func (f Function) Measure(ctx context.Context, device, yardstick *core.Device, points int) (Result, error) {
	random := rand.New(rand.NewPCG(0, 0))
	narrow, wide := make([][]float32, f.Arity), make([][]float64, f.Arity)
	for i := range f.Arity {
		for range points {
			x := math.Float32frombits(random.Uint32())
			if random.IntN(2) == 0 {
				x = float32(16*random.Float64() - 8)
			}
			narrow[i], wide[i] = append(narrow[i], x), append(wide[i], float64(x))
		}
	}
	got, err := apply(ctx, device, f.Op, narrow)
	if err != nil {
		return Result{}, err
	}
	exact, err := apply(ctx, yardstick, f.Op, wide)
	if err != nil {
		return Result{}, fmt.Errorf("on the yardstick: %w", err)
	}
	result, worst := Result{Name: f.Op}, 0
	for point := range points {
		if off := ulps(got[point], exact[point]); off > result.ULPs {
			result.ULPs, worst = off, point
		}
	}
	for _, arguments := range narrow {
		result.At = append(result.At, arguments[worst])
	}
	return result, nil
}

// smallest is the least result that counts. Below it, intermediates such as the eˣ in silu are subnormal.
const smallest = 1e-36

func ulps(got float32, exact float64) float64 {
	if math.IsInf(float64(float32(exact)), 0) {
		exact = math.Copysign(math.Inf(1), exact)
	}
	if max(math.Abs(exact), math.Abs(float64(got))) < smallest {
		return 0
	}
	_, exponent := math.Frexp(max(math.Abs(exact), smallest))
	return casefile.Distance(float64(got), exact) / math.Ldexp(1, exponent-24)
}

func apply[T float32 | float64](ctx context.Context, device *core.Device, name string, arguments [][]T) ([]T, error) {
	call, err := (&casefile.Case{Op: name}).Bind()
	if err != nil {
		return nil, err
	}
	inputs := make([]*core.Tensor, len(arguments))
	for i, values := range arguments {
		inputs[i] = core.FromSlice(device, values, len(values))
		defer inputs[i].Free()
	}
	output := call.Apply(inputs...)[0]
	defer output.Free()
	return core.ToSlice[T](ctx, output)
}
