package gpu

import (
	"math"
	"slices"

	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/sdk"
)

// sortArgs is Sorting of kernels/sort.cuh.
type sortArgs struct {
	in, values, indices, origins lineArg
	unmerged, merged             sdk.Ptr
	rows, length, k              int
	span, runs, runBlocks        int
	descending                   bool
	rowAxes                      leadingAxes
}

type lineArg struct {
	data   sdk.Ptr
	stride int
}

func newSortArgs(s *op.Sort, origins op.View, span int) *sortArgs {
	lineOf := func(v op.View) lineArg { return lineArg{stride: strideOf(v, -1)} }
	length := s.In.Length(-1)
	return &sortArgs{
		in: lineOf(s.In), values: lineOf(s.Values), indices: lineOf(s.Indices), origins: lineOf(origins),
		rows: s.In.Elements() / length, length: length, k: s.Values.Length(-1),
		span: span, runs: ceilDiv(length, span), descending: s.Descending,
		rowAxes: axesBefore(1, s.In, s.Values, s.Indices, origins),
	}
}

// Sort implements [sdk.Primitives].
func (d *Device) Sort(s *op.Sort) (sdk.Kernel, error) {
	length, k := s.In.Length(-1), s.Values.Length(-1)
	problem := core.Problem{Kind: core.KernelSelect, DType: s.In.DType, Rows: s.In.Elements() / length, Length: length}
	// Selection gives a row at least a block, so it pays once a row has a few elements for each thread.
	if launch := d.target.Policy.Launch(problem); 2*k <= launch.Threads && length > 2*launch.Threads {
		return d.selection(s, launch)
	}
	problem.Kind = core.KernelSort
	return d.mergeSort(s, d.target.Policy.Launch(problem))
}

// selection keeps the first k of each run of a row, and does the same to what it kept until one run is left.
func (d *Device) selection(s *op.Sort, launch core.Launch) (sdk.Kernel, error) {
	type round struct {
		pass
		args            *sortArgs
		values, indices int // offsets in scratch, except in the last round
	}
	var (
		kernel  = sdk.Kernel{Name: "selection", Launch: launch}
		program = fileProgram("select.cu", "select_runs", launch.Threads, s.In.DType, s.In.DType.Wide(), launch.Threads, launch.Tile)
		span, k = launch.Threads * launch.Tile, s.Values.Length(-1)
		rounds  []round
	)
	program.MinBlocks = 3
	for step, origins, last := *s, (op.View{}), false; !last; step.In, origins = step.Values, step.Indices {
		var r round
		length := step.In.Length(-1)
		step.Values, step.Indices = s.Values, s.Indices
		if last = length <= span; !last {
			kept := append(slices.Clone(s.In.Shape[:s.In.Rank()-1]), length/span*k+min(length%span, k))
			step.Values, step.Indices = denseView(s.In.DType, kept...), denseView(dtype.I64, kept...)
			r.values, r.indices = reserve(&kernel, denseBytes(step.Values)), reserve(&kernel, denseBytes(step.Indices))
		}
		r.args = newSortArgs(&step, origins, span)
		r.args.k = k
		var err error
		if r.pass, err = d.newPass(program, r.args.rows*r.args.runs); err != nil {
			return sdk.Kernel{}, err
		}
		rounds = append(rounds, r)
	}
	kernel.Run = func(operands []sdk.Ptr, scratch sdk.Ptr) error {
		in, origins := operands[0], sdk.Ptr(0)
		for i, r := range rounds {
			values, indices := scratch.Add(r.values), scratch.Add(r.indices)
			if i == len(rounds)-1 {
				values, indices = operands[1], operands[2]
			}
			r.args.in.data, r.args.origins.data, r.args.values.data, r.args.indices.data = in, origins, values, indices
			if err := r.run(Bytes(r.args)); err != nil {
				return err
			}
			in, origins = values, indices
		}
		return nil
	}
	return kernel, nil
}

// mergeSort sorts the runs that a block can hold, and then merges pairs of runs until one is left.
func (d *Device) mergeSort(s *op.Sort, launch core.Launch) (sdk.Kernel, error) {
	type round struct {
		pass
		args *sortArgs
	}
	place, entryBytes := sortEntry(s.In.DType, s.In.Length(-1))
	var rounds []round
	for span := launch.RowThreads * launch.Tile; len(rounds) == 0 || span/2 < s.In.Length(-1); span *= 2 {
		args := newSortArgs(s, op.View{}, span)
		args.runBlocks = ceilDiv(min(span, args.k), launch.Threads*launch.Tile)
		template, tasks := "merge_runs", args.rows*args.runs*args.runBlocks
		if len(rounds) == 0 {
			template, tasks = "sort_runs", ceilDiv(args.rows*args.runs, launch.Threads/launch.RowThreads)
		}
		pass, err := d.newPass(
			fileProgram("sort.cu", template, launch.Threads, s.In.DType, s.In.DType.Wide(), place, launch.Threads, launch.Tile), tasks)
		if err != nil {
			return sdk.Kernel{}, err
		}
		rounds = append(rounds, round{pass, args})
	}

	kernel := sdk.Kernel{Name: "merge sort", Launch: launch}
	var buffers [2]int // the rounds before the last write to these in turn
	for i := range min(len(rounds)-1, len(buffers)) {
		buffers[i] = reserve(&kernel, s.In.Elements()*entryBytes)
	}
	kernel.Run = func(operands []sdk.Ptr, scratch sdk.Ptr) error {
		for i, r := range rounds {
			r.args.in.data, r.args.values.data, r.args.indices.data = operands[0], operands[1], operands[2]
			r.args.unmerged = scratch.Add(buffers[(i+1)%2])
			if i < len(rounds)-1 {
				r.args.merged = scratch.Add(buffers[i%2])
			}
			if err := r.run(Bytes(r.args)); err != nil {
				return err
			}
		}
		return nil
	}
	return kernel, nil
}

// sortEntry returns the dtype of a place, and the size of an Entry of kernels/order.cuh, for rows of a dtype and length.
func sortEntry(t dtype.DType, length int) (place dtype.DType, bytes int) {
	place = dtype.U32
	if length > math.MaxUint32 {
		place = dtype.U64
	}
	return place, 2 * max(t.Size(), place.Size())
}
