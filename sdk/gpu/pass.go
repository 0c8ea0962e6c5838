package gpu

import (
	"fmt"
	"strings"

	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/sdk"
)

// Instance returns a [Program]'s Entry: a template's name with its arguments, which are dtypes, names, integers and bools.
func Instance(template string, arguments ...any) string {
	spelled := make([]string, len(arguments))
	for i, argument := range arguments {
		if t, ok := argument.(dtype.DType); ok {
			argument = TypeName(t)
		}
		spelled[i] = fmt.Sprint(argument)
	}
	return template + "<" + strings.Join(spelled, ", ") + ">"
}

// fileProgram returns the program that instantiates a template of a file in kernels.
func fileProgram(file, template string, threads int, arguments ...any) Program {
	return Program{Name: template, Source: `#include "` + file + `"`, Entry: Instance(template, arguments...), MaxThreads: threads}
}

// A pass is one launch among those that make up a step.
type pass struct {
	function Function
	grid     Grid
}

// newPass launches a program whose blocks loop over the given number of tasks.
func (d *Device) newPass(p Program, tasks int) pass {
	return pass{d.Lazy(p), Grid{Blocks: min(tasks, d.target.Policy.Limits().MaxBlocks), Threads: p.MaxThreads}}
}

func (p pass) run(argument []byte) error { return p.function.Launch(p.grid, argument) }

// runAll runs passes that take the same argument.
func runAll(passes []pass, argument []byte) error {
	for _, p := range passes {
		if err := p.run(argument); err != nil {
			return err
		}
	}
	return nil
}

// reserve adds an aligned part to a kernel's scratch, and returns its offset.
func reserve(kernel *sdk.Kernel, bytes int) int {
	offset := ceilDiv(kernel.Scratch, sdk.Alignment) * sdk.Alignment
	kernel.Scratch = offset + bytes
	return offset
}

func denseView(t dtype.DType, shape ...int) op.View {
	return op.View{DType: t, Shape: shape, Strides: op.DenseStrides(shape)}
}

func denseBytes(v op.View) int { return v.Elements() * v.DType.Size() }

// leadingAxes is Axes of kernels/axes.cuh.
type leadingAxes struct {
	rank int
	axes [op.MaxRank]struct {
		length  int
		strides [4]int
	}
}

// axesBefore describes all but the last few axes of some views, of which the first is present.
func axesBefore(last int, views ...op.View) leadingAxes {
	leading := leadingAxes{rank: views[0].Rank() - last}
	for axis := range leading.rank {
		leading.axes[axis].length = views[0].Shape[axis]
		for i, v := range views {
			leading.axes[axis].strides[i] = strideOf(v, axis)
		}
	}
	return leading
}

// strideOf returns a stride of a view that may be absent.
func strideOf(v op.View, axis int) int {
	if !v.Present() {
		return 0
	}
	return v.Stride(axis)
}

// Lazy returns a function that compiles its program when it is first launched.
func (d *Device) Lazy(p Program) Function { return &lazyFunction{device: d, program: p} }

type lazyFunction struct {
	device   *Device
	program  Program
	compiled Function
}

func (f *lazyFunction) Launch(grid Grid, argument []byte) (err error) {
	if f.compiled == nil {
		if f.compiled, err = f.device.Compile(f.program); err != nil {
			return err
		}
	}
	return f.compiled.Launch(grid, argument)
}

func (d *Device) widestVector(t dtype.DType) int {
	info, _ := d.target.Types.Lookup(t)
	return info.VectorWidth
}

// inVectors reports whether a view's rows are whole vectors, which are aligned if its first element is.
func inVectors(v op.View, width int) bool {
	for axis, stride := range v.Strides[:v.Rank()-1] {
		if v.Shape[axis] > 1 && stride%width != 0 {
			return false
		}
	}
	return v.Stride(-1) == 1 && v.Length(-1)%width == 0
}

// inVectorsIfAligned prepares a kernel for the widest accesses that its first operand allows.
func (d *Device) inVectorsIfAligned(v op.View, prepare func(width int) sdk.Kernel) sdk.Kernel {
	if width := d.widestVector(v.DType); inVectors(v, width) {
		return d.whenAligned(v.DType, []int{0}, prepare(width), prepare(1))
	}
	return prepare(1)
}

// whenAligned returns a kernel that is fast when some operands lie at whole vectors of a dtype, and else the fallback.
func (d *Device) whenAligned(t dtype.DType, checked []int, fast, fallback sdk.Kernel) sdk.Kernel {
	either, alignment := fast, sdk.Ptr(d.widestVector(t)*t.Size())
	either.Scratch = max(fast.Scratch, fallback.Scratch)
	either.Run = func(operands []sdk.Ptr, scratch sdk.Ptr) error {
		for _, i := range checked {
			if operands[i]%alignment != 0 {
				return fallback.Run(operands, scratch)
			}
		}
		return fast.Run(operands, scratch)
	}
	return either
}
