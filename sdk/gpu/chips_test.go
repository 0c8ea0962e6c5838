package gpu_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/core/quant"
	"github.com/tenon/tenon/internal/gputest"
	"github.com/tenon/tenon/sdk"
	"github.com/tenon/tenon/sdk/gpu"
)

// everyScalar adds maps that between them have each function in each of its dtypes, and each direct cast.
func everyScalar(b *op.Builder) {
	l := b.Loop([]int{7})
	for t := range op.Arithmetic.Each() {
		mix := op.Add
		if t == dtype.Bool {
			mix = op.Xor
		}
		x := l.Load(b.New(t, 7))
		y := x.Apply(mix, l.Param(op.ScalarOf(1), t))
		for code := op.Neg; code < op.ReduceSum; code++ {
			switch {
			case code >= op.Eq && code <= op.Le && t != dtype.Bool:
				x = x.Lt(y).Or(x.Le(y)).Xor(x.Eq(y)).And(x.Ne(y)).Select(x, y)
			case (code < op.Eq || code > op.Le) && t.In(code.Gives()):
				x = x.Apply(code, []op.Expr{y}[:code.Arity()-1]...)
			}
		}
		for other := range dtype.Reals.Each() {
			if op.DirectCast(t, other) {
				y = y.Cast(other).Cast(t).Apply(mix, y)
			}
		}
		l.Store(b.New(t, 7), x.Apply(mix, y))
	}
	l.End()
}

// everyKernel adds steps that between them use every file in kernels.
func everyKernel(b *op.Builder) {
	const long = 1 << 20
	everyScalar(b)
	b.Convert(b.New(dtype.BF16, long), dtype.F8E4M3)
	b.Convert(b.New(dtype.F16, 1024, 1024).T(), dtype.BF16)

	rows := b.Rows([]int{2, long}, -1)
	x := rows.Load(b.New(dtype.F16, 2, long))
	rows.Store(b.New(dtype.I64, 2, 1), x.ArgMax())
	rows.Result(x.Sub(x.ReduceMax()).Exp().Div(x.ReduceSum()), dtype.F16)

	dots := b.Rows([]int{64, 512}, -1)
	dots.RowResult(quant.Q4_0.Decode(b.New(dtype.U8, 64, 1, 288), dots.Index(1)).ReduceSum(), dtype.F32)

	b.Scan(op.Scan{Combine: op.Add, Accumulator: dtype.I64, In: b.New(dtype.I32, 1, long), Out: b.New(dtype.I64, 1, long)})
	b.MatMul(op.MatMul{A: b.New(dtype.BF16, 64, 4096), B: b.New(dtype.BF16, 4096, 64), Out: b.New(dtype.BF16, 64, 64), Alpha: 1})
	b.Sort(op.Sort{In: b.New(dtype.F32, 2, long), Values: b.New(dtype.F32, 2, 50), Indices: b.New(dtype.I64, 2, 50)})
	b.ScatterAdd(op.ScatterAdd{Indices: b.New(dtype.I32, long), Updates: b.New(dtype.F32, 1, long, 4), Into: b.New(dtype.F32, 1, 9, 4)})

	everySpecialization(b)
}

func everySpecialization(b *op.Builder) {
	call := func(operator, attrs string, out op.View, inputs ...op.View) {
		b.Plan.Steps = append(b.Plan.Steps, &op.Call{Operator: operator, Attrs: []byte(attrs), Inputs: inputs, Outputs: []op.View{out}})
	}
	heads := func(places int) op.View { return b.New(dtype.F16, 1, 4, places, 64) }
	call("attention", `{}`, heads(1), heads(1), heads(4096), heads(4096))
	call("attention", `{}`, heads(300), heads(300), heads(300), heads(300), b.New(dtype.Bool, 300))
	call("conv", `{"groups": 8}`, b.New(dtype.BF16, 64, 8, 54, 54), b.New(dtype.BF16, 64, 8, 56, 56), b.New(dtype.BF16, 8, 1, 3, 3), op.View{})
	call("rfft", `{}`, b.New(dtype.C64, 2, 201), b.New(dtype.F32, 2, 400))
	call("sample", `{"top_p": 0.9}`, b.New(dtype.I64, 2), b.New(dtype.BF16, 2, 1<<16))
	call("quantized_linear", `{"format": "q5_0"}`, b.New(dtype.F16, 1, 8), b.New(dtype.F16, 1, 64), b.New(dtype.U8, 8, 44))
}

// runWithoutMemory runs the steps that build adds on a device that runs nothing.
func runWithoutMemory(t *testing.T, d sdk.Device, build func(*op.Builder)) {
	t.Helper()
	kernel, err := sdk.Compose(d, &op.Call{}, func(b *op.Builder, _ []op.View) { build(b) })
	gputest.Check(t, err)
	gputest.Check(t, kernel.Run([]sdk.Ptr{0}, sdk.Alignment))
}

func TestEveryKernelCompiles(t *testing.T) {
	// Unless all are asked for, these are the oldest chip and both of AMD's warp widths.
	chips := []string{"sm_75", "gfx942", "gfx1100"}
	if os.Getenv("TENON_FULL") != "" {
		chips = append(chips, "sm_80", "sm_86", "sm_89", "sm_90", "sm_100", "sm_120", "gfx90a")
	}
	for _, chip := range chips {
		t.Run(chip, func(t *testing.T) {
			t.Parallel()
			runWithoutMemory(t, gputest.CompileOnly(t, chip), everyKernel)
		})
	}
}

func TestEveryKernelIsAmongThoseCompiled(t *testing.T) {
	spy, d := newSpy(t, func(*gpu.Target) {})
	runWithoutMemory(t, d, everyKernel)
	var files []string
	for _, line := range regexp.MustCompile(`#line 1 "(.*)"`).FindAllStringSubmatch(strings.Join(spy.sources, ""), -1) {
		files = append(files, line[1])
	}
	gputest.Check(t, filepath.WalkDir("kernels", func(_ string, file fs.DirEntry, err error) error {
		if err == nil && !file.IsDir() && !slices.Contains(files, file.Name()) {
			t.Errorf("everyKernel has no step that uses %s", file.Name())
		}
		return err
	}))
}

func TestAKernelThatDoesNotCompileFailsAlone(t *testing.T) {
	d := gputest.Default(t)
	_, err := d.Compile(gpu.Program{Name: "broken", Source: "\nDEVICE void broken(const int&) { misspelt(); }", Entry: "broken", MaxThreads: 64})
	if !errors.Is(err, core.ErrUnsupported) || !regexp.MustCompile(`broken.2.*misspelt`).MatchString(err.Error()) {
		t.Errorf("got %v, want an unsupported error with the file, the line and the cause", err)
	}
}
