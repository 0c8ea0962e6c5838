package reliability

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/tenon/tenon/core"
)

type traceEvent struct {
	Name, Ph string
	TS, Dur  float64
	Args     struct {
		Call, Kernel    string
		Inputs, Outputs []string
		Launch          core.Launch
		Bytes           int
	}
}

// readTrace returns a trace's timed events and their names.
func readTrace(t *testing.T, path string) (events []traceEvent, names []string) {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	var trace struct{ TraceEvents []traceEvent }
	must(t, json.Unmarshal(text, &trace))
	end := 0.0
	for _, e := range trace.TraceEvents {
		if e.Ph != "X" {
			continue
		}
		if e.Dur <= 0 || e.TS < end {
			t.Errorf("%+v takes no time, or starts before %v", e, end)
		}
		events, names, end = append(events, e), append(names, e.Name), e.TS
	}
	return events, names
}

func TestTraceIsWholeAfterEachWait(t *testing.T) {
	path := filepath.Join(t.TempDir(), `a "trace".json`)
	dev := open(t, target(), core.WithEnv("TENON_TRACE="+path))
	x := core.FromSlice(dev, make([]float32, 64*128), 64, 128)
	first(t, core.Softmax(x, -1))
	events, names := readTrace(t, path)
	if !slices.Equal(names, []string{"write", "softmax", "read"}) {
		t.Fatalf("got the events %q", names)
	}
	shape, args := []string{"f32[64 128]"}, events[1].Args
	if args.Call != "softmax(f32[64 128])" || args.Kernel == "" || !slices.Equal(args.Inputs, shape) || !slices.Equal(args.Outputs, shape) {
		t.Errorf("got the kernel %+v", args)
	}
	if args.Launch.Threads == 0 || events[0].Args.Bytes != 4*64*128 {
		t.Errorf("got the launch %+v, and a write of %d bytes", args.Launch, events[0].Args.Bytes)
	}

	const many = 1500 // several batches
	for range many {
		core.Neg(x).Free()
	}
	must(t, dev.Sync(t.Context()))
	if events, _ := readTrace(t, path); len(events) != 3+many {
		t.Errorf("got %d events, want %d", len(events), 3+many)
	}
}

func TestEachDeviceHasItsOwnTrace(t *testing.T) {
	folder := t.TempDir()
	traced := core.WithEnv("TENON_TRACE=" + filepath.Join(folder, "trace.json"))
	_, err := core.Backends(t.Context(), silent, traced)
	must(t, err)
	first(t, core.Ones(open(t, "cpu", traced), core.F32))
	first(t, core.FromSlice(open(t, "cpu", traced), []float32{1}))
	_, one := readTrace(t, filepath.Join(folder, "trace.json"))
	_, two := readTrace(t, filepath.Join(folder, "trace.2.json"))
	if !slices.Equal(one, []string{"full", "read"}) || !slices.Equal(two, []string{"write", "read"}) {
		t.Errorf("got the events %q and %q", one, two)
	}
	wantError(t, refusal(t, "cpu", core.WithEnv("TENON_TRACE="+filepath.Join(folder, "missing", "trace.json"))), core.ErrArgument, "TENON_TRACE")
}
