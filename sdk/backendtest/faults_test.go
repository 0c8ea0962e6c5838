package backendtest

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"

	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/internal/casefile"
	"github.com/tenon/tenon/sdk"
	"github.com/tenon/tenon/sdk/reference"
)

// A plant is a backend with one fault in how it prepares a Map.
type plant struct {
	reference.Backend
	name    string
	prepare func(m *op.Map) (sdk.Kernel, error)
	// checks selects a few that should find the fault, to keep the test short.
	checks  string
	symptom string
	// longest bounds the elements of an input, once the failing case has shrunk.
	longest int
}

var plants = []plant{
	{name: "truncating-cast", prepare: truncateToBF16, checks: "^casts/f32/bf16", symptom: "differ", longest: 1},
	{name: "truncating-store", prepare: truncateToBF16, checks: "^exp/bf16/0/.x", symptom: "differ", longest: 40},
	{name: "write-past-end", prepare: writePastEnd, checks: "^neg/f32", symptom: "guard", longest: 4},
	{name: "ignored-stride", prepare: ignoreStride, checks: "^add/f32/0/.*/stepped", symptom: "differ", longest: 8},
	{name: "assumes-32-lanes", prepare: sumOnly32Lanes, checks: "^sum/f32/0/.x6.", symptom: "differ", longest: 40},
	{name: "last-tie", prepare: preferLastTie, checks: "^argmax/f16/0/.*/tied", symptom: "differ", longest: 40},
	{name: "unrepeatable", prepare: flipLastBitOnOddRuns, checks: "^exp/f32/0/.x.*/ordinary", symptom: "other bits", longest: 4},
	{name: "crash", prepare: exitOnSquareRoot, checks: "^(rsqrt|sign)/f32/0/.x..+/ordinary", symptom: "backend lost", longest: 1000},
}

func init() {
	for _, p := range plants {
		sdk.Register(p)
	}
}

func (p plant) Name() string { return p.name }

func (p plant) Open(int, hclog.Logger) (sdk.Device, error) {
	return plantedDevice{prepare: p.prepare}, nil
}

type plantedDevice struct {
	reference.Device
	prepare func(*op.Map) (sdk.Kernel, error)
}

func (d plantedDevice) Map(m *op.Map) (sdk.Kernel, error) {
	changed := *m
	changed.Shape, changed.Nodes, changed.Inputs = slices.Clone(m.Shape), slices.Clone(m.Nodes), slices.Clone(m.Inputs)
	return d.prepare(&changed)
}

func (d plantedDevice) BlockPolicy() core.BlockPolicy { return wideWarps{d.Device.BlockPolicy()} }

type wideWarps struct{ core.BlockPolicy }

func (w wideWarps) Limits() core.BlockLimits {
	limits := w.BlockPolicy.Limits()
	limits.WarpWidth = 64
	return limits
}

func hasCode(m *op.Map, code op.Code) bool {
	return slices.ContainsFunc(m.Nodes, func(n op.Node) bool { return n.Code == code })
}

// afterRun prepares m as the reference does, and then lets spoil at its first output.
func afterRun(m *op.Map, spoil func(output sdk.Ptr)) (sdk.Kernel, error) {
	kernel, err := reference.Device{}.Map(m)
	run := kernel.Run
	kernel.Run = func(operands []sdk.Ptr, scratch sdk.Ptr) error {
		defer spoil(operands[len(m.Inputs)])
		return run(operands, scratch)
	}
	return kernel, err
}

func truncateToBF16(m *op.Map) (sdk.Kernel, error) {
	add := func(code op.Code, t dtype.DType, imm uint64, args ...op.NodeID) op.NodeID {
		node := op.Node{Code: code, DType: t, Imm: imm}
		copy(node.Args[:], args)
		m.Nodes = append(m.Nodes, node)
		return op.NodeID(len(m.Nodes) - 1)
	}
	if stored := m.Nodes[m.Stores[0].Value]; stored.Code == op.Cast && stored.DType == dtype.BF16 {
		upperHalf := add(op.And, dtype.U32, 0, add(op.Bitcast, dtype.U32, 0, stored.Args[0]), add(op.Const, dtype.U32, 0xffff0000))
		m.Stores = []op.Store{{Value: add(op.Cast, dtype.BF16, 0, add(op.Bitcast, dtype.F32, 0, upperHalf))}}
	}
	return reference.Device{}.Map(m)
}

