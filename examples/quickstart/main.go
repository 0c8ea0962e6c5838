// Quickstart runs a few operators on the best device present.
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"

	_ "github.com/tenon/tenon/backends"
	"github.com/tenon/tenon/core"
)

func main() {
	if err := run(context.Background(), os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, out io.Writer) error {
	dev, err := core.Open(ctx, "auto")
	if err != nil {
		return err
	}
	defer dev.Close()
	fmt.Fprintf(out, "device: %s (%s)\n", dev.Name(), dev.Info().Name)

	// Closing the scope frees these tensors, and all that are computed from them.
	scope := dev.NewScope()
	defer scope.Close()
	x := core.FromSlice(scope, []float32{1, 2, 3, 4, 5, 6}, 2, 3)
	w := core.Ones(scope, core.F32, 3)

	// Operators queue work and return at once. A read waits, and reports any failure on the way.
	y := core.Softmax(core.RMSNorm(x, w, 1e-6), -1)
	probabilities, err := core.ToSlice[float32](ctx, y)
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "softmax(rms_norm(x)): %.4f\n", probabilities)
	fmt.Fprintf(out, "x times its transpose:\n%v\n", core.MatMul(x, core.T(x)))
	fmt.Fprintf(out, "a mistake is an error: %v\n", core.MatMul(x, x).Err(ctx))
	return nil
}
