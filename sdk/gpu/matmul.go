package gpu

import (
	"cmp"
	"math"

	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/sdk"
)

// productArgs is Product of kernels/matmul.cu.
type productArgs struct {
	a, b, c, out       matrixArg
	partials           sdk.Ptr
	batches, m, n, k   int
	splits, splitDepth int
	tilesM, tilesN     int
	alpha, beta        uint64
	batch              leadingAxes
}

type matrixArg struct {
	data        sdk.Ptr
	row, column int
}

func matrixOf(v op.View) matrixArg { return matrixArg{row: strideOf(v, -2), column: strideOf(v, -1)} }

// MatMul implements [sdk.Primitives].
func (d *Device) MatMul(m *op.MatMul) (sdk.Kernel, error) {
	rows, columns, depth := m.Out.Length(-2), m.Out.Length(-1), m.A.Length(-1)
	if rows == 1 || columns == 1 {
		return sdk.DotProducts(d, m)
	}
	outputs, sum := m.Out.Elements(), m.A.DType.Wide()
	launch := d.target.Policy.Launch(core.Problem{Kind: core.KernelMatMul, DType: m.A.DType, Rows: outputs, Length: depth})
	sideM, sideN := launch.Threads/launch.RowThreads, launch.RowThreads
	tileM, tileN := narrowTile(min(launch.Tile, sideN), sideM, rows), narrowTile(min(launch.Tile, sideM), sideN, columns)
	// Small tiles take deeper slabs, for as much work between barriers, unless half would be empty.
	slab := min(64/launch.Tile, launch.Threads, max(ceilPow2(depth), 32))

	args := productArgs{
		a: matrixOf(m.A), b: matrixOf(m.B.T()), c: matrixOf(m.C), out: matrixOf(m.Out),
		batches: outputs / (rows * columns), m: rows, n: columns, k: depth,
		splitDepth: ceilDiv(depth, launch.Splits*slab) * slab,
		tilesM:     ceilDiv(rows, sideM*tileM), tilesN: ceilDiv(columns, sideN*tileN),
		alpha: factorBits(sum, m.Alpha), beta: factorBits(sum, m.Beta),
		batch: axesBefore(2, m.A, m.B, m.C, m.Out),
	}
	args.splits = ceilDiv(depth, args.splitDepth)
	addend := cmp.Or(m.C.DType, m.Out.DType)

	program := fileProgram("matmul.cu", "multiply", launch.Threads, m.A.DType, sum, addend, m.Out.DType, launch.Threads, sideN, tileM, tileN, slab)
	program.MinBlocks = 2 // so that one block multiplies while another waits at a barrier
	program.AwaitsInputs = true
	multiply := d.newPass(program, args.splits*args.batches*args.tilesM*args.tilesN)
	kernel := sdk.Kernel{Name: "tiled product", Launch: launch}
	passes := []pass{multiply}
	if args.splits > 1 {
		addSplits := d.newPass(fileProgram("matmul.cu", "add_splits", launch.Threads, sum, addend, m.Out.DType), ceilDiv(outputs, launch.Threads))
		passes, kernel.Scratch = append(passes, addSplits), args.splits*outputs*sum.Size()
	}
	kernel.Run = func(operands []sdk.Ptr, scratch sdk.Ptr) error {
		args.a.data, args.b.data, args.c.data, args.out.data = operands[0], operands[1], operands[2], operands[3]
		args.partials = scratch
		return runAll(passes, Bytes(&args))
	}
	return kernel, nil
}

// narrowTile gives a thread one element along an output's side that is too short for more.
func narrowTile(tile, threads, length int) int {
	if length <= threads {
		return 1
	}
	return tile
}

func factorBits(t dtype.DType, factor float64) uint64 {
	switch t {
	case dtype.F64:
		return math.Float64bits(factor)
	case dtype.F32:
		return uint64(math.Float32bits(float32(factor)))
	default:
		return uint64(factor)
	}
}
