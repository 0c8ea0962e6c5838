package core_test

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tenon/tenon/core"
)

// A randomProgram applies seeded operators to a pool of matrices, which it keeps bounded so that rounding stays small.
type randomProgram struct {
	*rand.Rand
	pool []*core.Tensor
	log  []string
}

func (p *randomProgram) pick() *core.Tensor {
	return p.pool[len(p.pool)-1-min(p.IntN(len(p.pool)), p.IntN(4))]
}

// like returns a tensor of the pool that has the given shape, or else a new one.
func (p *randomProgram) like(shape ...int) *core.Tensor {
	for _, i := range p.Perm(len(p.pool)) {
		if slices.Equal(p.pool[i].Shape(), shape) {
			return p.pool[i]
		}
	}
	return core.Normal(p.pool[0], core.F32, p.Uint64(), shape...)
}

func (p *randomProgram) operand(x *core.Tensor) *core.Tensor {
	shape := x.Shape()
	if axis := p.IntN(4); axis < 2 {
		shape[axis] = 1
	}
	return p.like(shape...)
}

func (p *randomProgram) part(x *core.Tensor) *core.Tensor {
	axis := p.IntN(2)
	return core.SliceStep(x, axis, p.IntN(x.Dim(axis)), x.Dim(axis), 1+p.IntN(2))
}

func (p *randomProgram) places(x *core.Tensor, axis int) *core.Tensor {
	return core.Arange(x, core.I32, x.Dim(axis)-1, -1, -1-p.IntN(2))
}

var randomSteps = map[string]func(p *randomProgram, x *core.Tensor) *core.Tensor{
	"tanh":    func(_ *randomProgram, x *core.Tensor) *core.Tensor { return core.Tanh(x) },
	"add":     func(p *randomProgram, x *core.Tensor) *core.Tensor { return core.Add(x, p.operand(x)) },
	"mul":     func(p *randomProgram, x *core.Tensor) *core.Tensor { return core.Mul(core.Sin(p.operand(x)), x) },
	"copy":    func(_ *randomProgram, x *core.Tensor) *core.Tensor { return core.Copy(x) },
	"t":       func(_ *randomProgram, x *core.Tensor) *core.Tensor { return core.T(x) },
	"flip":    func(p *randomProgram, x *core.Tensor) *core.Tensor { return core.Flip(x, p.IntN(2)) },
	"slice":   (*randomProgram).part,
	"reshape": func(_ *randomProgram, x *core.Tensor) *core.Tensor { return core.Reshape(x, x.Dim(1), -1) },
	"row": func(_ *randomProgram, x *core.Tensor) *core.Tensor {
		return core.Slice(core.Reshape(x, 1, -1), 1, 0, min(x.Dim(0)*x.Dim(1), 12))
	},
	"tril":     func(p *randomProgram, x *core.Tensor) *core.Tensor { return core.Tril(x, p.IntN(3)-1) },
	"softmax":  func(p *randomProgram, x *core.Tensor) *core.Tensor { return core.Softmax(x, p.IntN(2)) },
	"rms_norm": func(_ *randomProgram, x *core.Tensor) *core.Tensor { return core.RMSNorm(x, nil, 0.1) },
	"cumsum":   func(p *randomProgram, x *core.Tensor) *core.Tensor { return core.Tanh(core.CumSum(x, p.IntN(2))) },
	"mean": func(p *randomProgram, x *core.Tensor) *core.Tensor {
		axis := p.IntN(2)
		return core.Unsqueeze(core.Mean(x, axis), axis)
	},
	"center": func(p *randomProgram, x *core.Tensor) *core.Tensor {
		axis := p.IntN(2)
		return core.Sub(x, core.Unsqueeze(core.Max(x, axis), axis))
	},
	"linear": func(p *randomProgram, x *core.Tensor) *core.Tensor {
		return core.MulScalar(core.Linear(x, p.like(2+2*p.IntN(3), x.Dim(1)), nil), 0.25)
	},
	"gate": func(_ *randomProgram, x *core.Tensor) *core.Tensor {
		half := (x.Dim(1) + 1) / 2
		return core.SwiGLU(core.Sin(core.Slice(x, 1, 0, half)), core.Slice(x, 1, x.Dim(1)-half, x.Dim(1)))
	},
	"concat": func(p *randomProgram, x *core.Tensor) *core.Tensor {
		return core.Concat(p.IntN(2), core.Slice(x, 0, 0, min(x.Dim(0), 6)), core.Neg(core.Slice(x, 0, 0, min(x.Dim(0), 6))))
	},
	"gather": func(p *randomProgram, x *core.Tensor) *core.Tensor {
		axis := p.IntN(2)
		return core.Gather(x, p.places(x, axis), axis)
	},
	"scatter_add": func(p *randomProgram, x *core.Tensor) *core.Tensor {
		places := p.places(x, 0)
		return core.ScatterAdd(x, places, p.like(places.Dim(0), x.Dim(1)), 0)
	},
	"pad": func(p *randomProgram, x *core.Tensor) *core.Tensor {
		return core.Pad(x, []int{p.IntN(2), p.IntN(2)}, []int{p.IntN(2), p.IntN(2)}, 0.5)
	},
	"repeat": func(p *randomProgram, x *core.Tensor) *core.Tensor {
		return core.Repeat(p.part(x), 1+p.IntN(2), 1+p.IntN(2))
	},
	"interleave": func(p *randomProgram, x *core.Tensor) *core.Tensor {
		return core.RepeatInterleave(p.part(x), p.IntN(2), 2)
	},
	"sort": func(p *randomProgram, x *core.Tensor) *core.Tensor {
		values, _ := core.Sort(x, p.IntN(2))
		return values
	},
	"take_largest": func(p *randomProgram, x *core.Tensor) *core.Tensor {
		axis := p.IntN(2)
		return core.TakeAlongAxis(x, core.Unsqueeze(core.ArgMax(x, axis), axis), axis)
	},
	"outer": func(p *randomProgram, x *core.Tensor) *core.Tensor {
		return core.Mean(core.Mul(core.Unsqueeze(x, 1+p.IntN(2)), core.Unsqueeze(core.Cos(x), 1+p.IntN(2))), p.IntN(3))
	},
	"windows": func(p *randomProgram, x *core.Tensor) *core.Tensor {
		axis := p.IntN(2)
		return core.Max(core.Unfold(x, axis, min(x.Dim(axis), 2), 1+p.IntN(2)), -1)
	},
	"complex": func(p *randomProgram, x *core.Tensor) *core.Tensor {
		return core.Imag(core.CumSum(core.Complex(p.operand(x), core.Sin(x)), p.IntN(2)))
	},
	"double": func(p *randomProgram, x *core.Tensor) *core.Tensor {
		return core.Cast(core.Flip(core.Cast(x, core.F64), p.IntN(2)), core.F32)
	},
	"add_into": func(p *randomProgram, x *core.Tensor) *core.Tensor { return core.AddInto(x, x, p.operand(x)) },
	"copy_into": func(p *randomProgram, x *core.Tensor) *core.Tensor {
		dst := p.part(x)
		core.CopyInto(dst, p.operand(dst))
		return x
	},
	"reverse_into": func(_ *randomProgram, x *core.Tensor) *core.Tensor { return core.CopyInto(x, core.Flip(x)) },
	"softmax_into": func(p *randomProgram, x *core.Tensor) *core.Tensor {
		return core.CopyInto(p.like(x.Shape()...), core.Softmax(x, 1))
	},
	"matmul_into": func(p *randomProgram, x *core.Tensor) *core.Tensor {
		return core.MatMulInto(p.like(x.Shape()...), x, core.MulScalar(core.Sin(p.like(x.Dim(1), x.Dim(1))), 0.25))
	},
	"write_at": func(p *randomProgram, x *core.Tensor) *core.Tensor {
		return core.WriteAt(x, p.like(1, x.Dim(1)), core.Full(x, core.I32, p.IntN(x.Dim(0))), 0)
	},
}

