package reliability

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/tenon/tenon/core"
)

var background = context.Background()

// sized returns full under TENON_FULL, and otherwise short.
func sized(short, full int) int {
	if os.Getenv("TENON_FULL") != "" {
		return full
	}
	return short
}

// target is the backend for the tests that plant no fault. A GPU's must be installed as an executable.
func target() string { return cmp.Or(os.Getenv("TENON_TEST_GPU"), "cpu") }

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func wantError(t *testing.T, err, kind error, texts ...string) {
	t.Helper()
	if !errors.Is(err, kind) {
		t.Errorf("got error %v, want one of kind %q", err, kind)
		return
	}
	for _, text := range texts {
		if !strings.Contains(err.Error(), text) {
			t.Errorf("the error lacks %q: %v", text, err)
		}
	}
}

var carriers = map[string]core.OpenOption{"ring": core.WithEnv("TENON_CARRIER=ring"), "grpc": core.WithEnv("TENON_CARRIER=grpc")}

func quirk(name string) core.OpenOption { return core.WithEnv(envQuirk + "=" + name) }

var silent = core.WithLogger(hclog.NewNullLogger())

func open(tb testing.TB, name string, opts ...core.OpenOption) *core.Device {
	tb.Helper()
	dev, err := core.Open(tb.Context(), name, append([]core.OpenOption{silent}, opts...)...)
	must(tb, err)
	tb.Cleanup(func() { must(tb, dev.Close()) })
	return dev
}

// A logBook collects log lines from many goroutines.
type logBook struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *logBook) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *logBook) at(level hclog.Level) core.OpenOption {
	return core.WithLogger(hclog.New(&hclog.LoggerOptions{Output: b, Level: level}))
}

func (b *logBook) await(t *testing.T, text string) {
	t.Helper()
	eventually(t, fmt.Sprintf("the log has %q", text), func() bool {
		b.mu.Lock()
		defer b.mu.Unlock()
		return strings.Contains(b.text.String(), text)
	})
}

// eventually allows the two seconds that are promised for cleaning up.
func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for start := time.Now(); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Since(start) > 2*time.Second {
			t.Fatalf("after two seconds, it is still not so that %s", what)
		}
	}
}

// pidOf returns the process of a faulty device.
func pidOf(dev *core.Device) int {
	pid, _ := strconv.Atoi(dev.Info().Name)
	return pid
}

// order has a faulty device commit a fault.
func order(dev *core.Device, fault string) *core.Tensor {
	return core.FromSlice(dev, []byte(fault), len(fault))
}

// first returns the first element of an f32 tensor.
func first(tb testing.TB, x *core.Tensor) float32 {
	tb.Helper()
	values, err := core.ToSlice[float32](tb.Context(), x)
	must(tb, err)
	return values[0]
}

var errWrongValue = errors.New("wrong value")

// work doubles n numbers that start at seed, and checks the result.
func work(ctx context.Context, dev *core.Device, seed, n int) error {
	values, want := make([]float32, n), make([]float32, n)
	for i := range values {
		values[i], want[i] = float32(seed+i), float32(2*(seed+i))
	}
	x := core.FromSlice(dev, values, n)
	defer x.Free()
	y := core.Add(x, x)
	defer y.Free()
	got, err := core.ToSlice[float32](ctx, y)
	if err == nil && !slices.Equal(got, want) {
		return fmt.Errorf("%w in %d numbers from %d", errWrongValue, n, seed)
	}
	return err
}

// Indices into what procStat returns.
const (
	statState       = 0
	statParent      = 1
	statUserTicks   = 11
	statSystemTicks = 12
	statResident    = 21
)

// procStat returns the fields of /proc/PID/stat that follow the name, or nil if the process is gone.
func procStat(pid int) []string {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return nil
	}
	return strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
}

func procNumber(t *testing.T, pid, field int) int {
	t.Helper()
	n, err := strconv.Atoi(procStat(pid)[field])
	must(t, err)
	return n
}

// onlyChild returns the backend of a test that has opened one device, and is not parallel.
func onlyChild(t *testing.T) int {
	t.Helper()
	for _, entry := range entries(t, "/proc") {
		pid, _ := strconv.Atoi(entry.Name())
		if stat := procStat(pid); stat != nil && stat[statParent] == strconv.Itoa(os.Getpid()) {
			return pid
		}
	}
	t.Fatal("the process has no child")
	return 0
}

// running is false of a zombie, which a container without an init keeps.
func running(pid int) bool {
	stat := procStat(pid)
	return stat != nil && stat[statState] != "Z"
}
