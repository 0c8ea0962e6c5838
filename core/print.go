package core

import (
	"context"
	"fmt"
	"slices"

	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/internal/arraytext"
)

// String waits for the tensor, and writes it as NumPy's print does. Of a large one it
// reads and shows only the edges. A tensor that has no value is written as its error.
func (t *Tensor) String() string {
	text, err := t.Text(context.Background())
	if err != nil {
		return fmt.Sprintf("<%v>", err)
	}
	return text
}

// Text is [Tensor.String] with a wait that ctx can end.
func (t *Tensor) Text(ctx context.Context) (string, error) {
	if err := t.checkRead(ctx); err != nil {
		return "", err
	}
	shown := edgesOperator.call(t)
	defer shown.Free()
	data, err := ToBytes(ctx, shown)
	if err != nil {
		return "", err
	}
	return arraytext.Format(t.DType(), t.view.Shape, data), nil
}

// edgesOperator gives the elements that are shown, in row-major order.
var edgesOperator = viewing("print", none{}, func(b *op.Builder, x op.View, _ none) op.View {
	shown := arraytext.Shown(x.Shape)
	if slices.Equal(shown, x.Shape) {
		return x
	}
	for axis, length := range slices.Backward(x.Shape) {
		if edge := shown[axis] / 2; shown[axis] < length {
			x = x.Slice(axis, 0, edge, 1).InsertAxis(axis, 2, (length-edge)*x.Strides[axis])
		}
	}
	return materialize(b, x, shown)
}, nil)
