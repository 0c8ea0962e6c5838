// Package backendtest checks a backend against the whole contract. A vendor's test is one call:
//
//	func TestConformance(t *testing.T) {
//		if err := backendtest.Test(t.Context(), "acme"); err != nil {
//			t.Fatal(err)
//		}
//	}
//
// The command "tenon conform" runs the same suite on any plugin. Its checks are named by part:
//
//   - tables/...: the type map and block policy agree with themselves.
//   - rules/...: the edge of each rule, against values worked out from the rule.
//   - casts/...: every pair of dtypes, on every value of those with 8 or 16 bits.
//   - distribution/...: sample draws each token as often as it should.
//   - large/...: if the suite asks for them, each kind of kernel past 2³¹ elements.
//   - OPERATOR/DTYPE/...: each operator's samples, over layouts and lengths, against package reference.
//
// Every call also runs twice more, into memory between guard bytes, and must repeat its bits.
// A failure comes with the smallest failing case found, as a line of a case file.
//
// Importing this package links the reference as the backend "reference".
package backendtest

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/sdk"
	"github.com/tenon/tenon/sdk/reference"
)

func init() { sdk.Register(reference.Backend{}) }

// Test runs the whole suite on a backend, named as for [core.Open], and returns an error that lists the failures.
func Test(ctx context.Context, backend string) error {
	return Suite{Backend: backend}.Test(ctx)
}

// A Suite is a choice of checks for a backend. Only Backend must be set.
type Suite struct {
	// Backend and Options are passed to [core.Open].
	Backend string
	Options []core.OpenOption
	// CaseFiles, if there are any, replace the built-in checks.
	CaseFiles []string
	// Filter keeps the checks whose names it matches.
	Filter *regexp.Regexp
	// Shard keeps a part of the checks, for backends that compile slowly.
	Shard Shard
	// Large adds the checks on a tensor of more than 2³¹ elements, which takes 2 GiB.
	Large bool
	// Seed varies the values of the built-in checks, and which layouts and lengths each operator gets.
	Seed uint64
	// Jobs is the number of plugin processes to run at once. The default is one for each CPU, up to 16.
	Jobs int
	// Progress is called after each check, by one goroutine at a time.
	Progress func(done, total int)
}

// A Shard is part Index, counted from 0, of Count parts that together hold every check. The zero value is the whole.
type Shard struct{ Index, Count int }

// A Report is the outcome of a suite.
type Report struct {
	Passed int
	// Skipped counts the checks that need a dtype which the device's type map lacks.
	Skipped  int
	Failures []Failure
}

func (r *Report) String() string {
	return fmt.Sprintf("%d passed, %d failed, %d skipped", r.Passed, len(r.Failures), r.Skipped)
}

// A Failure is a check that did not pass.
type Failure struct {
	Name  string
	Cause error
	// Case is a line of a case file that shows the failure. It is empty if
	// the check came from a file, or is not a call of an operator.
	Case string
}

func (f Failure) String() string {
	return strings.TrimSpace(fmt.Sprintf("FAIL %s: %v\n%s", f.Name, f.Cause, f.Case))
}

// Test runs the suite, and returns an error that lists the failures.
func (s Suite) Test(ctx context.Context) error {
	report, err := s.Run(ctx)
	if err != nil || len(report.Failures) == 0 {
		return err
	}
	var text strings.Builder
	for _, failure := range report.Failures {
		fmt.Fprintln(&text, failure)
	}
	return fmt.Errorf("backend %s does not conform:\n%s%v", s.Backend, &text, report)
}

// Run runs the suite. It returns an error if it cannot, or if it selects no check.
// If it stops midway, as when ctx ends, it also returns a report of the checks that ran.
func (s Suite) Run(ctx context.Context) (*Report, error) {
	first := &worker{suite: &s}
	defer first.close()
	if err := first.open(ctx); err != nil {
		return nil, err
	}
	groups, err := s.checks(first.device)
	if err != nil {
		return nil, err
	}
	queue := make(chan group, len(groups))
	tally := &tally{progress: s.Progress}
	for _, checks := range groups {
		queue <- checks
		tally.total += len(checks)
	}
	close(queue)

	workers, ctx := errgroup.WithContext(ctx)
	workers.Go(func() error { return first.drain(ctx, queue, tally) })
	for range min(s.jobs(), len(groups)) - 1 {
		workers.Go(func() error {
			w := &worker{suite: &s}
			defer w.close()
			return w.drain(ctx, queue, tally)
		})
	}
	err = workers.Wait()
	slices.SortFunc(tally.report.Failures, func(a, b Failure) int { return strings.Compare(a.Name, b.Name) })
	return &tally.report, err
}

func (s Suite) jobs() int {
	const most = 16 // each holds a context on the device
	if s.Jobs > 0 {
		return s.Jobs
	}
	return min(runtime.GOMAXPROCS(0), most)
}

// A check is one entry of the report.
type check interface {
	name() string
	// run returns nil, errSkipped, or what is wrong.
	run(context.Context, *worker) error
}

var errSkipped = errors.New("the device lacks a dtype")

// A group is checks that share kernels. It stays on one worker and in one shard, so that they are compiled once.
type group []check

// checks returns the groups that the suite selects.
func (s Suite) checks(device *core.Device) ([]group, error) {
	if s.Shard != (Shard{}) && (s.Shard.Index < 0 || s.Shard.Index >= s.Shard.Count) {
		return nil, fmt.Errorf("there is no shard %d of %d", s.Shard.Index, s.Shard.Count)
	}
	groups, err := fileChecks(s.CaseFiles)
	if len(s.CaseFiles) == 0 {
		groups, err = ruleChecks()
		groups = slices.Concat([]group{tableChecks, distributionChecks(s.Seed)}, sweep(device, s.Seed), castChecks(s.Seed), groups)
		if s.Large {
			groups = slices.Insert(groups, 0, largeChecks)
		}
	}
	if err != nil {
		return nil, err
	}
	var selected []group
	for _, checks := range groups {
		if s.Shard.Count > 0 && hash(checks[0].name())%uint64(s.Shard.Count) != uint64(s.Shard.Index) {
			continue
		}
		checks = slices.DeleteFunc(slices.Clone(checks), func(c check) bool {
			return s.Filter != nil && !s.Filter.MatchString(c.name())
		})
		if len(checks) > 0 {
			selected = append(selected, checks)
		}
	}
	if len(selected) == 0 {
		return nil, errors.New("no check is selected")
	}
	return selected, nil
}

// A tally gathers the workers' results.
type tally struct {
	mutex    sync.Mutex
	report   Report
	total    int
	progress func(done, total int)
}

func (t *tally) add(name string, err error) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	switch {
	case err == nil:
		t.report.Passed++
	case errors.Is(err, errSkipped):
		t.report.Skipped++
	default:
		failure := Failure{Name: name, Cause: err}
		if shown, ok := errors.AsType[*counterexample](err); ok {
			failure.Case = shown.failing.String()
		}
		t.report.Failures = append(t.report.Failures, failure)
	}
	if t.progress != nil {
		t.progress(t.report.Passed+t.report.Skipped+len(t.report.Failures), t.total)
	}
}
