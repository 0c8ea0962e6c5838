// Package fourier transforms rows on the CPU. A worker takes one row at a time through
// all its steps in two buffers that stay in cache, where the composition passes over memory at each.
package fourier

import (
	"github.com/tenon/tenon/backends/cpu/internal/micro"
	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/sdk"
)

// Prepare takes a call of fft, ifft, rfft or irfft.
func Prepare(machine micro.Machine, call *op.Call) (sdk.Kernel, error) {
	x, y := call.Inputs[0], call.Outputs[0]
	p, rows := problem{machine.Level, operator(call.Operator), x.DType, x.Length(-1), y.Length(-1)}, y.Elements()/y.Length(-1)
	if !p.beatsComposition(rows) {
		return sdk.Kernel{}, core.ErrUnsupported
	}
	// Loops go past both ends of a buffer. The gap also keeps the same place of each out of one set of the cache.
	const gap = 1024 + micro.CacheLine
	var arena micro.Arena
	t, points := x.DType.Complex(), recipes.get(p).points
	row, spare := arena.Reserve(points*t.Size()+2*gap)+gap, arena.Reserve(points*t.Size()+2*gap)+gap

	launch := machine.Policy.Launch(core.Problem{Kind: core.KernelFourier, DType: t, Rows: rows, Length: points})
	launch.Threads = min(launch.Threads, rows)
	var current *recipe
	in, out := micro.LinesOf(x), micro.LinesOf(y)
	run := machine.Spread(launch.Threads, rows, arena.Bytes, func(i int, scratch micro.Ptr) {
		current.row(out.Nth(i).At, in.Nth(i), scratch+row, scratch+spare)
	})
	return sdk.Kernel{Name: "fourier", Launch: launch, Scratch: launch.Threads * arena.Bytes, Run: func(operands []sdk.Ptr, scratch sdk.Ptr) error {
		current, in.At, out.At = recipes.get(p), operands[0], operands[1]
		run(scratch)
		current = nil
		return nil
	}}, nil
}

func (p problem) beatsComposition(rows int) bool {
	// A short row is quicker as one product with a matrix. A long one leaves the cache, and wants all the threads.
	const short, long = 40, 1 << 20
	// A convolution has several times the work and the tables.
	const convolving = 4
	// That product is cheaper for a real row, once there are enough to pay for the matrix, which costs this many.
	const shortReal, matrixRows = 90, 170

	n, cost := p.length(), 1
	if n <= short || n > long {
		return false
	}
	points := n
	if p.paired() {
		points /= 2
	}
	if d := newDesigner(p.level, p.dtype.Complex()); d.convolves(points) {
		cost = convolving
	}
	return points*cost <= long && (p.operator != rfft || n+n*matrixRows/rows > shortReal*cost)
}
