// Plugins links no backend. It finds the executables that are installed, prints
// what each reports of itself, and runs the same operator on each.
//
//	go build -o /tmp/plugins/ ./cmd/tenon-backend-...
//	TENON_BACKEND_PATH=/tmp/plugins go run ./examples/plugins
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/tenon/tenon/core"
)

func main() {
	log.SetFlags(0)
	if err := run(context.Background(), os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, out io.Writer) error {
	backends, err := core.Backends(ctx)
	if err != nil {
		return err
	}
	if len(backends) == 0 {
		return errors.New("no backend was found: run `go install github.com/tenon/tenon/cmd/tenon-backend-cpu@latest`, " +
			"and put its folder on PATH or TENON_BACKEND_PATH")
	}
	for _, backend := range backends {
		fmt.Fprintf(out, "%s (%s)\n", backend.Name, backend.Path)
		if !backend.Available {
			fmt.Fprintf(out, "  unavailable: %s\n", backend.Reason)
		} else if err := try(ctx, out, backend.Name); err != nil {
			return err
		}
	}
	return nil
}

func try(ctx context.Context, out io.Writer, name string) error {
	dev, err := core.Open(ctx, name)
	if err != nil {
		return err
	}
	defer dev.Close()

	fmt.Fprintf(out, "  device:      %s (%s)\n", dev.Info().Name, dev.Info().Arch)
	if bf16, ok := dev.TypeMap().Lookup(core.BF16); ok {
		fmt.Fprintf(out, "  bf16:        %s, %d to a vector, summed as %v\n", bf16.Name, bf16.VectorWidth, bf16.Accumulator)
	}
	if cast, ok := dev.Caster().Conversion(core.F32, core.BF16); ok {
		fmt.Fprintf(out, "  f32 to bf16: %s\n", cast.Route)
	}
	launch := dev.BlockPolicy().Launch(core.Problem{Kind: core.KernelRows, DType: core.F32, Rows: 1024, Length: 4096})
	fmt.Fprintf(out, "  blocks:      %d lanes, and %d threads for rows of 4096\n", dev.BlockPolicy().Limits().WarpWidth, launch.Threads)

	x := core.FromSlice(dev, []float32{1, 2, 3}, 3)
	probabilities, err := core.ToSlice[float32](ctx, core.Softmax(x, -1))
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "  softmax:     %.3f\n", probabilities)
	return nil
}
