package backendtest

import (
	"context"
	"fmt"

	"github.com/tenon/tenon/core"
)

// The large matrix has more elements than 31 bits count. All are 1, but for a mark that lies past that.
const (
	largeRows, largeLength = 1<<15 + 3, 1<<16 + 1
	largeElements          = largeRows * largeLength

	mark, markColumn = 8, 5
	markPlace        = (largeRows-1)*largeLength + markColumn
)

// A largeCheck reads the large matrix with one kind of kernel, and looks at the last element of the result.
type largeCheck struct {
	kind string
	read func(x *core.Tensor) *core.Tensor
	want int64
}

var largeChecks = group{
	largeCheck{"sum-all", func(x *core.Tensor) *core.Tensor { return core.Sum(x) }, largeElements - 1 + mark},
	largeCheck{"sum-rows", func(x *core.Tensor) *core.Tensor { return core.Sum(x, 1) }, largeLength - 1 + mark},
	largeCheck{"sum-columns", func(x *core.Tensor) *core.Tensor { return upToMark(core.Sum(x, 0)) }, largeRows - 1 + mark},
	largeCheck{"argmax", func(x *core.Tensor) *core.Tensor { return core.ArgMax(flat(x), 0) }, markPlace},
	largeCheck{"argmax-reversed", func(x *core.Tensor) *core.Tensor { return core.ArgMax(core.Flip(flat(x)), 0) }, largeElements - 1 - markPlace},
	largeCheck{"gather", func(x *core.Tensor) *core.Tensor {
		return core.Gather(flat(x), core.Full(x, core.I64, int64(markPlace)), 0)
	}, mark},
	largeCheck{"transpose", func(x *core.Tensor) *core.Tensor { return core.Copy(core.T(upToMark(x))) }, mark},
	largeCheck{"cumsum", func(x *core.Tensor) *core.Tensor { return core.CumSum(upToMark(x), 0) }, largeRows - 1 + mark},
	largeCheck{"sort", func(x *core.Tensor) *core.Tensor {
		values, _ := core.Sort(upToMark(x), 1)
		return values
	}, mark},
	largeCheck{"matmul", func(x *core.Tensor) *core.Tensor { return core.MatMul(x, core.Ones(x, core.I8, largeLength)) }, largeLength - 1 + mark},
}

func flat(x *core.Tensor) *core.Tensor { return core.Reshape(x, -1) }

func upToMark(x *core.Tensor) *core.Tensor { return core.Slice(x, -1, 0, markColumn+1) }

func (c largeCheck) name() string { return "large/" + c.kind }

func (c largeCheck) run(ctx context.Context, w *worker) error {
	scope := w.device.NewScope()
	defer scope.Close()
	x := core.Zeros(scope, core.I8, largeRows, largeLength)
	core.FillInto(core.Select(flat(x), 0, markPlace), mark-1)
	core.AddInto(x, x, core.Ones(scope, core.I8, largeLength))
	result, err := core.ToSlice[int64](ctx, core.Cast(c.read(x), core.I64))
	if err != nil {
		return err
	}
	if got := result[len(result)-1]; got != c.want {
		return fmt.Errorf("got %d, want %d", got, c.want)
	}
	return nil
}
