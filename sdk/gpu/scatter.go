package gpu

import (
	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/sdk"
)

// scatterArgs is Scattering of kernels/scatter.cu.
type scatterArgs struct {
	updates, into, pieceSums   slicesArg
	targets, sources           sdk.Ptr
	outer, count, inner, limit int
	piece, pieces              int
}

type slicesArg struct {
	data    sdk.Ptr
	strides [3]int
}

// ScatterAdd implements [sdk.Primitives].
func (d *Device) ScatterAdd(s *op.ScatterAdd) (sdk.Kernel, error) {
	outer, count, inner := s.Updates.Shape[0], s.Updates.Shape[1], s.Updates.Shape[2]
	launch := d.target.Policy.Launch(core.Problem{Kind: core.KernelScatter, DType: s.Into.DType, Rows: outer * inner, Length: count})
	order := op.Sort{In: s.Indices.InsertAxis(0, 1, 0), Values: denseView(s.Indices.DType, 1, count), Indices: denseView(dtype.I64, 1, count)}
	sort, err := d.Sort(&order)
	if err != nil {
		return sdk.Kernel{}, err
	}

	pieceSums := denseView(s.Into.DType, outer, ceilDiv(count, launch.Tile), inner)
	slicesOf := func(v op.View) slicesArg { return slicesArg{strides: [3]int(v.Strides)} }
	args := scatterArgs{
		updates: slicesOf(s.Updates), into: slicesOf(s.Into), pieceSums: slicesOf(pieceSums),
		outer: outer, count: count, inner: inner, limit: s.Into.Shape[1],
		piece: launch.Tile, pieces: pieceSums.Shape[1],
	}
	var passes []pass
	addPass := func(template string, over op.View) {
		program := fileProgram("scatter.cu", template, launch.Threads, s.Indices.DType, s.Updates.DType, s.Into.DType)
		passes = append(passes, d.newPass(program, ceilDiv(over.Elements(), launch.Threads)))
	}
	if args.pieces > 1 {
		addPass("sum_pieces", pieceSums)
	}
	addPass("add_stretches", s.Updates)

	kernel := sdk.Kernel{Name: "sorted scatter", Launch: launch, Scratch: sort.Scratch}
	targets, sources := reserve(&kernel, denseBytes(order.Values)), reserve(&kernel, denseBytes(order.Indices))
	sums := reserve(&kernel, denseBytes(pieceSums))
	var sortOperands [3]sdk.Ptr
	kernel.Run = func(operands []sdk.Ptr, scratch sdk.Ptr) error {
		args.updates.data, args.into.data = operands[1], operands[2]
		args.targets, args.sources, args.pieceSums.data = scratch.Add(targets), scratch.Add(sources), scratch.Add(sums)
		sortOperands = [...]sdk.Ptr{operands[0], args.targets, args.sources}
		if err := sort.Run(sortOperands[:], scratch); err != nil {
			return err
		}
		return runAll(passes, Bytes(&args))
	}
	return kernel, nil
}
