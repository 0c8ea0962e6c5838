// Command tenon lists, checks and times backends, and inspects tensor files.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"runtime/debug"

	"github.com/spf13/cobra"

	_ "github.com/tenon/tenon/backends"
	"github.com/tenon/tenon/core"
)

// errReported ends a command whose output already says what failed.
var errReported = errors.New("failed")

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := newRootCommand().ExecuteContext(ctx)
	stop()
	if err == nil {
		return
	}
	if !errors.Is(err, errReported) {
		fmt.Fprintln(os.Stderr, "Error:", err)
	}
	os.Exit(1)
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "tenon",
		Short:         "Tensor operators for Go, on any accelerator",
		Version:       version(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.AddCommand(newBackendsCommand(), newConformCommand(), newBenchCommand(), newInspectCommand(), newAccuracyCommand(), newDoctorCommand())
	return root
}

// version returns the module's version, which the go command takes from the tag or commit.
func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

// A selection is the flags with which conform and bench choose their work.
type selection struct {
	backend string
	files   []string
	pattern string
}

func (s *selection) addFlags(command *cobra.Command) {
	addBackendFlag(command, &s.backend)
	flags := command.Flags()
	flags.StringArrayVar(&s.files, "cases", nil, "run this case `file` in place of the built-in cases; may be repeated")
	flags.StringVar(&s.pattern, "run", "", "run only the cases whose names match this `regexp`")
	cobra.CheckErr(command.MarkFlagFilename("cases", "jsonl"))
}

func (s *selection) filter() (*regexp.Regexp, error) {
	filter, err := regexp.Compile(s.pattern)
	if err != nil {
		return nil, fmt.Errorf("--run: %w", err)
	}
	return filter, nil
}

func addBackendFlag(command *cobra.Command, name *string) {
	command.Flags().StringVarP(name, "backend", "b", "auto", "a backend's `name`, with an optional :INDEX, or the path of a plugin")
	cobra.CheckErr(command.RegisterFlagCompletionFunc("backend", completeBackend))
}

func completeBackend(command *cobra.Command, _ []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
	backends, err := core.Backends(command.Context())
	if err != nil {
		return nil, cobra.ShellCompDirectiveError
	}
	names := []cobra.Completion{"auto"}
	for _, backend := range backends {
		if backend.Available {
			names = append(names, backend.Name)
		}
	}
	return names, cobra.ShellCompDirectiveDefault
}
