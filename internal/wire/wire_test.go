package wire

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/internal/ring"
)

// A model is a [Handler] on plain slices, which notes the calls that move no data.
type model struct {
	memory map[Handle][]byte
	// The race detector cannot see the order that shared memory gives.
	mu    sync.Mutex
	plans []*op.Plan
	calls []string

	quiet   bool
	failure *op.Error
	// frozen, if it is set, holds up each read until it is closed.
	frozen chan struct{}
}

func (m *model) note(name string, id uint64, places []Place) error {
	if !m.quiet {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.calls = append(m.calls, fmt.Sprint(name, " ", id, places))
	}
	return nil
}

func (m *model) Define(id PlanID, plan *op.Plan) error {
	if !m.quiet {
		m.plans = append(m.plans, plan)
	}
	return m.note("define", uint64(id), nil)
}

func (m *model) Forget(id PlanID) error              { return m.note("forget", uint64(id), nil) }
func (m *model) Run(id PlanID, places []Place) error { return m.note("run", uint64(id), places) }
func (m *model) Free(handle Handle) error            { return m.note("free", uint64(handle), nil) }
func (m *model) Idle() error                         { return m.note("idle", 0, nil) }
func (m *model) Trace(path string) error             { return m.note(path, 0, nil) }
func (*model) Sync() error                           { return nil }
func (*model) Stats() MemoryStats                    { return MemoryStats{InUse: 1, Pooled: 2, Peak: 1 << 40} }

func (m *model) Alloc(handle Handle, bytes int) error {
	if m.memory == nil {
		m.memory = make(map[Handle][]byte)
	}
	m.memory[handle] = make([]byte, bytes)
	return nil
}

func (m *model) Write(dst Place, src []byte) error {
	copy(m.memory[dst.Handle][dst.Offset:], src)
	return nil
}

func (m *model) Read(dst []byte, src Place) (*op.Error, error) {
	if m.frozen != nil {
		<-m.frozen
	}
	copy(dst, m.memory[src.Handle][src.Offset:])
	return m.failure, nil
}

// A medium makes both ends of a carrier, and any staging memory.
type medium func(testing.TB) (host, backend io.ReadWriteCloser, staging []byte)

func overStream(testing.TB) (host, backend io.ReadWriteCloser, staging []byte) {
	host, backend = net.Pipe()
	return host, backend, nil
}

func overRing(tb testing.TB) (host, backend io.ReadWriteCloser, staging []byte) {
	tb.Helper()
	file, err := ring.Create(StagingBytes)
	if errors.Is(err, errors.ErrUnsupported) {
		tb.Skip("this system has no shared ring")
	}
	must(tb, err)
	defer file.Close()
	segment, err := ring.Map(file, StagingBytes)
	must(tb, err)
	tb.Cleanup(func() { must(tb, segment.Unmap()) })
	const spin = 30 * time.Microsecond
	return segment.Parent(spin), segment.Child(spin), segment.Bulk
}

var media = map[string]medium{"stream": overStream, "ring": overRing}

func newTestClient(carrier io.ReadWriteCloser, staging []byte) *Client {
	alive, end := context.WithCancelCause(context.Background())
	abort := func(err error) { end(op.Errorf(op.ErrBackendLost, "%v", err)) }
	return NewClient(Link{Carrier: carrier, Staging: staging, Alive: alive, Abort: abort})
}

func connect(tb testing.TB, over medium, handler Handler) *Client {
	tb.Helper()
	host, backend, staging := over(tb)
	served := make(chan error)
	go func() { served <- Serve(backend, staging, handler) }()
	c := newTestClient(host, staging)
	tb.Cleanup(func() {
		c.link.Abort(io.EOF)
		c.Wait()
		must(tb, <-served)
	})
	return c
}

func must(tb testing.TB, errs ...error) {
	tb.Helper()
	if err := errors.Join(errs...); err != nil {
		tb.Fatal(err)
	}
}

func randomBytes(seed byte, n int) []byte {
	b := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(b)
	return b
}

