package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/core/dtype"
)

func newBackendsCommand() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:   "backends",
		Short: "List each backend with its devices, types, casts, block policy and specializations",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			backends, err := core.Backends(command.Context())
			if err != nil {
				return err
			}
			out := command.OutOrStdout()
			if asJSON {
				return json.NewEncoder(out).Encode(backends)
			}
			var sections []string
			for _, backend := range backends {
				sections = append(sections, describeBackend(backend))
			}
			_, err = io.WriteString(out, strings.Join(sections, "\n"))
			return err
		},
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print the whole tables as a JSON array")
	return command
}

func describeBackend(backend core.BackendInfo) string {
	if !backend.Available {
		return fmt.Sprintf("%s (%s) is unavailable\n  %s\n", backend.Name, origin(backend), strings.ReplaceAll(backend.Reason, "\n", "\n  "))
	}
	var text strings.Builder
	fmt.Fprintf(&text, "%s (%s) is available\n", backend.Name, origin(backend))
	for index, device := range backend.Devices {
		fmt.Fprintf(&text, "  device %d:         %s\n", index, describeDevice(device))
	}
	limits := backend.BlockPolicy
	fmt.Fprintf(&text, "  block policy:     warp width %d, most threads %d, shared memory %d KiB, processors %d\n",
		limits.WarpWidth, limits.MaxThreads, limits.SharedBytes>>10, limits.Processors)
	fmt.Fprintf(&text, "  specializations:  %s\n\n", describeSpecializations(backend.Specializations))
	printTypes(&text, backend)
	return text.String()
}

func origin(backend core.BackendInfo) string { return cmp.Or(backend.Path, "built in") }

func describeDevice(device core.DeviceInfo) string {
	text := fmt.Sprintf("%s, %s", device.Name, device.Arch)
	if device.MemoryBytes > 0 {
		text += fmt.Sprintf(", %.1f GiB", float64(device.MemoryBytes)/(1<<30))
	}
	return text
}

// describeSpecializations counts the pairs of operator and dtype, and names the native ones.
func describeSpecializations(specializations []core.Specialization) string {
	counts, native := make(map[core.Implementation]int), make(map[string]dtype.Set)
	for _, s := range specializations {
		counts[s.Implementation]++
		if s.Implementation == core.Native {
			native[s.Operator] |= dtype.SetOf(s.DType)
		}
	}
	lines := []string{fmt.Sprintf("%d generic, %d composed, %d native", counts[core.Generic], counts[core.Composed], counts[core.Native])}
	for _, operator := range slices.Sorted(maps.Keys(native)) {
		lines = append(lines, fmt.Sprintf("%s: %v", operator, native[operator]))
	}
	return strings.Join(lines, "\n                    ")
}

// printTypes prints the type map, with the casts that are not composed of others.
func printTypes(text *strings.Builder, backend core.BackendInfo) {
	table := tabwriter.NewWriter(text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "  DTYPE\tHELD AS\tBYTES\tALIGN\tVECTOR\tSUMS IN\tEMULATED CASTS\tNATIVE CASTS")
	for t := range dtype.All.Each() {
		info, held := backend.TypeMap.Lookup(t)
		if !held {
			fmt.Fprintf(table, "  %v\t-\t-\t-\t-\t-\t-\t-\n", t)
			continue
		}
		targets := make(map[core.CastRoute]dtype.Set)
		for to, conversion := range backend.Casts[t] {
			if to != t {
				targets[conversion.Route] |= dtype.SetOf(to)
			}
		}
		fmt.Fprintf(table, "  %v\t%s\t%d\t%d\t%d\t%v\t%s\t%s\n", t, info.Name, info.Size, info.Align, info.VectorWidth, info.Accumulator,
			cmp.Or(targets[core.CastEmulated].String(), "-"), cmp.Or(targets[core.CastNative].String(), "-"))
	}
	_ = table.Flush() // a strings.Builder takes every write
}
