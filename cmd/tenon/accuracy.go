package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/internal/accuracy"
)

func newAccuracyCommand() *cobra.Command {
	var (
		backend string
		points  int
	)
	command := &cobra.Command{
		Use:   "accuracy",
		Short: "Measure the error of each f32 function, in ulps against f64",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if points < 1 {
				return fmt.Errorf("--points: want at least 1, got %d", points)
			}
			ctx, out := command.Context(), command.OutOrStdout()
			device, err := core.Open(ctx, backend)
			if err != nil {
				return err
			}
			defer device.Close()
			yardstick, err := core.Open(ctx, "reference")
			if err != nil {
				return err
			}
			defer yardstick.Close()
			fmt.Fprintf(out, "%-12s %10s  %s\n", "FUNCTION", "MOST ULPS", "AT")
			for _, function := range accuracy.Functions() {
				result, err := function.Measure(ctx, device, yardstick, points)
				if err != nil {
					return err
				}
				fmt.Fprintf(out, "%-12s %10.2f  %v\n", result.Name, result.ULPs, result.At)
			}
			return nil
		},
	}
	addBackendFlag(command, &backend)
	command.Flags().IntVar(&points, "points", 1<<19, "the random arguments to try in each function")
	return command
}
