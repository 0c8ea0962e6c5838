package reliability

import (
	"os"
	"runtime"
	"runtime/debug"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/tenon/tenon/core"
)

const mebibyte = 1 << 20

func memory(tb testing.TB, dev *core.Device) core.MemoryStats {
	tb.Helper()
	stats, err := dev.Memory(tb.Context())
	must(tb, err)
	return stats
}

func TestLoopWithoutFreeIsBounded(t *testing.T) {
	for name, test := range map[string]struct{ limit, bound int }{
		"under a limit": {16 * mebibyte, 16 * mebibyte},
		"with no limit": {0, 320 * mebibyte},
	} {
		t.Run(name, func(t *testing.T) {
			dev := open(t, target(), core.WithMemoryLimit(test.limit))
			one := core.Ones(dev, core.F32, mebibyte/4)
			sum, rounds := one, 3*test.bound/mebibyte
			for range rounds {
				sum = core.Add(sum, one)
			}
			if got := first(t, sum); got != float32(rounds+1) {
				t.Errorf("got the sum %v after %d rounds", got, rounds)
			}
			if stats := memory(t, dev); stats.Peak > test.bound {
				t.Errorf("the device reached %+v", stats)
			}
		})
	}
}

func TestDeviceOutlivesExhaustedMemory(t *testing.T) {
	limited, whole := open(t, target(), core.WithMemoryLimit(8*mebibyte)), open(t, target())
	for dev, size := range map[*core.Device]int{limited: 8 * mebibyte, whole: whole.Info().MemoryBytes} {
		small := core.Ones(dev, core.F32, 4)
		huge := core.Ones(dev, core.U8, size+1)
		wantError(t, huge.Err(t.Context()), core.ErrOutOfMemory)
		_, err := core.ToBytes(t.Context(), core.Add(huge, huge))
		wantError(t, err, core.ErrOutOfMemory)
		must(t, small.Err(t.Context()))
		must(t, work(t.Context(), dev, 0, 1<<16))
	}
	wantError(t, work(t.Context(), limited, 0, 4*mebibyte), core.ErrOutOfMemory)
}

func TestFailedTensorsStartNoCollections(t *testing.T) {
	dev := open(t, target(), core.WithMemoryLimit(8*mebibyte))
	held := []*core.Tensor{core.Ones(dev, core.U8, 5*mebibyte), core.Ones(dev, core.U8, 5*mebibyte), core.Ones(dev, core.U8, 9*mebibyte)}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for range 20 {
		core.Ones(dev, core.F32).Free()
	}
	if runtime.ReadMemStats(&after); after.NumForcedGC != before.NumForcedGC {
		t.Errorf("20 small operators started %d collections", after.NumForcedGC-before.NumForcedGC)
	}
	wantError(t, held[1].Err(t.Context()), core.ErrOutOfMemory)
	must(t, held[0].Err(t.Context()))
}

func TestFreedMemoryServesAnySize(t *testing.T) {
	dev := open(t, target(), core.WithMemoryLimit(8*mebibyte))
	for _, size := range []int{1 << 10, mebibyte, 7 * mebibyte, 1 << 10} {
		scope := dev.NewScope()
		tensors := make([]*core.Tensor, 7*mebibyte/size)
		for i := range tensors {
			tensors[i] = core.Ones(scope, core.U8, size)
		}
		if stats := memory(t, dev); stats.InUse != 7*mebibyte {
			t.Errorf("7 MiB in tensors of %d bytes count as %+v", size, stats)
		}
		must(t, tensors[len(tensors)-1].Err(t.Context()))
		runtime.KeepAlive(tensors)
		scope.Close()
		if stats := memory(t, dev); stats.InUse != 0 || stats.Pooled < 7*mebibyte || stats.Peak < 7*mebibyte {
			t.Errorf("after their scope closed, tensors of %d bytes count as %+v", size, stats)
		}
	}
}

func TestUseAfterFree(t *testing.T) {
	dev := open(t, target())
	x := core.FromSlice(dev, []float32{1, 2}, 2)
	view, queued := core.Reshape(x, 1, 2), core.Add(x, x)
	x.Free()
	x.Free()
	core.FromSlice(dev, []float32{8, 9}, 2) // would take the block, had it been released
	wantError(t, x.Err(t.Context()), core.ErrArgument, "after Free")
	wantError(t, core.Add(x, view).Err(t.Context()), core.ErrArgument, "after Free")
	wantError(t, core.CopyInto(x, queued).Err(t.Context()), core.ErrArgument, "after Free")
	if first(t, view) != 1 || first(t, queued) != 2 {
		t.Error("Free changed a view, or work that was already queued")
	}
}

// mixedOperators is how many operators [mixedRound] calls.
const mixedOperators = 10

// mixedRound varies its shapes enough to cycle the cache of plans, and gives up its tensors in each of the three ways.
func mixedRound(dev *core.Device, round int) (sum *core.Tensor, want float32) {
	scope := dev.NewScope()
	defer scope.Close()
	length := 1 + round%8
	if round%16 == 0 {
		length = 1 + round/16%1500
	}
	x := core.FromSlice(scope, make([]float32, 2*length), 2, length)
	dropped := core.Exp(core.Zeros(dev, core.F32, length))
	y := core.Add(x, dropped)
	x.Free()
	product := core.MatMul(y, core.T(y))
	picked := core.Gather(product, core.FromSlice(scope, []int64{int64(round % 3)}, 1), 0) // a third of these fail
	picked.Free()
	return scope.Keep(core.Sum(product)), float32(4 * length)
}

func TestMemoryStaysFlat(t *testing.T) {
	dev := open(t, target())
	backend := onlyChild(t)
	rounds := sized(10_000, 10_000_000/mixedOperators)
	// Each side's figure is the most that it held, which a collector's rhythm does not change.
	run := func(rounds int) (resident [2]int) {
		for round := range rounds {
			sum, want := mixedRound(dev, round)
			if round%500 == 0 {
				if got := first(t, sum); got != want {
					t.Fatalf("round %d gave %v, want %v", round, got, want)
				}
				for side, pid := range []int{os.Getpid(), backend} {
					resident[side] = max(resident[side], procNumber(t, pid, statResident)*os.Getpagesize())
				}
			}
			sum.Free()
		}
		return resident
	}
	debug.FreeOSMemory() // what earlier tests left would hide growth
	early, late := run(rounds/2), run(rounds/2)
	t.Logf("over %d operators, the host went from %d MiB to %d, and the backend from %d to %d",
		rounds*mixedOperators, early[0]/mebibyte, late[0]/mebibyte, early[1]/mebibyte, late[1]/mebibyte)
	if late[0] > early[0]+16*mebibyte || late[1] > early[1]+16*mebibyte {
		t.Error("memory grew")
	}
	eventually(t, "no tensor is left", func() bool {
		runtime.GC()
		return memory(t, dev).InUse == 0
	})
}

func TestIdleDeviceReturnsItsPool(t *testing.T) {
	t.Parallel()
	var log logBook
	dev := open(t, target(), log.at(hclog.Debug))
	core.FromSlice(dev, make([]byte, mebibyte), mebibyte).Free()
	time.Sleep(4 * time.Second) // asking would count as use
	log.await(t, "returning pooled memory")
	if stats := memory(t, dev); stats != (core.MemoryStats{Peak: mebibyte}) {
		t.Errorf("the idle device has %+v", stats)
	}
}
