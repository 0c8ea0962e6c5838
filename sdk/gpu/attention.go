package gpu

import (
	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/sdk"
)

// SpecializeAttention offers the calls of attention and paged_attention to prepare, which may decline.
// If a run's addresses are not as aligned as [Attention.Vectors] promised, a shared kernel takes that run.
func (d *Device) SpecializeAttention(dtypes dtype.Set, prepare func(*Attention) (sdk.Kernel, error)) []sdk.Specialization {
	prepareCall := func(call *op.Call) (sdk.Kernel, error) {
		a, err := d.newAttention(call)
		if err != nil {
			return sdk.Kernel{}, err
		}
		kernel, err := prepare(a)
		if err != nil || !a.Vectors {
			return kernel, err
		}
		scalar := *a
		scalar.Vectors = false
		fallback, err := d.plainAttention(&scalar)
		return d.whenAligned(a.Q.DType, []int{0, 1, 2, len(call.Inputs)}, kernel, fallback), err
	}
	return []sdk.Specialization{
		{Operator: "attention", DTypes: dtypes, Prepare: prepareCall},
		{Operator: "paged_attention", DTypes: dtypes, Prepare: prepareCall},
	}
}

// An AttentionTiling is a kernel that makes a Task of kernels/attention.cuh, with the sizes that it gives it.
type AttentionTiling struct {
	Program            Program
	BlockRows, KeyStep int
	SharedBytes        int
}

// TiledAttention prepares a call to run as one launch of a kernel.
func (d *Device) TiledAttention(a *Attention, tiling AttentionTiling) (sdk.Kernel, error) {
	const weightBytes = 8
	args := a.Args
	tiles := ceilDiv(a.Rows(), tiling.BlockRows)
	tasks := int(args.batch*args.kvHeads) * tiles
	launch := d.target.Policy.Launch(core.Problem{
		Kind: core.KernelAttention, DType: a.Q.DType, Rows: ceilDiv(tasks, max(tiling.Program.MinBlocks, 1)), Length: int(args.Keys),
	})
	launch.Threads = tiling.Program.MaxThreads
	launch.Splits = max(1, min(launch.Splits, ceilDiv(int(args.Keys), tiling.KeyStep), arrivalCounters/tasks))
	if tasks*launch.Splits > d.target.Policy.Limits().MaxBlocks {
		return sdk.Kernel{}, op.ErrUnsupported
	}

	divisors := args.divisors[:0]
	for _, divisor := range []int{int(args.Group), tiles, launch.Splits, int(args.kvHeads)} {
		divisors = appendDivisor(divisors, divisor)
	}

	kernel := sdk.Kernel{Name: tiling.Program.Name, Launch: launch}
	var totals, weights int
	var err error
	if args.splits = int32(launch.Splits); launch.Splits > 1 {
		rows := launch.Splits * int(args.batch*args.kvHeads) * a.Rows()
		totals, weights = reserve(&kernel, rows*int(args.ValueDim)*dtype.F32.Size()), reserve(&kernel, rows*weightBytes)
		args.arrivals, err = d.arrivalCounters()
	}
	tiling.Program.AwaitsInputs = true
	function, grid := d.Lazy(tiling.Program), Grid{Blocks: tasks * launch.Splits, Threads: launch.Threads, SharedBytes: tiling.SharedBytes}
	kernel.Run = func(operands []sdk.Ptr, scratch sdk.Ptr) error {
		args.Bind(operands)
		args.splitTotals, args.splitWeights = scratch.Add(totals), scratch.Add(weights)
		return function.Launch(grid, Bytes(&args))
	}
	return kernel, err
}

// RunningBytes returns the size of a Running of kernels/attention.cuh.
func RunningBytes(channels int) int { return 16 + channels*dtype.F32.Size() }

// plainAttention prepares a kernel that needs no matrix unit.
func (d *Device) plainAttention(a *Attention) (sdk.Kernel, error) {
	const fewRows = 16
	launch := d.target.Policy.Launch(core.Problem{Kind: core.KernelAttention, DType: a.Q.DType, Rows: a.Rows(), Length: int(a.Args.Keys)})
	if a.Rows() > fewRows {
		if tiling, ok := d.manyRowsTiling(a, launch); ok {
			return d.TiledAttention(a, tiling)
		}
	}
	if tiling, ok := d.fewRowsTiling(a, launch); ok {
		return d.TiledAttention(a, tiling)
	}
	return sdk.Kernel{}, op.ErrUnsupported
}

// fewRowsTiling sizes kernels/attention.cu.
func (d *Device) fewRowsTiling(a *Attention, launch core.Launch) (_ AttentionTiling, fits bool) {
	const channels, mostRows = 8, 4 // of a thread
	limits := d.target.Policy.Limits()
	lanes, rows := max(ceilPow2(ceilDiv(a.HeadSize(), channels)), 4), min(ceilPow2(a.Rows()), mostRows)
	// A few sequences are better spread over the device, a row to a block, than read once.
	if int(a.Args.batch*a.Args.kvHeads)*a.Rows() <= limits.Processors {
		rows = 1
	}
	tiling := AttentionTiling{
		Program: fileProgram("attention.cu", "attend", launch.Threads,
			a.Q.DType, a.MaskType(), a.Paged, a.Vectors, launch.Threads, lanes, channels, rows, launch.Tile),
		BlockRows: rows, KeyStep: launch.Threads / lanes * launch.Tile,
		SharedBytes: launch.Threads / limits.WarpWidth * rows * RunningBytes(lanes*channels),
	}
	return tiling, tiling.SharedBytes < limits.SharedBytes && lanes <= limits.WarpWidth
}

// manyRowsTiling sizes kernels/attention_tiled.cu, with the largest tiles that registers and shared memory hold.
func (d *Device) manyRowsTiling(a *Attention, launch core.Launch) (_ AttentionTiling, fits bool) {
	const team, padding, mostTotals = 16, 4, 64
	dim, teams := ceilDiv(a.HeadSize(), 32)*32, launch.Threads/team
	for _, thread := range []struct{ rows, keys int }{{8, 4}, {4, 4}, {4, 2}, {2, 2}, {1, 1}} {
		tiling := AttentionTiling{BlockRows: teams * thread.rows, KeyStep: team * thread.keys}
		tiling.SharedBytes = dtype.F32.Size() * ((tiling.BlockRows+tiling.KeyStep)*(dim+padding) + tiling.BlockRows*(tiling.KeyStep+padding))
		if tiling.SharedBytes < d.target.Policy.Limits().SharedBytes && thread.rows*dim/team <= mostTotals && tiling.BlockRows < 2*a.Rows() {
			tiling.Program = fileProgram("attention_tiled.cu", "attend_tiled", launch.Threads,
				a.Q.DType, a.MaskType(), a.Paged, a.Vectors, launch.Threads, thread.rows, thread.keys, dim)
			return tiling, true
		}
	}
	return AttentionTiling{}, false
}