var (
	someView = op.View{Buffer: 1, DType: dtype.BF16, Shape: []int{2, 3}, Strides: []int{-3, 1}, Offset: 3}
	someMap  = &op.Map{
		Shape: []int{2, 3}, Inputs: []op.View{someView, someView}, Outputs: []op.View{someView},
		Nodes:  []op.Node{{Code: op.Load, DType: dtype.BF16}, {Code: op.Const, DType: dtype.F64, Imm: 1<<64 - 1}},
		Stores: []op.Store{{Value: 1}},
	}
	everyStep = &op.Plan{
		Name: "every step", Replay: true, Buffers: []op.Buffer{{Role: op.Argument}, {Role: op.Result, Bytes: 12}},
		Faults: []op.Error{{Kind: op.ErrIndex, Op: "gather", Cause: "out of range"}},
		Steps: []op.Step{
			&op.Scan{Combine: op.Add, In: someView}, &op.MatMul{A: someView, Alpha: 0.5}, &op.Sort{Descending: true},
			&op.ScatterAdd{Into: someView}, &op.Call{Operator: "add", Attrs: []byte("{}"), Body: []op.Step{someMap}},
		},
	}
)

func TestCommandsArriveInOrder(t *testing.T) {
	for name, over := range media {
		t.Run(name, func(t *testing.T) {
			m := new(model)
			c := connect(t, over, m)
			long := &op.Plan{Name: strings.Repeat("x", 5<<20)}
			must(t, c.Define(1, everyStep), c.Run(t.Context(), 1, []Place{{7, -8}, {1<<64 - 1, 1 << 50}}), c.Define(2, long), c.Free(7))
			if err := c.Define(3, &op.Plan{Steps: []op.Step{(*op.Map)(nil)}}); !errors.Is(err, op.ErrArgument) {
				t.Errorf("a plan that cannot be encoded gave %v", err)
			}
			must(t, c.Define(4, everyStep), c.Run(t.Context(), 4, nil), c.Forget(1))
			stats, err := c.Stats(t.Context())
			must(t, err)
			m.mu.Lock()
			defer m.mu.Unlock()
			want := []string{
				"define 1 []", "run 1 [{7 -8} {18446744073709551615 1125899906842624}]",
				"define 2 []", "free 7 []", "define 4 []", "run 4 []", "forget 1 []",
			}
			if !slices.Equal(m.calls, want) || stats != m.Stats() {
				t.Errorf("got calls %q and stats %v", m.calls, stats)
			}
			if !reflect.DeepEqual(m.plans, []*op.Plan{everyStep, long, everyStep}) {
				t.Error("a plan changed on the way")
			}
		})
	}
}

func TestConcurrentTransfersOfEverySize(t *testing.T) {
	for name, over := range media {
		t.Run(name, func(t *testing.T) {
			c := connect(t, over, new(model))
			var group sync.WaitGroup
			for i, size := range []int{0, 1, inlineBytes, inlineBytes + 1, slotBytes, slotBytes + 1, 3 * slotBytes, StagingBytes + 5} {
				group.Go(func() {
					at := Place{Handle(i + 1), 3}
					want, got := randomBytes(byte(i), size), make([]byte, size)
					err := errors.Join(c.Alloc(at.Handle, size+3), c.Write(t.Context(), at, want), c.Read(t.Context(), got, at))
					if err != nil || !bytes.Equal(got, want) {
						t.Errorf("%d bytes came back changed, with error %v", size, err)
					}
				})
			}
			group.Wait()
		})
	}
}

func TestFailureCrosses(t *testing.T) {
	for name, over := range media {
		t.Run(name, func(t *testing.T) {
			want := &op.Error{Kind: op.ErrIndex, Op: "gather(f32[2])", Cause: "out of range"}
			c := connect(t, over, &model{failure: want})
			for i, size := range []int{0, 2*slotBytes + 1} {
				must(t, c.Alloc(Handle(i), size))
				if err := c.Read(t.Context(), make([]byte, size), Place{Handle: Handle(i)}); !reflect.DeepEqual(err, want) {
					t.Errorf("a read of %d bytes gave %v", size, err)
				}
			}
			must(t, c.Sync(t.Context()))
		})
	}
}

