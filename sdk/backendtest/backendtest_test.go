package backendtest

import (
	"path/filepath"
	"regexp"
	"testing"

	_ "github.com/tenon/tenon/backends/cpu"
)

// The reference is the yardstick of the suite, so results from outside tenon must vouch for it.
func TestCaseFiles(t *testing.T) {
	files, err := filepath.Glob("testdata/*.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	for _, backend := range []string{"reference", "cpu"} {
		t.Run(backend, func(t *testing.T) { mustPass(t, Suite{Backend: backend, CaseFiles: files}) })
	}
}

func TestRules(t *testing.T) {
	for _, backend := range []string{"reference", "cpu"} {
		t.Run(backend, func(t *testing.T) {
			mustPass(t, Suite{Backend: backend, Filter: regexp.MustCompile("^(tables|rules|distribution)/")})
		})
	}
}

// The reference has the required interface and nothing more. CI runs the whole suite on it and on the CPU.
func TestPartOfTheSuite(t *testing.T) {
	for index, backend := range []string{"reference", "cpu"} {
		t.Run(backend, func(t *testing.T) { mustPass(t, Suite{Backend: backend, Shard: Shard{index, 40}}) })
	}
}

func TestShardsHoldEachCheckOnce(t *testing.T) {
	w := openWorker(t, "reference")
	count := func(shards ...Shard) (total int) {
		for _, shard := range shards {
			groups, err := Suite{Shard: shard}.checks(w.device)
			if err != nil {
				t.Fatal(err)
			}
			for _, checks := range groups {
				total += len(checks)
			}
		}
		return total
	}
	if whole, parts := count(Shard{}), count(Shard{0, 3}, Shard{1, 3}, Shard{2, 3}); whole != parts {
		t.Errorf("three shards hold %d checks, and the whole %d", parts, whole)
	}
}

func mustPass(t *testing.T, suite Suite) {
	t.Helper()
	report := mustRun(t, suite)
	for _, failure := range report.Failures {
		t.Error(failure)
	}
	if report.Skipped > 0 {
		t.Errorf("the device has every dtype, yet: %v", report)
	}
}
