package sdk_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/hashicorp/go-hclog"

	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/sdk"
	"github.com/tenon/tenon/sdk/reference"
)

func init() { sdk.Register(recordingBackend{}) }

// recordingBackend is the reference, with maps that are recorded as a GPU's graph records them.
type recordingBackend struct{ reference.Backend }

func (recordingBackend) Name() string { return "recording" }

func (recordingBackend) Open(int, hclog.Logger) (sdk.Device, error) { return &recorder{}, nil }

type recorder struct {
	reference.Device
	open    *recording
	replays int
}

func (r *recorder) Map(m *op.Map) (sdk.Kernel, error) {
	kernel, err := r.Device.Map(m)
	run := kernel.Run
	kernel.Run = func(operands []sdk.Ptr, scratch sdk.Ptr) error {
		if r.open == nil {
			return run(operands, scratch)
		}
		operands = slices.Clone(operands)
		r.open.launches = append(r.open.launches, func() error { return run(operands, scratch) })
		return nil
	}
	return kernel, err
}

func (r *recorder) Record(queue func() error) (sdk.Recording, error) {
	r.open = &recording{replays: &r.replays}
	defer func() { r.open = nil }()
	return r.open, queue()
}

// Specializations lets the test ask for the count of replays, as the sign of an i64.
func (r *recorder) Specializations() []sdk.Specialization {
	count := sdk.Kernel{Run: func(operands []sdk.Ptr, _ sdk.Ptr) error {
		*(*int64)(operands[1].Host()) = int64(r.replays)
		return nil
	}}
	return []sdk.Specialization{{Operator: "sign", DTypes: 1 << core.I64, Prepare: func(*op.Call) (sdk.Kernel, error) { return count, nil }}}
}

type recording struct {
	launches []func() error
	replays  *int
}

func (r *recording) Replay() (err error) {
	*r.replays++
	for _, launch := range r.launches {
		err = errors.Join(err, launch())
	}
	return err
}

func (*recording) Release() {}

func TestQueuedRunsThatCanFaultAreReplayed(t *testing.T) {
	dev, err := core.Open(t.Context(), "recording")
	if err != nil {
		t.Fatal(err)
	}
	defer dev.Close()
	table := core.FromSlice(dev, []int32{1, 2, 3, 0}, 4)
	follow := core.Compile(func(in ...*core.Tensor) []*core.Tensor {
		x := table
		for range 3 {
			x = core.Gather(x, in[0], 0)
		}
		return []*core.Tensor{x}
	})

	// More runs than there are fault slots are queued before any is read, and every seventh has a bad index.
	const runs = 600
	good, bad := core.FromSlice(dev, []int32{1, 2, 3, 0}, 4), core.FromSlice(dev, []int32{1, 2, 3, 4}, 4)
	results := make([]*core.Tensor, runs)
	for run := range results {
		results[run] = core.Zeros(dev, core.I32, 4)
	}
	for run := range runs {
		indices := good
		if run%7 == 3 {
			indices = bad
		}
		y := follow.Call(indices)[0]
		core.CopyInto(results[run], y)
		y.Free()
	}
	for run, y := range results {
		got, err := core.ToSlice[int32](t.Context(), y)
		if run%7 == 3 && !errors.Is(err, core.ErrIndex) || run%7 != 3 && !slices.Equal(got, []int32{0, 1, 2, 3}) {
			t.Fatalf("run %d gave %v, %v", run, got, err)
		}
	}
	if replays, err := core.ToSlice[int64](t.Context(), core.Sign(core.Zeros(dev, core.I64))); err != nil || replays[0] < runs*9/10 {
		t.Errorf("%v of %d runs were replays; %v", replays, runs, err)
	}
}
