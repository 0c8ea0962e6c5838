package main

import (
	"fmt"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/tenon/tenon/sdk/backendtest"
)

func newConformCommand() *cobra.Command {
	var (
		chosen selection
		suite  backendtest.Suite
		shard  string
	)
	command := &cobra.Command{
		Use:   "conform",
		Short: "Check a backend against the conformance suite, or against case files",
		Long: `Check a backend against the conformance suite, or against case files.

Each failure of the suite is followed by the smallest failing case found, as a
line that --cases can run again. The last line counts the results.`,
		Example: `  tenon conform --backend nvidia
  tenon conform --backend ./tenon-backend-acme --run '^softmax/bf16'
  tenon conform --backend cpu --cases failing.jsonl`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) (err error) {
			suite.Backend, suite.CaseFiles = chosen.backend, chosen.files
			if suite.Filter, err = chosen.filter(); err != nil {
				return err
			}
			if suite.Shard, err = parseShard(shard); err != nil {
				return err
			}
			return conform(command, suite)
		},
	}
	chosen.addFlags(command)
	flags := command.Flags()
	flags.IntVarP(&suite.Jobs, "jobs", "j", 0, "plugin processes to run at once (default one for each CPU, up to 16)")
	flags.Uint64Var(&suite.Seed, "seed", 0, "vary the suite's values, layouts and lengths")
	flags.BoolVar(&suite.Large, "large", false, "also check a tensor of more than 2^31 elements, which takes 2 GiB")
	flags.StringVar(&shard, "shard", "1/1", "run part `I/N` of the cases")
	return command
}

func parseShard(text string) (backendtest.Shard, error) {
	var part, count int
	if _, err := fmt.Sscanf(text+"\n", "%d/%d\n", &part, &count); err != nil || part < 1 || part > count {
		return backendtest.Shard{}, fmt.Errorf("--shard: want I/N with I from 1 to N, got %q", text)
	}
	return backendtest.Shard{Index: part - 1, Count: count}, nil
}

func conform(command *cobra.Command, suite backendtest.Suite) error {
	if term.IsTerminal(int(os.Stderr.Fd())) {
		suite.Progress = progressBar(suite.Backend)
	}
	report, err := suite.Run(command.Context())
	if report == nil {
		return err
	}
	out := command.OutOrStdout()
	for _, failure := range report.Failures {
		fmt.Fprintln(out, failure)
	}
	fmt.Fprintln(out, report)
	if err == nil && len(report.Failures) > 0 {
		return errReported
	}
	return err
}

func progressBar(title string) func(done, total int) {
	var bar *progressbar.ProgressBar
	return func(done, total int) {
		if bar == nil {
			bar = progressbar.NewOptions(total,
				progressbar.OptionSetWriter(os.Stderr), progressbar.OptionSetDescription(title),
				progressbar.OptionShowCount(), progressbar.OptionThrottle(100*time.Millisecond),
				progressbar.OptionClearOnFinish())
		}
		_ = bar.Set(done) // a bar that cannot be drawn is no reason to stop
	}
}
