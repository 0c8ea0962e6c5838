package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/formats"
	"github.com/tenon/tenon/formats/tensorfile"
	"github.com/tenon/tenon/internal/casefile"
)

func newInspectCommand() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:   "inspect FILE",
		Short: "List the tensors in a safetensors file or index, a GGUF file or an npy file",
		Args:  cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			file, err := formats.Open(args[0])
			if err != nil {
				return err
			}
			listings, err := listTensors(file)
			if err := errors.Join(err, file.Close()); err != nil {
				return err
			}
			if asJSON {
				return printListingLines(command.OutOrStdout(), listings)
			}
			return printListingTable(command.OutOrStdout(), listings, file.Size())
		},
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print a JSON object for each tensor")
	return command
}

// A listing is what inspect says of one tensor.
type listing struct {
	Name  string `json:"name"`
	DType string `json:"dtype"`
	Shape []int  `json:"shape"`
	// First is nil unless the dtype is real.
	First []json.RawMessage `json:"first,omitzero"`
}

func listTensors(file *tensorfile.File) ([]listing, error) {
	const shown = 8
	listings := make([]listing, len(file.Entries))
	for i, entry := range file.Entries {
		listings[i] = listing{Name: entry.Name, DType: entry.Encoding.Name, Shape: append([]int{}, entry.Shape...)}
		if !entry.Encoding.DType.In(dtype.Reals) {
			continue
		}
		head, err := entry.Head(shown)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", file.Path, err)
		}
		values := casefile.Array{DType: entry.Encoding.DType, Data: head}
		listings[i].First = make([]json.RawMessage, values.Len())
		for place := range values.Len() {
			listings[i].First[place] = json.RawMessage(values.Format(place))
		}
	}
	return listings, nil
}

func printListingLines(out io.Writer, listings []listing) error {
	encoder := json.NewEncoder(out)
	for _, l := range listings {
		if err := encoder.Encode(l); err != nil {
			return err
		}
	}
	return nil
}

func printListingTable(out io.Writer, listings []listing, bytes int64) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "NAME\tDTYPE\tSHAPE")
	for _, l := range listings {
		name := strconv.Quote(l.Name) // so that a file cannot send the terminal control codes
		fmt.Fprintf(table, "%s\t%s\t%v\n", name[1:len(name)-1], l.DType, l.Shape)
	}
	fmt.Fprintf(table, "%d tensors, %d bytes\n", len(listings), bytes)
	return table.Flush()
}
