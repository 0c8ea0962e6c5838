package benchmark

import (
	"slices"
	"testing"

	_ "github.com/tenon/tenon/backends/cpu"
	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/internal/casefile"
)

func openTimer(t *testing.T) *Timer {
	t.Helper()
	device, err := core.Open(t.Context(), "cpu")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { device.Close() })
	return &Timer{device: device}
}

func TestEveryOperatorHasAWorkloadThatRuns(t *testing.T) {
	timer := openTimer(t)
	for _, dtype := range []core.DType{core.F32, core.BF16, core.U8} {
		workloads := Catalogue(dtype, 8, 128)
		for _, operator := range core.Operators() {
			if !slices.ContainsFunc(workloads, func(c *casefile.Case) bool { return c.Op == operator.Name() }) {
				t.Errorf("%s has no workload for %v", operator.Name(), dtype)
			}
		}
		for _, workload := range workloads {
			call, err := workload.Bind()
			if err == nil {
				err = call.Apply(timer.drawAll(workload.Inputs)...)[0].Err(t.Context())
			}
			if err != nil {
				t.Errorf("%s: %v", workload.Name, err)
			}
		}
	}
}

func TestFloorCountsInputsAndOutputs(t *testing.T) {
	timer := openTimer(t)
	timer.CopyRate = 2
	result, err := timer.Time(t.Context(), &casefile.Case{
		Op: "topk", Attrs: []byte(`{"k": 2}`), Inputs: []*casefile.Array{{DType: core.F16, Shape: []int{3, 10}}},
	})
	if want := (3*10*2 + 3*2*(2+8)) / 2.0; err != nil || result.FloorMicros != want {
		t.Errorf("got %+v, %v, want a floor of %v", result, err, want)
	}
	if memory, err := timer.device.Memory(t.Context()); err != nil || memory.InUse != 0 {
		t.Errorf("the timer left %+v, %v", memory, err)
	}
}