func TestLateRepliesHarmNothing(t *testing.T) {
	for name, over := range media {
		t.Run(name, func(t *testing.T) {
			m := &model{frozen: make(chan struct{})}
			c := connect(t, over, m)
			const size = 2 * inlineBytes
			must(t, c.Alloc(1, size), c.Write(t.Context(), Place{Handle: 1}, randomBytes(1, size)), c.Alloc(2, size))
			abandoned := make([]byte, size)
			for range 2 * slotCount {
				ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
				if err := c.Read(ctx, abandoned, Place{Handle: 1}); !errors.Is(err, context.DeadlineExceeded) {
					t.Errorf("a read from a frozen backend gave %v", err)
				}
				cancel()
			}
			time.AfterFunc(10*time.Millisecond, func() { close(m.frozen) })
			want, got := randomBytes(2, size), make([]byte, size)
			must(t, c.Write(t.Context(), Place{Handle: 2}, want), c.Read(t.Context(), got, Place{Handle: 2}))
			if !bytes.Equal(got, want) || !bytes.Equal(abandoned, make([]byte, size)) {
				t.Error("an abandoned read's data landed somewhere")
			}
		})
	}
}

func TestFullQueueHoldsUpNoContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		host, _, _ := overStream(t)
		c := newTestClient(host, nil)
		stuck := make(chan error)
		go func() {
			var err error
			for err == nil {
				err = c.Run(t.Context(), 1, nil)
			}
			stuck <- err
		}()
		synctest.Wait()
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		for _, err := range []error{c.Sync(ctx), c.Run(ctx, 1, nil), c.Write(ctx, Place{}, nil)} {
			if !errors.Is(err, context.DeadlineExceeded) {
				t.Errorf("a call with a deadline gave %v", err)
			}
		}
		must(t, c.Free(1), c.Forget(1))
		c.link.Abort(io.EOF)
		if err := <-stuck; !errors.Is(err, op.ErrBackendLost) {
			t.Errorf("the stuck sender got %v", err)
		}
		c.Wait()
	})
}

func TestIdleComesOnceAndNotDuringWork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := &model{frozen: make(chan struct{})}
		c := connect(t, overStream, m)
		time.AfterFunc(time.Minute, func() { close(m.frozen) })
		must(t, c.Read(t.Context(), nil, Place{}), c.Free(1))
		time.Sleep(time.Minute)
		must(t, c.Sync(t.Context()))
		if want := []string{"free 1 []", "idle 0 []"}; !slices.Equal(m.calls, want) {
			t.Errorf("got calls %q, want %q", m.calls, want)
		}
	})
}

func TestRunAndFreeDoNotAllocate(t *testing.T) {
	c := connect(t, overRing, &model{quiet: true})
	if n := testing.AllocsPerRun(1000, func() { must(t, c.Run(t.Context(), 1, []Place{{1, 0}, {2, 0}, {3, 0}}), c.Free(3)) }); n != 0 {
		t.Errorf("got %v allocations", n)
	}
}

func BenchmarkRun(b *testing.B) {
	c := connect(b, overRing, &model{quiet: true})
	for b.Loop() {
		if err := c.Run(b.Context(), 1, []Place{{1, 0}, {2, 0}, {3, 0}}); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkDefine(b *testing.B) {
	c := connect(b, overRing, &model{quiet: true})
	plan := &op.Plan{Name: "add", Buffers: everyStep.Buffers, Steps: []op.Step{someMap}}
	for b.Loop() {
		must(b, c.Define(1, plan))
	}
}

func BenchmarkSync(b *testing.B) {
	c := connect(b, overRing, &model{quiet: true})
	for b.Loop() {
		if err := c.Sync(b.Context()); err != nil {
			b.Fatal(err)
		}
	}
}
