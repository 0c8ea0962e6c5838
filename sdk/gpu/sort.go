package gpu

import (
	"math"

	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/sdk"
)

// sortArgs is Sorting of kernels/sort.cuh.
type sortArgs struct {
	in, values, indices         lineArg
	unmerged, merged, firstKeys sdk.Ptr
	rows, length, k, piles      int
	span, runs, runBlocks       int
	descending                  bool
	rowAxes                     leadingAxes
}

type lineArg struct {
	data   sdk.Ptr
	stride int
}

func newSortArgs(s *op.Sort, span int) *sortArgs {
	lineOf := func(v op.View) lineArg { return lineArg{stride: strideOf(v, -1)} }
	length := s.In.Length(-1)
	return &sortArgs{
		in: lineOf(s.In), values: lineOf(s.Values), indices: lineOf(s.Indices),
		rows: s.In.Elements() / length, length: length, k: s.Values.Length(-1),
		span: span, runs: ceilDiv(length, span), descending: s.Descending,
		rowAxes: axesBefore(1, s.In, s.Values, s.Indices),
	}
}

// groupLanes and groupSize are those of kernels/group.cuh.
const groupLanes, groupSize = 8, 256

// Sort implements [sdk.Primitives].
func (d *Device) Sort(s *op.Sort) (sdk.Kernel, error) {
	length, piles := s.In.Length(-1), 2*ceilPow2(s.Values.Length(-1))
	problem := core.Problem{Kind: core.KernelSelect, DType: s.In.DType, Rows: s.In.Elements() / length, Length: length}
	launch, limits := d.target.Policy.Launch(problem), d.target.Policy.Limits()
	launch.Threads = max(launch.Threads, piles)
	// Selection gives a row a whole block, with a pile, two entries of a pool and a group's number for each thread.
	_, entryBytes := sortEntry(s.In.DType, length)
	sharedBytes := (launch.Threads + 8) * (3*entryBytes + dtype.I32.Size())
	fits := launch.Threads <= limits.MaxThreads && sharedBytes <= min(limits.SharedBytes, staticSharedBytes)
	if fits && length >= 4*launch.Threads && length <= maxPlaces {
		return d.inVectorsIfAligned(s.In, func(width int) sdk.Kernel { return d.selection(s, launch, piles, width) }), nil
	}
	problem.Kind = core.KernelSort
	return d.mergeSort(s, d.target.Policy.Launch(problem)), nil
}

// selection prepares kernels/select.cu.
func (d *Device) selection(s *op.Sort, launch core.Launch, piles, width int) sdk.Kernel {
	t, args := s.In.DType, newSortArgs(s, groupSize)
	kernel, grouped := sdk.Kernel{Name: "selection", Launch: launch}, launch.Splits > 1 && args.runs >= piles
	args.piles, args.span = piles, args.length
	var passes []pass
	if grouped {
		kernel.Scratch = args.rows * args.runs * max(t.Size(), dtype.U32.Size())
		passes = append(passes, d.groupsPass("select.cu", "find_first_keys", args.rows, args.runs, t, t.Wide(), width))
	} else {
		width = 1
	}
	program := groupsProgram("select.cu", "select_first", launch.Threads, t, t.Wide(), launch.Threads, grouped, width)
	passes = append(passes, d.newPass(program, args.rows))
	kernel.Run = func(operands []sdk.Ptr, scratch sdk.Ptr) error {
		args.in.data, args.values.data, args.indices.data, args.firstKeys = operands[0], operands[1], operands[2], scratch
		return runAll(passes, Bytes(args))
	}
	return kernel
}

// groupsProgram allows a thread 64 registers. A compiler that aims for fewer would load a group piece by piece.
func groupsProgram(file, template string, threads int, arguments ...any) Program {
	program := fileProgram(file, template, threads, arguments...)
	program.MinBlocks = max(1024/max(threads, 64), 1)
	return program
}

// groupsPass launches a kernel that calls summarize_groups of kernels/group.cuh.
func (d *Device) groupsPass(file, template string, rows, groups int, t dtype.DType, arguments ...any) pass {
	threads := d.target.Policy.Launch(core.Problem{Kind: core.KernelElementwise, DType: t, Rows: rows, Length: groups * groupSize}).Threads
	return d.newPass(groupsProgram(file, template, threads, append([]any{t}, arguments...)...), rows*ceilDiv(groups, threads/groupLanes))
}

// mergeSort sorts the runs that a block can hold, and then merges pairs of runs until one is left.
func (d *Device) mergeSort(s *op.Sort, launch core.Launch) sdk.Kernel {
	type round struct {
		pass
		args *sortArgs
	}
	place, entryBytes := sortEntry(s.In.DType, s.In.Length(-1))
	var rounds []round
	for span := launch.RowThreads * launch.Tile; len(rounds) == 0 || span/2 < s.In.Length(-1); span *= 2 {
		args := newSortArgs(s, span)
		args.runBlocks = ceilDiv(min(span, args.k), launch.Threads*launch.Tile)
		template, tasks := "merge_runs", args.rows*args.runs*args.runBlocks
		if len(rounds) == 0 {
			template, tasks = "sort_runs", ceilDiv(args.rows*args.runs, launch.Threads/launch.RowThreads)
		}
		pass := d.newPass(
			fileProgram("sort.cu", template, launch.Threads, s.In.DType, s.In.DType.Wide(), place, launch.Threads, launch.Tile), tasks)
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
	return kernel
}

// sortEntry returns the dtype of a place, and the size of an Entry of kernels/order.cuh, for rows of a dtype and length.
func sortEntry(t dtype.DType, length int) (place dtype.DType, bytes int) {
	place = dtype.U32
	if length > math.MaxUint32 {
		place = dtype.U64
	}
	return place, 2 * max(t.Size(), place.Size())
}
