package core

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/internal/arraytext"
)

// String waits for the tensor, and writes it as NumPy's print does. Of a large one it
// reads and shows only the edges. A tensor that has no value is written as its error.
func (t *Tensor) String() string { return t.textOrError("") }

// Format lets package fmt print the tensor. A verb for numbers, such as %.2f or %x, applies to each element.
func (t *Tensor) Format(f fmt.State, verb rune) {
	format := fmt.FormatString(f, verb)
	if strings.ContainsRune("vsq", verb) {
		fmt.Fprintf(f, format, t.String())
	} else {
		fmt.Fprint(f, t.textOrError(format))
	}
}

// Text is [Tensor.String] with a wait that ctx can end.
func (t *Tensor) Text(ctx context.Context) (string, error) { return t.text(ctx, "") }

func (t *Tensor) textOrError(verb string) string {
	text, err := t.text(context.Background(), verb)
	if err != nil {
		return fmt.Sprintf("<%v>", err)
	}
	return text
}

func (t *Tensor) text(ctx context.Context, verb string) (string, error) {
	if err := t.checkRead(ctx); err != nil {
		return "", err
	}
	shown := edgesOperator.call(t)
	defer shown.Free()
	data, err := ToBytes(ctx, shown)
	if err != nil {
		return "", err
	}
	return arraytext.Format(t.DType(), t.view.Shape, data, verb), nil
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