var randomStepNames = slices.Sorted(maps.Keys(randomSteps))

func runRandomProgram(seed uint64, inputs []*core.Tensor) (results []*core.Tensor, log []string) {
	p := &randomProgram{Rand: rand.New(rand.NewPCG(seed, 0)), pool: slices.Clone(inputs)}
	for range 2 + p.IntN(14) {
		name, x := randomStepNames[p.IntN(len(randomStepNames))], p.pick()
		p.pool, p.log = append(p.pool, randomSteps[name](p, x)), append(p.log, fmt.Sprint(name, x.Shape()))
	}
	return []*core.Tensor{p.pool[len(p.pool)-1], p.pick()}, p.log
}

// The reference is planned for as an accelerator is, so the two cover all of the planner.
var (
	compileBackends = flag.String("backends", "reference,cpu", "where random programs run")
	programs        = flag.Uint64("programs", 300, "how many random programs run on each backend")
)

func TestCompiledMatchesEagerOnRandomPrograms(t *testing.T) {
	for backend := range strings.SplitSeq(*compileBackends, ",") {
		t.Run(backend, func(t *testing.T) {
			dev := openDevice(t, backend)
			for seed := range *programs {
				checkRandomProgram(t, dev, seed)
			}
		})
	}
}

func checkRandomProgram(t *testing.T, dev *core.Device, seed uint64) {
	t.Helper()
	scope := dev.NewScope()
	defer scope.Close()
	inputs := func() []*core.Tensor {
		return []*core.Tensor{core.Normal(scope, core.F32, 1, 4, 6), core.Normal(scope, core.F32, 2, 1, 6), core.Normal(scope, core.F32, 3, 4, 6)}
	}
	compiled := core.Compile(func(inputs ...*core.Tensor) []*core.Tensor {
		results, _ := runRandomProgram(seed, inputs)
		return results
	})
	defer compiled.Free()

	eagerInputs, compiledInputs := inputs(), inputs()
	// The third call replays a graph, where the device records one.
	for call := range 3 {
		eager, log := runRandomProgram(seed, eagerInputs)
		fused := slices.Concat(compiled.Call(compiledInputs...), compiledInputs)
		for i, x := range slices.Concat(eager, eagerInputs) {
			want, wantErr := core.ToSlice[float32](t.Context(), x)
			got, err := core.ToSlice[float32](t.Context(), fused[i])
			if err != nil || wantErr != nil || !slices.Equal(x.Shape(), fused[i].Shape()) || !near(got, want, 1e-4) {
				t.Fatalf("seed %d, call %d, tensor %d of %v:\ncompiled %v, %v\neager    %v, %v", seed, call, i, log, got, err, want, wantErr)
			}
		}
	}
}
