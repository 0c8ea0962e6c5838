package micro

import (
	"github.com/tenon/tenon/backends/cpu/internal/isa"
	"github.com/tenon/tenon/backends/cpu/internal/workers"
	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
)

// A Machine is what a kernel that is built of these loops needs of its device.
type Machine struct {
	Level  isa.Level
	Pool   *workers.Pool
	Policy core.BlockPolicy
}

// Spread returns a function that calls work once for each of some pieces, with its worker's own bytes of scratch.
func (m Machine) Spread(threads, pieces, bytes int, work func(piece int, scratch Ptr)) (run func(scratch Ptr)) {
	// Small pieces go several to a task, since claiming one moves a cache line between cores.
	perTask := max(pieces/(32*threads), 1)
	var scratch Ptr
	task := func(worker, task int) {
		for piece := task * perTask; piece < min((task+1)*perTask, pieces); piece++ {
			work(piece, scratch.Add(worker*bytes))
		}
	}
	return func(memory Ptr) {
		scratch = memory
		m.Pool.Run(threads, Count(pieces, perTask), task)
	}
}

// A Stack is a view as a series of matrices, which are its last two axes.
type Stack struct {
	Matrix
	shape, strides []int // of the other axes
}

// StackOf returns the stack of a view, which is the zero Stack if the view is absent. Set At before use.
func StackOf(v op.View) Stack {
	if !v.Present() {
		return Stack{}
	}
	size, outer := v.DType.Size(), v.Rank()-2
	s := Stack{Matrix: Matrix{Row: v.Stride(-2) * size, Col: v.Stride(-1) * size}, shape: v.Shape[:outer]}
	for _, stride := range v.Strides[:outer] {
		s.strides = append(s.strides, stride*size)
	}
	// The stride of a lone row or column is free, and kernels look for contiguous ones.
	if v.Length(-1) == 1 {
		s.Col = size
	}
	if v.Length(-2) == 1 {
		s.Row = size
	}
	return s
}

// Nth returns a matrix, counting in row-major order.
func (s *Stack) Nth(n int) Matrix {
	m := s.Matrix
	if len(s.shape) == 0 {
		return m
	}
	for axis := len(s.shape) - 1; axis > 0; axis-- {
		m.At = m.At.Add(n % s.shape[axis] * s.strides[axis])
		n /= s.shape[axis]
	}
	m.At = m.At.Add(n * s.strides[0])
	return m
}

// Index returns the i32 or i64 at p.
func Index(p Ptr, t dtype.DType) int {
	if t == dtype.I32 {
		return int(*Element[int32](p))
	}
	return int(*Element[int64](p))
}

// LinesOf returns a view as a stack of matrices of one row each.
func LinesOf(v op.View) Stack { return StackOf(v.InsertAxis(v.Rank()-1, 1, 0)) }
