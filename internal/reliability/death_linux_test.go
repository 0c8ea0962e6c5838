package reliability

import (
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/tenon/tenon/core"
)

func TestDeathFailsEveryCall(t *testing.T) {
	for name, carrier := range carriers {
		t.Run(name, func(t *testing.T) {
			for fault, cause := range map[string]string{
				"panic":         "a planted panic",
				"stray pointer": "unexpected fault address",
				"driver error":  "an illegal memory access",
				"exit":          "exit status 0",
				"kill":          "killed",
			} {
				t.Run(fault, func(t *testing.T) {
					// The race detector otherwise sleeps for a second before a clean exit.
					dev := open(t, "faulty", carrier, core.WithEnv("GORACE=atexit_sleep_ms=0"))
					stale := core.Ones(dev, core.F32, 4)
					ctx, cancel := context.WithTimeout(t.Context(), time.Second)
					defer cancel()
					wantError(t, order(dev, fault).Err(ctx), core.ErrBackendLost, cause)
					wantError(t, work(ctx, dev, 0, 1<<20), core.ErrBackendLost, cause)
					wantError(t, dev.Sync(t.Context()), core.ErrBackendLost, cause)

					fresh := open(t, "faulty", carrier)
					x := core.Ones(fresh, core.F32, 4)
					_, err := core.ToSlice[float32](t.Context(), stale)
					wantError(t, err, core.ErrBackendLost)
					if core.Add(x, stale).Err(t.Context()) == nil {
						t.Error("a new device took a stale tensor")
					}
					stale.Free()
					must(t, x.Err(t.Context()))
				})
			}
		})
	}
}

func TestFrozenBackendHoldsNoOneUp(t *testing.T) {
	t.Parallel()
	for name, carrier := range carriers {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dev := open(t, "faulty", carrier)
			x := core.Ones(dev, core.F32, 4)
			transposed := core.T(core.Ones(dev, core.F32, 2, 2))
			must(t, syscall.Kill(pidOf(dev), syscall.SIGSTOP))

			var stuck sync.WaitGroup
			var stop atomic.Bool
			var queued atomic.Int64
			stuck.Go(func() {
				for ; !stop.Load(); queued.Add(1) {
					core.Add(x, x).Free()
				}
			})
			stuck.Go(func() { wantError(t, work(t.Context(), dev, 0, 16<<20), core.ErrBackendLost) })
			stuck.Go(func() { wantError(t, dev.Sync(t.Context()), core.ErrBackendLost) })
			for last := int64(0); last == 0 || last != queued.Load(); time.Sleep(100 * time.Millisecond) {
				last = queued.Load() // the queue is full when this stops rising
			}

			for _, wait := range []func(context.Context) error{
				dev.Sync,
				x.Err,
				func(ctx context.Context) error { _, err := core.ToSlice[float32](ctx, x); return err },
				func(ctx context.Context) error { _, err := core.ToSlice[float32](ctx, transposed); return err },
				func(ctx context.Context) error { _, err := dev.Memory(ctx); return err },
			} {
				ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
				wantError(t, wait(ctx), context.DeadlineExceeded)
				cancel()
			}

			stop.Store(true)
			must(t, dev.Close())
			stuck.Wait()
			if running(pidOf(dev)) {
				t.Error("the backend outlived Close")
			}
		})
	}
}

func TestCloseDoesNotWaitForWork(t *testing.T) {
	t.Parallel()
	dev := open(t, "faulty")
	x := order(dev, "hang")
	time.AfterFunc(50*time.Millisecond, func() { _ = dev.Close() })
	wantError(t, x.Err(t.Context()), core.ErrBackendLost, "closed")
}

func TestContextEndsOpen(t *testing.T) {
	for _, name := range []string{"faulty", "auto"} {
		for _, patience := range []time.Duration{0, time.Millisecond, 100 * time.Millisecond} {
			checkLeaks := watchLeaks(t)
			ctx, cancel := context.WithTimeout(t.Context(), patience)
			_, err := core.Open(ctx, name, silent, quirk("hangs"))
			wantError(t, err, context.DeadlineExceeded)
			cancel()
			checkLeaks()
		}
	}
}

func TestKillsAtRandomMoments(t *testing.T) {
	for name, carrier := range carriers {
		t.Run(name, func(t *testing.T) {
			defer watchLeaks(t)()
			random := rand.New(rand.NewPCG(1, 2))
			var checked atomic.Int64
			kills := sized(10, 250)
			for range kills {
				dev, err := core.Open(t.Context(), "faulty", silent, carrier)
				must(t, err)
				var workers sync.WaitGroup
				var killed atomic.Bool
				for worker := range 16 {
					workers.Go(func() {
						for round := 0; ; round++ {
							// Sizes run from one element to more than a transfer's chunk.
							if err := work(t.Context(), dev, worker*1000+round, 1<<((worker+round*round)%21)); err != nil {
								if wantError(t, err, core.ErrBackendLost); !killed.Load() {
									t.Errorf("before the kill, got %v", err)
								}
								return
							}
							checked.Add(1)
						}
					})
				}
				// Counting results puts the kill amid the work, however busy the machine is.
				for due := checked.Load() + random.Int64N(64); checked.Load() < due && !t.Failed(); {
					time.Sleep(100 * time.Microsecond)
				}
				time.Sleep(time.Duration(random.Int64N(int64(time.Millisecond))))
				killed.Store(true)
				must(t, syscall.Kill(pidOf(dev), syscall.SIGKILL))
				workers.Wait()
				must(t, dev.Close())
			}
			t.Logf("%d kills, %d checked results", kills, checked.Load())
		})
	}
}

// A census counts what a device takes from its host.
type census struct{ descriptors, segments, goroutines, children int }

func takeCensus(t *testing.T) census {
	t.Helper()
	descriptors, err := os.ReadDir("/proc/self/fd")
	must(t, err)
	maps, err := os.ReadFile("/proc/self/maps")
	must(t, err)
	c := census{len(descriptors), strings.Count(string(maps), "memfd:tenon"), runtime.NumGoroutine(), 1}
	if _, err := syscall.Wait4(-1, nil, syscall.WNOHANG, nil); errors.Is(err, syscall.ECHILD) {
		c.children = 0
	}
	return c
}

// watchLeaks returns a check that the process holds no more than it does now. It is not for parallel tests.
func watchLeaks(t *testing.T) (check func()) {
	t.Helper()
	must(t, open(t, "cpu").Close()) // the runtime opens some descriptors on first use
	before := takeCensus(t)
	return func() {
		t.Helper()
		var now census
		defer func() {
			if t.Failed() {
				t.Logf("had %+v, and has %+v", before, now)
			}
		}()
		eventually(t, "all is released", func() bool {
			now = takeCensus(t)
			return now.descriptors <= before.descriptors && now.segments <= before.segments &&
				now.goroutines <= before.goroutines && now.children == 0
		})
	}
}
