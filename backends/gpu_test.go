package backends_test

import (
	"errors"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"

	_ "github.com/tenon/tenon/backends"
	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/internal/gputest"
	"github.com/tenon/tenon/sdk"
	"github.com/tenon/tenon/sdk/gpu"
)

// underTest is the simulator, or the GPU that TENON_TEST_GPU names.
var underTest = gputest.Backends()[0]

func init() { sdk.Register(faulty{underTest}) }

// faulty is a GPU whose scans store to an address that it does not have.
type faulty struct{ sdk.Backend }

type faultyDevice struct{ gputest.Device }

func (faulty) Name() string { return "faulty" }

func (f faulty) Open(index int, log hclog.Logger) (sdk.Device, error) {
	d, err := f.Backend.Open(index, log)
	if err != nil {
		return nil, err
	}
	return faultyDevice{d.(gputest.Device)}, nil
}

func (d faultyDevice) Scan(*op.Scan) (sdk.Kernel, error) {
	const source = "DEVICE void stray(const u64& address) { *reinterpret_cast<int*>(address) = 1; }"
	stray, err := d.Compile(gpu.Program{Name: "stray", Source: source, Entry: "stray", MaxThreads: 64})
	return sdk.Kernel{Run: func([]sdk.Ptr, sdk.Ptr) error {
		return stray.Launch(gpu.Grid{Blocks: 1, Threads: 64}, gpu.Bytes(new(1<<20)))
	}}, err
}

func open(tb testing.TB, name string) *core.Device {
	tb.Helper()
	_, err := underTest.Devices()
	gputest.Need(tb, err)
	dev, err := core.Open(tb.Context(), name, core.WithLogger(hclog.NewNullLogger()))
	gputest.Check(tb, err)
	tb.Cleanup(func() { dev.Close() })
	return dev
}

func checkWorks(t *testing.T, dev *core.Device) {
	t.Helper()
	x := core.FromSlice(dev, []float32{1, 2, 3}, 3)
	if got, err := core.ToSlice[float32](t.Context(), core.Add(x, x)); err != nil || !slices.Equal(got, []float32{2, 4, 6}) {
		t.Fatalf("got %v, %v", got, err)
	}
}

func TestAnIllegalAddressIsSurvived(t *testing.T) {
	dev, bystander := open(t, "faulty"), open(t, "faulty")
	x := core.Ones(dev, core.F32, 100)
	err := core.CumSum(x, 0).Err(t.Context())
	if !errors.Is(err, core.ErrBackendLost) || !strings.Contains(err.Error(), "illegal memory access") && !strings.Contains(err.Error(), "SIGSEGV") {
		t.Errorf("got %v, want a lost backend and the cause", err)
	}
	t.Log(err)
	if err := x.Err(t.Context()); !errors.Is(err, core.ErrBackendLost) {
		t.Errorf("an earlier tensor gives %v", err)
	}
	checkWorks(t, bystander)
	checkWorks(t, open(t, "faulty"))
}

// The test takes all that the GPU has, so other programs on it go short for a moment.
func TestAFullGPUGoesOn(t *testing.T) {
	gputest.NeedGPU(t)
	dev := open(t, underTest.Name())
	a := core.Ones(dev, core.BF16, 512, 512)
	hoard := dev.NewScope()
	var held []*core.Tensor
	for size := 1 << 32; size >= 1<<20; {
		x := core.Zeros(hoard, core.U8, size)
		if err := x.Err(t.Context()); errors.Is(err, core.ErrOutOfMemory) {
			size /= 4
		} else {
			gputest.Check(t, err)
			held = append(held, x)
		}
	}
	// These need a new kernel and the BLAS library, which take memory of their own.
	for _, y := range []*core.Tensor{core.Exp(core.Slice(a, 0, 0, 1)), core.MatMul(a, a)} {
		if err := y.Err(t.Context()); err != nil && !errors.Is(err, core.ErrOutOfMemory) {
			t.Errorf("with no memory left: %v", err)
		}
	}
	runtime.KeepAlive(held)
	hoard.Close()
	got, err := core.ToSlice[float32](t.Context(), core.Cast(core.Min(core.MatMul(a, a)), core.F32))
	if err != nil || got[0] != 512 {
		t.Errorf("afterwards: %v, %v", got, err)
	}
}

func TestMemoryStaysFlatOnTheGPU(t *testing.T) {
	gputest.NeedGPU(t)
	dev := open(t, underTest.Name())
	x, w := core.Ones(dev, core.BF16, 64, 256), core.Ones(dev, core.BF16, 256, 256)
	layer := func(in ...*core.Tensor) []*core.Tensor {
		return []*core.Tensor{core.Softmax(core.CumSum(core.Linear(core.RMSNorm(in[0], nil, 1e-6), w, nil), 0), -1)}
	}
	compiled := core.Compile(layer)
	defer compiled.Free()
	heldAfter := func(rounds int) int {
		for i := range rounds {
			scope := dev.NewScope()
			in := core.Add(core.Zeros(scope, core.BF16, 1), core.Slice(x, 0, 0, 61+i%4))
			layer(compiled.Call(in)...)
			scope.Close()
		}
		stats, err := dev.Memory(t.Context())
		gputest.Check(t, err)
		return stats.InUse + stats.Pooled
	}
	if early, late := heldAfter(1000), heldAfter(30000); late > early {
		t.Errorf("the device held %d bytes, and later %d", early, late)
	}
	checkWorks(t, dev)
}
