package backendtest

import (
	"context"
	_ "embed"
	"strings"

	"github.com/tenon/tenon/internal/casefile"
)

// rules is written by bench/rule_cases.py.
//
//go:embed rules.jsonl
var rules string

// A fileCheck is a case that carries its own expected result.
type fileCheck struct {
	*casefile.Case
	builtIn bool
}

func fileChecks(paths []string) ([]group, error) {
	cases, err := casefile.ReadFiles(paths...)
	return asGroups(cases, false), err
}

func ruleChecks() ([]group, error) {
	cases, err := casefile.Read(strings.NewReader(rules))
	return asGroups(cases, true), err
}

func asGroups(cases []*casefile.Case, builtIn bool) []group {
	groups := make([]group, len(cases))
	for i, c := range cases {
		groups[i] = group{fileCheck{c, builtIn}}
	}
	return groups
}

func (c fileCheck) name() string {
	if c.builtIn {
		return "rules/" + c.Name
	}
	return c.Name
}

func (c fileCheck) run(ctx context.Context, w *worker) error {
	err := verify(ctx, w.device, c.Case, func(_ context.Context, _ int, got, want *casefile.Array) error {
		return c.Compare(got, want)
	})
	if err != nil && c.builtIn {
		return &counterexample{c.Case, err}
	}
	return err
}
