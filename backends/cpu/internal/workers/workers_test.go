package workers

import (
	"sync/atomic"
	"testing"
	"time"
)

func TestEveryTaskRunsOnceOnAnInvitedWorker(t *testing.T) {
	pool := New(5)
	defer pool.Close()
	for round := range 600 {
		threads, tasks := 1+round%7, round%23
		if round%100 == 0 {
			time.Sleep(5 * patience)
		}
		runs := make([]int, tasks)
		busy := make([]atomic.Bool, min(threads, pool.Size()))
		pool.Run(threads, tasks, func(worker, task int) {
			if busy[worker].Swap(true) {
				t.Errorf("worker %d runs two tasks at once", worker)
			}
			runs[task]++
			busy[worker].Store(false)
		})
		for task, count := range runs {
			if count != 1 {
				t.Fatalf("%d threads, %d tasks: task %d ran %d times", threads, tasks, task, count)
			}
		}
	}
}

func TestSleepersWake(t *testing.T) {
	pool := New(2)
	defer pool.Close()
	for !pool.helpers[0].asleep.Load() {
		time.Sleep(patience)
	}
	// Each task needs the other to start, and the helper's ends only once the caller sleeps.
	meet, helped := make(chan struct{}), false
	pool.Run(2, 2, func(worker, _ int) {
		if worker == 0 {
			<-meet
			return
		}
		close(meet)
		for !pool.caller.asleep.Load() {
			time.Sleep(patience)
		}
		helped = true
	})
	if !helped {
		t.Error("Run returned before its helper was done")
	}
}

func TestRunDoesNotAllocate(t *testing.T) {
	pool := New(2)
	defer pool.Close()
	if allocations := testing.AllocsPerRun(100, func() { pool.Run(2, 8, func(_, _ int) {}) }); allocations != 0 {
		t.Errorf("Run allocates %v times", allocations)
	}
}
