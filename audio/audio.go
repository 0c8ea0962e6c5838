// Package audio computes spectrograms, mel features and new sample rates on a device.
//
// Sound is an f32 or f64 tensor with time on its last axis, and any axes before that are
// a batch. The definitions are torchaudio's. As with package core, a failure travels in
// the result. The functions can be traced, and [core.Compile] makes a chain of them faster.
package audio

import (
	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/core/op"
)

// largestTable bounds the elements of a window, a filter bank or a kernel, which the host computes.
const largestTable = 1 << 26

// scoped returns f(x), and frees all else that f computes.
func scoped(x *core.Tensor, f func(x *core.Tensor) *core.Tensor) *core.Tensor {
	scope := x.NewScope()
	defer scope.Close()
	if x = scope.Use(x); x.DType() == 0 {
		return x // which has failed
	}
	return scope.Keep(f(x))
}

func refuse(call string, kind op.ErrorKind, format string, args ...any) *core.Tensor {
	return core.Fail(op.Errorf(kind, format, args...).In(call))
}

// table returns a matrix of element(row, column), computed in f64 and rounded to t.
func table(owner core.Owner, t core.DType, rows, columns int, element func(row, column int) float64) *core.Tensor {
	if rows < 0 || columns < 0 || rows > largestTable/max(columns, 1) {
		return refuse("audio", core.ErrArgument, "a table of %d by %d is negative, or over the limit of 2^26 elements", rows, columns)
	}
	switch t {
	case core.F32:
		return tableOf[float32](owner, rows, columns, element)
	case core.F64:
		return tableOf[float64](owner, rows, columns, element)
	default:
		return refuse("audio", core.ErrDType, "the dtype is %v, but must be f32 or f64", t)
	}
}

func tableOf[T float32 | float64](owner core.Owner, rows, columns int, element func(row, column int) float64) *core.Tensor {
	values := make([]T, rows*columns)
	for i := range values {
		values[i] = T(element(i/columns, i%columns))
	}
	return core.FromSlice(owner, values, rows, columns)
}

func vector(owner core.Owner, t core.DType, length int, element func(i int) float64) *core.Tensor {
	row := table(owner, t, 1, length, func(_, i int) float64 { return element(i) })
	defer row.Free()
	return core.Squeeze(row, 0)
}

// padTime adds zeros at each end of x's last axis.
func padTime(x *core.Tensor, before, after int) *core.Tensor {
	leading := make([]int, max(x.Rank()-1, 0))
	return core.Pad(x, append(leading, before), append(leading, after), 0)
}

// withTail returns x reshaped, with other axes in place of its last few.
func withTail(x *core.Tensor, replaced int, tail ...int) *core.Tensor {
	return core.Reshape(x, append(x.Shape()[:max(x.Rank()-replaced, 0)], tail...)...)
}

func ceilDiv(n, d int) int { return (n + d - 1) / d }

// PreEmphasis returns x less coefficient times the sample before. The usual coefficient is 0.97.
func PreEmphasis(x *core.Tensor, coefficient float64) *core.Tensor {
	return scoped(x, func(x *core.Tensor) *core.Tensor {
		previous := core.Slice(padTime(x, 1, 0), -1, 0, x.Dim(-1))
		return core.Sub(x, core.MulScalar(previous, coefficient))
	})
}
