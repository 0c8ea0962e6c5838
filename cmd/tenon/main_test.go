package main

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/internal/benchmark"
)

// tenon runs the command, and returns its standard output.
func tenon(t *testing.T, args ...string) (string, error) {
	t.Helper()
	var out strings.Builder
	root := newRootCommand()
	root.SetArgs(args)
	root.SetOut(&out)
	root.SetErr(t.Output())
	err := root.ExecuteContext(t.Context())
	return out.String(), err
}

// succeeds returns the output of a command that must work, and print each of some patterns.
func succeeds(t *testing.T, args []string, patterns ...string) string {
	t.Helper()
	out, err := tenon(t, args...)
	if err != nil {
		t.Fatalf("tenon %q: %v\n%s", args, err, out)
	}
	for _, pattern := range patterns {
		if !regexp.MustCompile("(?m)" + pattern).MatchString(out) {
			t.Errorf("tenon %q printed nothing like %q:\n%s", args, pattern, out)
		}
	}
	return out
}

func caseFile(t *testing.T, lines ...string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "cases.jsonl")
	if err := os.WriteFile(path, []byte(strings.Join(lines, "\n")), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestBackends(t *testing.T) {
	succeeds(t, []string{"backends"}, `^cpu \(built in\) is available`, `block policy: +warp width \d`, `^  bf16 +\S+ +2 +2 +\d+ +f32`, `\d+ generic`)

	var backends []core.BackendInfo
	if err := json.Unmarshal([]byte(succeeds(t, []string{"backends", "--json"})), &backends); err != nil {
		t.Fatal(err)
	}
	var names []string
	for _, b := range backends {
		names = append(names, b.Name)
		if b.Available != (b.Reason == "") || b.Available != (len(b.TypeMap) > 0 && len(b.Specializations) > 0) {
			t.Errorf("%s: available is %v, with the reason %q and %d dtypes", b.Name, b.Available, b.Reason, len(b.TypeMap))
		}
	}
	for _, name := range []string{"cpu", "nvidia", "rocm"} {
		if !slices.Contains(names, name) {
			t.Errorf("%s is not among %v", name, names)
		}
	}
}

func TestConformCountsEachOutcome(t *testing.T) {
	const input = `"inputs": [{"dtype": "i32", "shape": [2], "data": [1, 2]}]`
	right := `{"name": "right", "op": "sum", ` + input + `, "want": [{"dtype": "i64", "shape": [], "data": [3]}]}`
	refused := `{"name": "refused", "op": "sum", "attrs": {"axes": [1]}, ` + input + `, "error": "shape"}`
	succeeds(t, []string{"conform", "--backend", "cpu", "--cases", caseFile(t, right, refused)}, `\A2 passed, 0 failed, 0 skipped\n\z`)

	for name, wrong := range map[string]string{
		"value":                      strings.Replace(right, "[3]", "[4]", 1),
		"dtype":                      strings.Replace(right, "i64", "i32", 1),
		"shape":                      strings.Replace(right, "[]", "[1]", 1),
		"kind of error":              strings.Replace(refused, `"error": "shape"`, `"error": "index"`, 1),
		"no error":                   strings.Replace(refused, "[1]}", "[0]}", 1),
		"unknown operator":           `{"op": "total", ` + input + `, "error": "argument"}`,
		"unknown attribute":          `{"op": "sum", "attrs": {"dims": [0]}, ` + input + `, "error": "argument"}`,
		"nothing to compare against": `{"op": "sum", ` + input + `}`,
	} {
		out, err := tenon(t, "conform", "--backend", "cpu", "--cases", caseFile(t, right, wrong))
		if !errors.Is(err, errReported) || !strings.HasPrefix(out, "FAIL ") || !strings.HasSuffix(out, "\n1 passed, 1 failed, 0 skipped\n") {
			t.Errorf("%s: got the error %v after:\n%s", name, err, out)
		}
	}
}

func TestBench(t *testing.T) {
	workload := caseFile(t, `{"name": "sum of rows", "op": "sum", "attrs": {"axes": [1]}, "inputs": [{"dtype": "bf16", "shape": [3, 50]}]}`)
	args := []string{"bench", "--backend", "cpu", "--copy-mib", "1", "--batch", "1ms"}
	var result benchmark.Result
	if err := json.Unmarshal([]byte(succeeds(t, append(args, "--json", "--cases", workload))), &result); err != nil {
		t.Fatal(err)
	}
	if result.Name != "sum of rows" || result.Micros <= 0 || result.FloorMicros <= 0 {
		t.Errorf("got %+v", result)
	}
	succeeds(t, append(args, "--run", "^neg ", "--dtype", "f16", "--size", "2x3,4x5"), `^neg f16\[4x5\] +[\d.]+ +[\d.]+ +\d+%$`, "^geometric mean")

	printed := caseFile(t, succeeds(t, []string{"bench", "--print", "--run", "^(gather|topk) ", "--size", "4x60"}))
	succeeds(t, append(args, "--compile", "--cases", printed), `^gather f32\[4x60\] i64\[4\] +[\d.]+ `, `^topk f32\[4x60\] k=50 +[\d.]+ `)

	refused := caseFile(t, `{"name": "refused", "op": "matmul", "inputs": [{"dtype": "f32", "shape": [2]}, {"dtype": "f32", "shape": [3]}]}`)
	if out, err := tenon(t, append(args, "--json", "--cases", refused)...); !errors.Is(err, errReported) || out != "" {
		t.Errorf("a call that fails gave the error %v after:\n%s", err, out)
	}
}

func TestDoctor(t *testing.T) {
	t.Setenv("TENON_CACHE", t.TempDir())
	succeeds(t, []string{"doctor"}, `ok +kernel cache`, `(ok|missing) +NVRTC`, `(ok|missing) +HIP`, `ok +cpu:0 .*ran a product`)
}

func TestHelpVersionAndCompletion(t *testing.T) {
	succeeds(t, []string{"--version"}, `^tenon version \S+$`)
	succeeds(t, []string{"--help"}, "^  backends ", "^  bench ", "^  conform ", "^  doctor ")
	succeeds(t, []string{"completion", "bash"}, "__start_tenon")
	succeeds(t, []string{"__complete", "conform", "--backend", ""}, "^auto$", "^cpu$")
}

func TestBadArgumentsAreNamed(t *testing.T) {
	for line, want := range map[string]string{
		"conform --backend tpu":                  `no backend "tpu"`,
		"conform --backend cpu --run (":          "--run",
		"conform --backend cpu --run ^nothing$":  "no check is selected",
		"conform --shard 3/2":                    "--shard",
		"conform --backend cpu --cases absent.x": "absent.x",
		"bench --size 4":                         "--size",
		"bench --batch 0s":                       "--batch",
		"bench --dtype f17":                      "--dtype",
		"bench --copy-mib 0":                     "--copy-mib",
		"bench --run ^nothing$":                  "no workload is selected",
		"accuracy --points 0":                    "--points",
	} {
		if _, err := tenon(t, strings.Fields(line)...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("tenon %s: got the error %v, want one that says %q", line, err, want)
		}
	}
}
