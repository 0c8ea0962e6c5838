package reliability

import (
	"errors"
	"sync"
	"testing"

	"github.com/tenon/tenon/core"
)

func inParallel(n int, do func(worker int)) {
	var workers sync.WaitGroup
	for worker := range n {
		workers.Go(func() { do(worker) })
	}
	workers.Wait()
}

func TestOneGoroutinesErrorReachesNoOther(t *testing.T) {
	dev := open(t, target(), core.WithMemoryLimit(64*mebibyte))
	table := core.FromSlice(dev, []int32{0, 10, 20, 30}, 4)
	number := func(scope *core.Scope, n int) *core.Tensor { return core.FromSlice(scope, []int32{int32(n)}, 1) }
	jobs := []struct {
		kind error
		make func(scope *core.Scope, n int) *core.Tensor
	}{
		{nil, func(s *core.Scope, n int) *core.Tensor { return core.Gather(table, number(s, n), 0) }},
		{nil, func(s *core.Scope, n int) *core.Tensor { return core.Div(number(s, 20*n), number(s, 2)) }},
		{core.ErrIndex, func(s *core.Scope, n int) *core.Tensor { return core.Gather(table, number(s, 4+n), 0) }},
		{core.ErrArithmetic, func(s *core.Scope, _ int) *core.Tensor { return core.Div(table, number(s, 0)) }},
		{core.ErrShape, func(s *core.Scope, _ int) *core.Tensor { return core.Add(table, core.Ones(s, core.I32, 3)) }},
		{core.ErrOutOfMemory, func(s *core.Scope, _ int) *core.Tensor { return core.Ones(s, core.I32, 64*mebibyte) }},
	}
	inParallel(18, func(worker int) {
		job := jobs[worker%len(jobs)]
		for range 5 {
			scope := dev.NewScope()
			// Together the workers leave more failures unread than the backend has slots for.
			results := make([]*core.Tensor, 40)
			for i := range results {
				results[i] = core.Neg(job.make(scope, i%4))
			}
			for i, result := range results {
				got, err := core.ToSlice[int32](t.Context(), result)
				if !errors.Is(err, job.kind) || err == nil && got[0] != int32(-10*(i%4)) {
					t.Errorf("worker %d got %v and error %v, want an error of kind %v", worker, got, err, job.kind)
					return
				}
			}
			scope.Close()
		}
	})
	table.Free()
	if stats := memory(t, dev); stats.InUse != 0 {
		t.Errorf("all scopes have closed, but the device has %+v", stats)
	}
}

func TestFreeAndCloseRaceWithUse(t *testing.T) {
	dev := open(t, target())
	for round := range 200 {
		scope := dev.NewScope()
		x := core.FromSlice(scope, []float32{float32(round)}, 1)
		inParallel(6, func(worker int) {
			switch {
			case worker == 2 && round%2 == 0:
				x.Free()
			case worker == 3:
				scope.Close()
			default:
				got, err := core.ToSlice[float32](t.Context(), core.Add(x, x))
				if err != nil {
					wantError(t, err, core.ErrArgument, "after Free")
				} else if got[0] != float32(2*round) {
					t.Errorf("round %d gave %v", round, got)
				}
			}
		})
	}
	if stats := memory(t, dev); stats.InUse != 0 {
		t.Errorf("all scopes have closed, but the device has %+v", stats)
	}
}

func TestDevicesWorkSideBySide(t *testing.T) {
	devices := []*core.Device{open(t, target()), open(t, target()), open(t, "faulty", carriers["grpc"])}
	doomed := open(t, "faulty")
	inParallel(2*len(devices), func(worker int) {
		dev, next := devices[worker%len(devices)], devices[(worker+1)%len(devices)]
		order(doomed, "panic")
		for round := range 20 {
			x := core.FromSlice(dev, []float32{float32(round)}, 1)
			moved := core.CopyTo(t.Context(), next, x)
			wantError(t, core.Add(x, moved).Err(t.Context()), core.ErrArgument, "two devices")
			got, err := core.ToSlice[float32](t.Context(), moved)
			if err := errors.Join(err, work(t.Context(), dev, round, 1<<round)); err != nil || got[0] != float32(round) {
				t.Errorf("got %v and error %v", got, err)
			}
		}
	})
}
