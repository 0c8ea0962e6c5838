// Package gonum converts between tensors and gonum's matrices and vectors. Each conversion copies.
package gonum

import (
	"context"

	"gonum.org/v1/gonum/mat"

	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/core/op"
)

// FromMatrix returns m as an f64 tensor of rank 2.
func FromMatrix(owner core.Owner, m mat.Matrix) *core.Tensor {
	if m == nil {
		return core.Fail(op.Errorf(core.ErrArgument, "the matrix is nil"))
	}
	rows, columns := m.Dims()
	if rows*columns == 0 {
		return core.Zeros(owner, core.F64, rows, columns)
	}
	dense, ok := m.(*mat.Dense)
	if !ok || dense.RawMatrix().Stride != columns {
		dense = mat.DenseCopyOf(m)
	}
	return core.FromSlice(owner, dense.RawMatrix().Data[:rows*columns], rows, columns)
}

// FromVector returns v as an f64 tensor of rank 1.
func FromVector(owner core.Owner, v mat.Vector) *core.Tensor {
	matrix := FromMatrix(owner, v)
	defer matrix.Free()
	return core.Reshape(matrix, -1)
}

// ToDense waits for a real tensor of rank 2, and returns it as a matrix.
func ToDense(ctx context.Context, x *core.Tensor) (*mat.Dense, error) {
	data, err := read(ctx, x, 2)
	if err != nil {
		return nil, err
	}
	return mat.NewDense(x.Dim(0), x.Dim(1), data), nil
}

// ToVecDense waits for a real tensor of rank 1, and returns it as a vector.
func ToVecDense(ctx context.Context, x *core.Tensor) (*mat.VecDense, error) {
	data, err := read(ctx, x, 1)
	if err != nil {
		return nil, err
	}
	return mat.NewVecDense(len(data), data), nil
}

func read(ctx context.Context, x *core.Tensor, rank int) ([]float64, error) {
	wide := x
	if x.DType() != core.F64 {
		wide = core.Cast(x, core.F64)
		defer wide.Free()
	}
	data, err := core.ToSlice[float64](ctx, wide)
	if err == nil && (x.Rank() != rank || len(data) == 0) {
		err = op.Errorf(core.ErrShape, "gonum needs %d axes and some elements, but the shape is %v", rank, x.Shape())
	}
	return data, err
}
