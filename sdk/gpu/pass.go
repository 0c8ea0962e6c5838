package gpu

import (
	"fmt"
	"strings"

	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/sdk"
)

// Instance returns a [Program]'s Entry: a template's name with its arguments, which are dtypes, integers and bools.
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

// newPass compiles a program whose blocks loop over the given number of tasks.
func (d *Device) newPass(p Program, tasks int) (pass, error) {
	function, err := d.Compile(p)
	return pass{function, Grid{Blocks: min(tasks, d.target.Policy.Limits().MaxBlocks), Threads: p.MaxThreads}}, err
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
