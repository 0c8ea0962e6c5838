package sim_test

import (
	_ "embed"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/internal/gputest"
	"github.com/tenon/tenon/sdk/gpu"
	"github.com/tenon/tenon/sdk/gpu/sim"
)

//go:embed testdata/kernels.cu
var kernels string

const poison = 0xffffffff

var grid = gpu.Grid{Blocks: 8, Threads: 64, SharedBytes: 4}

// run launches a kernel over 16 words of zero.
func run(t *testing.T, entry string, grid gpu.Grid) ([]uint32, error) {
	t.Helper()
	d := gputest.Open(t, sim.Warp32)
	function, err := d.Compile(gpu.Program{Name: "test", Source: kernels, Entry: entry, MaxThreads: 64})
	gputest.Check(t, err)
	words := gputest.Upload(t, d, make([]uint32, 16))
	err = function.Launch(grid, gpu.Bytes(&words))
	return gputest.Download[uint32](t, d, words, 16), err
}

func TestBlocksCanWaitForEachOther(t *testing.T) {
	for range 2 {
		words, err := run(t, "meet<4>", grid)
		if want := []uint32{0, 101, 202, 303, 404, 505, 606, 707}; err != nil || !slices.Equal(words[8:], want) {
			t.Errorf("got %v, %v; want %v", words[8:], err, want)
		}
	}
}

func TestUnwrittenMemoryIsPoisoned(t *testing.T) {
	if words, err := run(t, "read_unwritten", grid); err != nil || words[1] != poison || words[2] != poison {
		t.Errorf("shared memory holds %x, %v", words[1:3], err)
	}
	d := gputest.Open(t, sim.Warp32)
	if word := gputest.Download[uint32](t, d, gputest.Alloc(t, d, 4), 1)[0]; word != poison {
		t.Errorf("new memory holds %x", word)
	}
}

func TestARaceChangesTheResult(t *testing.T) {
	first, _ := run(t, "race", grid)
	second, _ := run(t, "race", grid)
	if first[0] == second[0] {
		t.Errorf("both launches read %x", first[0])
	}
}

func TestFaultsFailTheLaunch(t *testing.T) {
	for _, fault := range []struct {
		entry string
		grid  gpu.Grid
		want  string
	}{
		{"misalign", grid, "misaligned address"},
		{"diverge", grid, "some lanes wait for their warp"},
		{"meet<8>", gpu.Grid{Blocks: 8, Threads: 1, SharedBytes: 4}, "without end"},
		{"race", gpu.Grid{Blocks: 1, Threads: 2048}, "outside the limits"},
	} {
		if _, err := run(t, fault.entry, fault.grid); err == nil || !strings.Contains(err.Error(), fault.want) {
			t.Errorf("%s: got %v, want %q", fault.entry, err, fault.want)
		}
	}
}

func TestMemoryRunsOut(t *testing.T) {
	if _, err := gputest.Open(t, sim.Warp32).Alloc(sim.MemoryBytes + 1); !errors.Is(err, core.ErrOutOfMemory) {
		t.Errorf("got %v", err)
	}
}
