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
	points, terms                      divisor
	length, bufferPoints               int32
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

// A fourierMethod is a Method of kernels/fft.cu.
type fourierMethod string

const (
	direct  fourierMethod = "DIRECT"
	paired  fourierMethod = "PAIRED"
	chirped fourierMethod = "CHIRPED"
)

// chooseMethod returns how to find a row's first terms, the points that go through the stages, and those in the kernel's tables.
func chooseMethod(length, terms int) (_ fourierMethod, points, tables int) {
	switch {
	case length%2 == 0 && terms < length && stagesOf(length/2) != nil:
		return paired, length / 2, length/2 + terms
	case stagesOf(length) != nil:
		return direct, length, length
	}
	// That is at most 8 times a power of two.
	unit := ceilDiv(ceilPow2(length+terms), 8)
	points = ceilDiv(length+terms, unit) * unit
	return chirped, points, 2*points + length
}

// fourier specializes the transforms of c64 and f32, for rows that fit in a block.
func (d *Device) fourier(call *op.Call) (sdk.Kernel, error) {
	length, terms := call.Inputs[0].Length(-1), call.Outputs[0].Length(-1)
	rows := call.Inputs[0].Elements() / length
	x, flat := call.Inputs[0].Reshape([]int{rows, length})
	method, points, tables := chooseMethod(length, terms)
	launch := d.target.Policy.Launch(core.Problem{Kind: core.KernelFourier, DType: dtype.C64, Rows: rows, Length: points})
	buffer := ceilDiv(launch.RowTile*points, scrambledPoints) * scrambledPoints
	shared := (tables + 2*buffer) * dtype.C64.Size()
	if !flat || length == 1 || shared > d.target.Policy.Limits().SharedBytes {
		return sdk.Kernel{}, core.ErrUnsupported
	}

	parts := x.DType.Size() / dtype.F32.Size()
	args := fourierArgs{
		rows: rows, rowsAtOnce: launch.RowTile, rowStride: parts * x.Strides[0], pointStride: parts * x.Strides[1],
		points: newDivisor(points), terms: newDivisor(terms), length: int32(length), bufferPoints: int32(buffer), conjugation: 1, scale: 1,
	}
	args.setStages(stagesOf(points))
	if method == paired {
		args.pointStride, args.partStride = 2*x.Strides[1], x.Strides[1]
	}
	if call.Operator == "ifft" {
		args.conjugation, args.scale = -1, 1/float32(length)
	}
	if points == ceilPow2(points) {
		args.scramble = scrambledPoints - 1
	}
	program := fileProgram("fft.cu", "fourier", launch.Threads, x.DType == dtype.F32, method)
	program.AwaitsInputs, program.MinBlocks = true, max(residentThreads/launch.Threads, 1)
	pass := d.newPass(program, min(ceilDiv(args.rows, launch.RowTile), launch.Splits))
	pass.grid.SharedBytes = shared
	return sdk.Kernel{Name: "fourier", Launch: launch, Run: func(operands []sdk.Ptr, _ sdk.Ptr) error {
		args.in, args.out = operands[0], operands[1]
		return pass.run(Bytes(&args))
	}}, nil
}

// stagesOf returns nil unless the kernel has all the factors of a row's points.
// Odd ones come first, where a stage's stores are a radix apart, since those meet in no bank of shared memory.
func stagesOf(points int) (stages []fourierStage) {
	done := 1
	for _, radix := range []int{3, 5, 7, 8, 4, 2} {
		for ; points/done%radix == 0; done *= radix {
			stages = append(stages, fourierStage{radix, newDivisor(points / radix), newDivisor(done)})
		}
	}
	if done < points {
		return nil
	}
	return stages
}

func (a *fourierArgs) setStages(stages []fourierStage) {
	a.stageCount = int32(copy(a.stages[:], stages))
	for _, s := range stages {
		for i := range s.radix {
			a.units[s.radix][i] = complex64(cmplx.Rect(1, -2*math.Pi*float64(i)/float64(s.radix)))
		}
	}
}
