package backendtest

import (
	"context"
	"errors"
	"fmt"

	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/core/dtype"
)

// A tableCheck looks at what a device says of itself.
type tableCheck struct {
	table string
	check func(*core.Device) error
}

var tableChecks = group{tableCheck{"types", checkTypeMap}, tableCheck{"block-policy", checkBlockPolicy}}

func (c tableCheck) name() string { return "tables/" + c.table }

func (c tableCheck) run(_ context.Context, w *worker) error { return c.check(w.device) }

func checkTypeMap(device *core.Device) error {
	held := heldTypes(device)
	var faults []error
	// Masks, faults, indices and sums of narrow floats need these, whatever the operands are.
	if lacked := dtype.SetOf(dtype.Bool, dtype.I32, dtype.I64, dtype.F32) &^ held; lacked != 0 {
		faults = append(faults, fmt.Errorf("every device needs %v", lacked))
	}
	for t := range held.Each() {
		info, _ := device.TypeMap().Lookup(t)
		if info.Size != t.Size() || info.Align < 1 || info.Size%info.Align != 0 || info.VectorWidth < 1 {
			faults = append(faults, fmt.Errorf("%v has %d bytes, and cannot be %+v", t, t.Size(), info))
		}
		if !info.Accumulator.In(held) || info.Accumulator.Size() < t.Wide().Size() {
			faults = append(faults, fmt.Errorf("%v accumulates in %v, which is absent or narrower than %v", t, info.Accumulator, t.Wide()))
		}
	}
	return errors.Join(faults...)
}

func checkBlockPolicy(device *core.Device) error {
	policy := device.BlockPolicy()
	limits := policy.Limits()
	if min(limits.WarpWidth, limits.MaxThreads, limits.Processors) < 1 {
		return fmt.Errorf("the limits %+v leave no room for a thread", limits)
	}
	kinds := []core.KernelKind{
		core.KernelElementwise, core.KernelTranspose, core.KernelRows, core.KernelColumns, core.KernelScan,
		core.KernelSort, core.KernelScatter, core.KernelMatMul, core.KernelAttention,
	}
	for _, kind := range kinds {
		for _, s := range []size{{1, 1}, {1, 1 << 30}, {1 << 30, 3}, {4096, 4096}} {
			problem := core.Problem{Kind: kind, DType: core.F32, Rows: s.rows, Length: s.length}
			launch := policy.Launch(problem)
			if launch.Threads < 1 || launch.Threads > limits.MaxThreads || launch.RowThreads > launch.Threads {
				return fmt.Errorf("%+v gets %+v, outside the limits %+v", problem, launch, limits)
			}
			if again := policy.Launch(problem); again != launch {
				return fmt.Errorf("%+v gets %+v, and then %+v", problem, launch, again)
			}
		}
	}
	return nil
}
