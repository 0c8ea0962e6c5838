package gpu

import (
	"math"
	"math/cmplx"

	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/sdk"
)

// fourierArgs is Fourier of kernels/fft.cu.
type fourierArgs struct {
	in, out                            sdk.Ptr
	rows, rowsAtOnce                   int
	rowStride, pointStride, partStride int
	terms                              divisor
	points, bufferPoints               int32
	conjugation, scale                 float32
	stageCount, scramble               int32
	units                              [9][8]complex64
	stages                             [16]fourierStage
}

type fourierStage struct {
	radix             int
	butterflies, done divisor
}

// scrambledPoints is the run within which the kernel may move a point.
const scrambledPoints = 16

// divisor is Divisor of kernels/divisor.cuh.
type divisor [2]uint64

func newDivisor(d int) divisor { return divisor(appendDivisor(nil, d)) }

// fourier specializes fft and ifft of c64, and rfft of f32, for rows that fit in a block.
func (d *Device) fourier(call *op.Call) (sdk.Kernel, error) {
	length, isReal := call.Inputs[0].Length(-1), call.Operator == "rfft"
	x, flat := call.Inputs[0].Reshape([]int{call.Inputs[0].Elements() / length, length})
	args := fourierArgs{conjugation: 1, scale: 1}
	points, terms, roots := length, length, length
	switch {
	case !flat || isReal && length%2 == 1:
		return sdk.Kernel{}, core.ErrUnsupported
	case isReal:
		points, terms, roots = length/2, length/2+1, length+1
		args.rowStride, args.pointStride, args.partStride = x.Strides[0], 2*x.Strides[1], x.Strides[1]
	default:
		args.rowStride, args.pointStride, args.partStride = 2*x.Strides[0], 2*x.Strides[1], 1
	}
	if call.Operator == "ifft" {
		args.conjugation, args.scale = -1, 1/float32(length)
	}

	launch := d.target.Policy.Launch(core.Problem{Kind: core.KernelFourier, DType: dtype.C64, Rows: x.Shape[0], Length: points})
	buffer := ceilDiv(launch.RowTile*points, scrambledPoints) * scrambledPoints
	shared := (roots + 2*buffer) * dtype.C64.Size()
	if shared > d.target.Policy.Limits().SharedBytes || !args.factor(points) {
		return sdk.Kernel{}, core.ErrUnsupported
	}
	args.rows, args.rowsAtOnce, args.terms = x.Shape[0], launch.RowTile, newDivisor(terms)
	args.points, args.bufferPoints = int32(points), int32(buffer)
	if points == ceilPow2(points) {
		args.scramble = scrambledPoints - 1
	}
	program := fileProgram("fft.cu", "fourier", launch.Threads, isReal)
	program.AwaitsInputs, program.MinBlocks = true, max(residentThreads/launch.Threads, 1)
	pass := d.newPass(program, min(ceilDiv(args.rows, launch.RowTile), launch.Splits))
	pass.grid.SharedBytes = shared
	return sdk.Kernel{Name: "fourier", Launch: launch, Run: func(operands []sdk.Ptr, _ sdk.Ptr) error {
		args.in, args.out = operands[0], operands[1]
		return pass.run(Bytes(&args))
	}}, nil
}

// factor sets the stages, and reports whether the kernel has all the factors of a row's points.
// Odd ones come first, where a stage's stores are a radix apart, since those meet in no bank of shared memory.
func (a *fourierArgs) factor(points int) bool {
	done := 1
	for _, radix := range []int{3, 5, 7, 8, 4, 2} {
		for ; points/done%radix == 0 && int(a.stageCount) < len(a.stages); done *= radix {
			a.stages[a.stageCount] = fourierStage{radix, newDivisor(points / radix), newDivisor(done)}
			a.stageCount++
		}
		for i := range radix {
			a.units[radix][i] = complex64(cmplx.Rect(1, -2*math.Pi*float64(i)/float64(radix)))
		}
	}
	return done == points && points > 1
}
