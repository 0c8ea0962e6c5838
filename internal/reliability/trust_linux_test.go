package reliability

import (
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"github.com/hashicorp/go-hclog"

	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/internal/process"
	"github.com/tenon/tenon/internal/wire"
)

func TestAnotherUserCannotReadTheSegment(t *testing.T) {
	if os.Getuid() != 0 {
		t.Skip("only root can act as another user")
	}
	// The segment has no name but this one.
	segment := fmt.Sprintf("/proc/%d/fd/4", pidOf(open(t, "faulty")))
	for user, allowed := range map[uint32]bool{0: true, 65534: false} {
		cmd := exec.CommandContext(t.Context(), "head", "-c1", segment)
		cmd.Dir, cmd.SysProcAttr = "/", &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: user, Gid: user, NoSetGroups: true}}
		if err := cmd.Run(); cmd.Process == nil {
			t.Skipf("this system cannot run a program as user %d: %v", user, err)
		} else if (err == nil) != allowed {
			t.Errorf("user %d read the segment with the error %v", user, err)
		}
	}
}

// copyPlan copies four floats from an argument, at a stride, to a result.
func copyPlan(stride, resultBytes int) *op.Plan {
	var b op.Builder
	b.Keep(b.Clone(b.Argument(op.View{DType: core.F32, Shape: []int{4}, Strides: []int{stride}})))
	b.Plan.Buffers[1].Bytes = resultBytes
	return &b.Plan
}

// The commands come from below the public API, which sends no bad one.
func TestBackendChecksHandlesAndLengths(t *testing.T) {
	held, unknown := wire.Place{Handle: 1}, wire.Place{Handle: 9}
	at := func(offset int) wire.Place { return wire.Place{Handle: 1, Offset: offset} }
	run := func(plan *op.Plan, on ...wire.Place) func(wire.Queue) error {
		return func(q wire.Queue) error { return errors.Join(q.Define(1, plan), q.Run(background, 1, on)) }
	}
	for _, test := range []struct {
		complaint string
		send      func(wire.Queue) error
	}{
		{"", run(copyPlan(1, 16), held, unknown)},
		{"outside an allocation", run(copyPlan(2, 16), held, unknown)},
		{"outside an allocation", run(copyPlan(-1, 16), held, unknown)},
		{"outside an allocation", run(copyPlan(1, 16), at(math.MaxInt-3), unknown)},
		{"misplaced", run(copyPlan(0, 16), at(1), unknown)},
		{"of a buffer of 12", run(copyPlan(1, 12), held, unknown)},
		{"bad allocation", run(copyPlan(1, 16), held, held)},
		{"with 1 places", run(copyPlan(1, 16), held)},
		{"unknown plan", func(q wire.Queue) error { return q.Run(background, 7, nil) }},
		{"unknown handle", func(q wire.Queue) error { return errors.Join(q.Free(1), q.Free(1)) }},
		{"unknown handle", func(q wire.Queue) error { return q.Read(background, nil, unknown) }},
		{"outside an allocation", func(q wire.Queue) error { return q.Read(background, make([]byte, 17), held) }},
		{"outside an allocation", func(q wire.Queue) error { return q.Write(background, at(-1), []byte{1}) }},
		{"bad allocation", func(q wire.Queue) error { return q.Alloc(2, math.MaxInt) }},
	} {
		backend, err := process.Start(t.Context(), process.Executable{Name: "cpu"}, process.Config{Log: hclog.NewNullLogger()})
		must(t, err)
		queue, _, err := backend.Open(t.Context(), 0, 0)
		must(t, err)
		if err = errors.Join(queue.Alloc(1, 16), test.send(queue), queue.Sync(t.Context())); test.complaint == "" {
			must(t, err)
		} else {
			wantError(t, err, core.ErrBackendLost, test.complaint)
		}
		must(t, backend.Close())
	}
}
