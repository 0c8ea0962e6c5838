package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/internal/benchmark"
	"github.com/tenon/tenon/internal/casefile"
)

type benchOptions struct {
	selection
	json    bool
	compile bool
	print   bool
	dtype   string
	sizes   []string
	copyMiB int
	batch   time.Duration
}

func newBenchCommand() *cobra.Command {
	var options benchOptions
	command := &cobra.Command{
		Use:   "bench",
		Short: "Time every operator, or the workloads of case files",
		Long: `Time every operator, or the workloads of case files.

A time is wall-clock, through the public API and with the outputs' allocation:
the median of five batches of calls, over random inputs that no cache holds.
The floor is the time that a large copy takes to move as many bytes.`,
		Example: `  tenon bench --backend nvidia --cases bench/workloads/memory.jsonl
  tenon bench --backend cpu --run 'softmax|norm' --dtype bf16 --size 1000x50000`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return options.run(command) },
	}
	options.addFlags(command)
	flags := command.Flags()
	flags.BoolVar(&options.json, "json", false, "print a JSON object for each workload")
	flags.BoolVar(&options.compile, "compile", false, "call each operator through core.Compile")
	flags.BoolVar(&options.print, "print", false, "print the workloads as a case file, and time nothing")
	flags.StringVar(&options.dtype, "dtype", "f32", "the `dtype` of the built-in workloads")
	flags.StringSliceVar(&options.sizes, "size", []string{"8x128", "4096x4096"}, "sizes of the built-in workloads, as `ROWSxLENGTH`")
	flags.IntVar(&options.copyMiB, "copy-mib", 512, "the size of the copy that sets the floor, in `MiB`")
	flags.DurationVar(&options.batch, "batch", benchmark.BatchTime, "how long each batch of calls lasts; less is quicker and rougher")
	command.MarkFlagsMutuallyExclusive("cases", "dtype")
	command.MarkFlagsMutuallyExclusive("cases", "size")
	return command
}

func (o *benchOptions) run(command *cobra.Command) error {
	if o.copyMiB < 1 || o.copyMiB > op.MaxElements>>20 {
		return fmt.Errorf("--copy-mib: %d is not a size", o.copyMiB)
	}
	if o.batch <= 0 || o.batch > time.Minute {
		return fmt.Errorf("--batch: want up to a minute, got %v", o.batch)
	}
	workloads, err := o.workloads()
	if err != nil {
		return err
	}
	ctx, out := command.Context(), command.OutOrStdout()
	if o.print {
		return casefile.Write(out, workloads)
	}
	device, err := core.Open(ctx, o.backend)
	if err != nil {
		return err
	}
	defer device.Close()
	timer, err := benchmark.NewTimer(ctx, device, o.copyMiB<<20, o.batch)
	if err != nil {
		return fmt.Errorf("timing a copy of %d MiB (see --copy-mib): %w", o.copyMiB, err)
	}
	timer.Compiled = o.compile

	show := func(result benchmark.Result) error { return json.NewEncoder(out).Encode(result) }
	if !o.json {
		table := newBenchTable(out, workloads, timer.CopyRate)
		defer table.end()
		show = table.add
	}
	var outcome error
	for _, workload := range workloads {
		result, err := timer.Time(ctx, workload)
		if err != nil && ctx.Err() == nil && !errors.Is(err, core.ErrBackendLost) {
			command.PrintErrf("FAIL %s: %v\n", workload.Name, err)
			outcome = errReported
			continue
		}
		if err == nil {
			err = show(result)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", workload.Name, err)
		}
	}
	return outcome
}

func (o *benchOptions) workloads() ([]*casefile.Case, error) {
	filter, err := o.filter()
	if err != nil {
		return nil, err
	}
	workloads, err := casefile.ReadFiles(o.files...)
	if len(o.files) == 0 {
		workloads, err = o.catalogue()
	}
	if err != nil {
		return nil, err
	}
	workloads = slices.DeleteFunc(workloads, func(c *casefile.Case) bool { return !filter.MatchString(c.Name) })
	if len(workloads) == 0 {
		return nil, errors.New("no workload is selected")
	}
	return workloads, nil
}

func (o *benchOptions) catalogue() ([]*casefile.Case, error) {
	t, err := dtype.Parse(o.dtype)
	if err != nil {
		return nil, fmt.Errorf("--dtype: %w", err)
	}
	var workloads []*casefile.Case
	for _, size := range o.sizes {
		var rows, length int
		_, err := fmt.Sscanf(size+"\n", "%dx%d\n", &rows, &length)
		if err != nil || min(rows, length) < 1 || op.CheckShape([]int{rows, length}) != nil {
			return nil, fmt.Errorf("--size: want ROWSxLENGTH, such as 4096x512, got %q", size)
		}
		workloads = append(workloads, benchmark.Catalogue(t, rows, length)...)
	}
	return workloads, nil
}

// A benchTable prints each row as soon as it is measured, so its widths are fixed beforehand.
type benchTable struct {
	out       io.Writer
	nameWidth int
	// logShares holds the logarithm of each row's share of the floor.
	logShares []float64
}

const meanLabel = "geometric mean"

func newBenchTable(out io.Writer, workloads []*casefile.Case, copyRate float64) *benchTable {
	table := &benchTable{out: out, nameWidth: len(meanLabel)}
	for _, workload := range workloads {
		table.nameWidth = max(table.nameWidth, utf8.RuneCountInString(workload.Name))
	}
	fmt.Fprintf(out, "A large copy moves %.1f GB/s.\n\n", copyRate/1e3)
	fmt.Fprintf(out, "%-*s %12s %12s %9s\n", table.nameWidth, "WORKLOAD", "µs", "FLOOR µs", "OF FLOOR")
	return table
}

func (t *benchTable) add(r benchmark.Result) error {
	share := r.FloorMicros / r.Micros
	if share > 0 {
		t.logShares = append(t.logShares, math.Log(share))
	}
	_, err := fmt.Fprintf(t.out, "%-*s %12.2f %12.2f %8.0f%%\n", t.nameWidth, r.Name, r.Micros, r.FloorMicros, 100*share)
	return err
}

func (t *benchTable) end() {
	if len(t.logShares) < 2 {
		return
	}
	var sum float64
	for _, logShare := range t.logShares {
		sum += logShare
	}
	fmt.Fprintf(t.out, "%-*s %34.0f%%\n", t.nameWidth, meanLabel, 100*math.Exp(sum/float64(len(t.logShares))))
}