func writePastEnd(m *op.Map) (sdk.Kernel, error) {
	output := m.Outputs[0]
	output.Offset = 0
	_, end := output.Reach()
	return afterRun(m, func(p sdk.Ptr) { *(*byte)(p.Add(end).Host()) = 0 })
}

func flipLastBitOnOddRuns(m *op.Map) (sdk.Kernel, error) {
	if !hasCode(m, op.Exp) {
		return reference.Device{}.Map(m)
	}
	var runs byte
	return afterRun(m, func(p sdk.Ptr) {
		runs++
		*(*byte)(p.Host()) ^= runs & 1
	})
}

func ignoreStride(m *op.Map) (sdk.Kernel, error) {
	for i, input := range m.Inputs {
		last := input.Rank() - 1
		m.Inputs[i].Strides = append(slices.Clone(input.Strides[:last]), min(input.Strides[last], 1))
	}
	return reference.Device{}.Map(m)
}

// sumOnly32Lanes loses what the upper half of a 64-lane warp holds, as a shuffle that starts at 16 does.
func sumOnly32Lanes(m *op.Map) (sdk.Kernel, error) {
	if hasCode(m, op.ReduceSum) && m.Length() <= 64 {
		m.Shape[len(m.Shape)-1] = min(m.Length(), 32)
	}
	return reference.Device{}.Map(m)
}

// preferLastTie searches each row from its end.
func preferLastTie(m *op.Map) (sdk.Kernel, error) {
	if !hasCode(m, op.ArgMax) {
		return reference.Device{}.Map(m)
	}
	input, last := m.Inputs[0], op.NodeID(len(m.Nodes))
	m.Inputs[0] = input.Slice(-1, m.Length()-1, m.Length(), -1)
	m.Nodes = append(m.Nodes,
		op.Node{Code: op.Const, DType: dtype.I64, Imm: uint64(m.Length() - 1)},
		op.Node{Code: op.Sub, DType: dtype.I64, Args: [3]op.NodeID{last, m.Stores[0].Value}})
	m.Stores = []op.Store{{Value: last + 1}}
	kernel, err := reference.Device{}.Map(m)
	run, toEnd := kernel.Run, (m.Inputs[0].Offset-input.Offset)*input.DType.Size()
	kernel.Run = func(operands []sdk.Ptr, scratch sdk.Ptr) error {
		return run([]sdk.Ptr{operands[0].Add(toEnd), operands[1]}, scratch)
	}
	return kernel, err
}

func exitOnSquareRoot(m *op.Map) (sdk.Kernel, error) {
	if hasCode(m, op.Sqrt) {
		os.Exit(1)
	}
	return reference.Device{}.Map(m)
}

func TestCatchesPlantedFaults(t *testing.T) {
	quiet := []core.OpenOption{core.WithLogger(hclog.NewNullLogger())}
	for _, p := range plants {
		t.Run(p.name, func(t *testing.T) {
			report := mustRun(t, Suite{Backend: p.name, Options: quiet, Filter: regexp.MustCompile(p.checks), Jobs: 1})
			if len(report.Failures) == 0 {
				t.Fatalf("the fault went unseen: %v", report)
			}
			failure := report.Failures[0]
			if !strings.Contains(failure.Cause.Error(), p.symptom) {
				t.Errorf("the cause is %q, want it to say %q", failure.Cause, p.symptom)
			}
			if p.name == "crash" && report.Passed == 0 {
				t.Errorf("no check passed after the crash: %v", report)
			}

			file := filepath.Join(t.TempDir(), "failing.jsonl")
			if err := os.WriteFile(file, []byte(failure.Case), 0o600); err != nil {
				t.Fatal(err)
			}
			cases, err := casefile.ReadFiles(file)
			if err != nil {
				t.Fatal(err)
			}
			if n := op.Elements(cases[0].Inputs[0].Shape); n > p.longest {
				t.Errorf("the case shrank to %d elements, want at most %d", n, p.longest)
			}
			if again := mustRun(t, Suite{Backend: p.name, Options: quiet, CaseFiles: []string{file}}); len(again.Failures) != 1 {
				t.Errorf("the printed case does not fail: %s", failure.Case)
			}
			if err := (Suite{Backend: "reference", CaseFiles: []string{file}}).Test(t.Context()); err != nil {
				t.Errorf("the printed case fails on a sound backend: %v", err)
			}
		})
	}
}

func mustRun(t *testing.T, suite Suite) *Report {
	t.Helper()
	report, err := suite.Run(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return report
}
