// Package casefile reads and writes case files, which hold one operator call
// on each line: a test with its expected result, or a workload to time.
// The format is described in docs/conformance.md.
package casefile

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/core/dtype"
)

// A Case is one call of an operator.
type Case struct {
	Name  string          `json:"name"`
	Op    string          `json:"op"`
	Attrs json.RawMessage `json:"attrs,omitempty"`
	// Inputs has nil for an absent optional input.
	Inputs []*Array `json:"inputs"`
	Want   []*Array `json:"want,omitempty"`
	// Error is the kind of error that must come in place of Want, such as "shape".
	Error string `json:"error,omitempty"`
	Tolerance
}

// String returns the case as a line of a case file.
func (c *Case) String() string {
	line, err := json.Marshal(c)
	if err != nil {
		return err.Error()
	}
	return string(line)
}

// DTypes returns the dtypes of the inputs and the expected outputs.
func (c *Case) DTypes() dtype.Set {
	var set dtype.Set
	for _, array := range slices.Concat(c.Inputs, c.Want) {
		if array != nil {
			set |= dtype.SetOf(array.DType)
		}
	}
	return set
}

// Bind looks up the case's operator and gives it the attributes.
func (c *Case) Bind() (core.Bound, error) {
	operator, err := core.LookupOperator(c.Op)
	if err != nil {
		return core.Bound{}, err
	}
	return operator.Bind(c.Attrs)
}

// Read returns the cases in r. It passes over blank lines, and obeys a byte order mark.
func Read(r io.Reader) ([]*Case, error) {
	var cases []*Case
	lines := bufio.NewReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
	for number := 1; ; number++ {
		line, readErr := lines.ReadBytes('\n')
		if len(bytes.TrimSpace(line)) > 0 {
			c, err := parse(line)
			if err != nil {
				return nil, fmt.Errorf("line %d: %w", number, err)
			}
			cases = append(cases, c)
		}
		if errors.Is(readErr, io.EOF) {
			return cases, nil
		}
		if readErr != nil {
			return nil, readErr
		}
	}
}

// ReadFiles returns the cases of each file in turn.
func ReadFiles(paths ...string) ([]*Case, error) {
	var all []*Case
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		cases, err := Read(bytes.NewReader(text))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		all = append(all, cases...)
	}
	return all, nil
}

// Write writes each case on a line.
func Write(w io.Writer, cases []*Case) error {
	encoder := json.NewEncoder(w)
	for _, c := range cases {
		if err := encoder.Encode(c); err != nil {
			return err
		}
	}
	return nil
}

func parse(line []byte) (*Case, error) {
	c := new(Case)
	err := json.Unmarshal(line, c)
	if _, malformed := errors.AsType[*json.SyntaxError](err); malformed {
		return nil, fmt.Errorf("each line must be one JSON object: %w", err)
	}
	if err != nil {
		return nil, err
	}
	if c.Op == "" {
		return nil, errors.New(`the case has no "op"`)
	}
	return c, nil
}
