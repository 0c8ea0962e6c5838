package driver_test

import (
	"bytes"
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/internal/gputest"
	"github.com/tenon/tenon/sdk"
	"github.com/tenon/tenon/sdk/gpu"
)

//go:embed testdata/kernels.cu
var kernels string

const threads = 128

var advance = gpu.Program{Name: "advance", Source: kernels, Entry: "advance", MaxThreads: threads}

// A chain runs advance back and forth between two buffers.
type chain struct {
	function gpu.Function
	step     struct {
		in, out sdk.Ptr
		length  int
	}
}

func newChain(tb testing.TB, d gputest.Device, blocks int) *chain {
	tb.Helper()
	function, err := d.Compile(advance)
	gputest.Check(tb, err)
	c, values := &chain{function: function}, make([]uint32, blocks*threads)
	for i := range values {
		values[i] = uint32(i)
	}
	c.step.in, c.step.out, c.step.length = gputest.Upload(tb, d, values), gputest.Upload(tb, d, values), len(values)
	return c
}

func (c *chain) queue(launches int) (err error) {
	for i := 0; i < launches && err == nil; i++ {
		err = c.function.Launch(gpu.Grid{Blocks: c.step.length / threads, Threads: threads}, gpu.Bytes(&c.step))
		c.step.in, c.step.out = c.step.out, c.step.in
	}
	return err
}

// check expects an even number of launches, which leaves the order as it was.
func (c *chain) check(t *testing.T, d sdk.Device, launches int) {
	t.Helper()
	for i, got := range gputest.Download[uint32](t, d, c.step.in, c.step.length) {
		want := uint32(i)
		for range launches {
			want = want*3 + 1
		}
		if got != want {
			t.Fatalf("after %d launches element %d is %d, want %d", launches, i, got, want)
		}
	}
}

func TestLaunchesAndReplaysKeepTheirOrder(t *testing.T) {
	const launches = 20
	d := gputest.Real(t)
	for _, blocks := range []int{1, 100, 10000} {
		c := newChain(t, d, blocks)
		recording, err := d.(sdk.Recorder).Record(func() error { return c.queue(launches) })
		gputest.Check(t, err)
		c.check(t, d, 0)
		gputest.Check(t, errors.Join(c.queue(launches), recording.Replay(), recording.Replay(), c.queue(launches), recording.Replay()))
		recording.Release()
		c.check(t, d, 5*launches)
	}
}

func TestAFailedRecordingLeavesTheDeviceWorking(t *testing.T) {
	d := gputest.Real(t)
	c := newChain(t, d, 4)
	_, err := d.(sdk.Recorder).Record(func() error { return errors.Join(c.queue(2), core.ErrUnsupported) })
	if !errors.Is(err, core.ErrUnsupported) {
		t.Errorf("got %v", err)
	}
	gputest.Check(t, c.queue(2))
	c.check(t, d, 2)
}

func TestAWriteIsDoneWithItsSource(t *testing.T) {
	pinned := make([]byte, 8<<20)
	d := gputest.Real(t)
	gputest.Check(t, d.(sdk.Pinner).Pin(pinned))
	block, want := gputest.Alloc(t, d, len(pinned)), make([]byte, len(pinned))
	rand.Read(want)
	for _, piece := range []int{4 << 10, 64 << 10, 4 << 20} {
		for start := 0; start < len(want); start += piece {
			copy(pinned, want[start:][:piece])
			gputest.Check(t, d.Write(block.Add(start), pinned[:piece]))
		}
		if gputest.Check(t, d.Read(pinned, block)); !bytes.Equal(pinned, want) {
			t.Errorf("pieces of %d bytes came back changed", piece)
		}
		rand.Read(want)
	}
}

func TestMarksTimeTheWorkBetweenThem(t *testing.T) {
	d := gputest.Real(t)
	c, timer := newChain(t, d, 4), d.(sdk.Timer)
	for _, marks := range []int{3, 5, 0} {
		for range marks {
			gputest.Check(t, errors.Join(timer.Mark(), c.queue(2)))
		}
		readings, err := timer.Marks()
		if err != nil || len(slices.Compact(readings)) != marks || !slices.IsSorted(readings) {
			t.Errorf("%d marks read %v, %v", marks, readings, err)
		}
	}
}

func TestExhaustedMemoryIsSurvived(t *testing.T) {
	d := gputest.Real(t)
	c := newChain(t, d, 4)
	if _, err := d.Alloc(1 << 42); !errors.Is(err, core.ErrOutOfMemory) {
		t.Errorf("got %v", err)
	}
	gputest.Check(t, c.queue(2))
	c.check(t, d, 2)
}

func BenchmarkLaunch(b *testing.B) {
	d := gputest.Real(b)
	c := newChain(b, d, 8)
	gputest.Time(b, d, func() error { return c.queue(1) })
}

func BenchmarkLaunchAndRead(b *testing.B) {
	word := make([]byte, 8)
	d := gputest.Real(b)
	c := newChain(b, d, 8)
	gputest.Time(b, d, func() error { return errors.Join(c.queue(1), d.Read(word, c.step.in)) })
}

func BenchmarkReplay(b *testing.B) {
	gputest.Real(b) // keeps the context between runs
	const launches = 100
	for _, blocks := range []int{8, 1000, 20000} {
		b.Run(fmt.Sprint(blocks, "blocks"), func(b *testing.B) {
			d := gputest.Real(b)
			c := newChain(b, d, blocks)
			recording, err := d.(sdk.Recorder).Record(func() error { return c.queue(launches) })
			gputest.Check(b, err)
			defer recording.Release()
			gputest.Time(b, d, recording.Replay)
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*launches), "ns/kernel")
		})
	}
}

func BenchmarkTransfer(b *testing.B) {
	gputest.Real(b) // keeps the context between runs
	for _, size := range []int{8, 4 << 20} {
		for _, direction := range []string{"write", "read"} {
			b.Run(fmt.Sprint(direction, size), func(b *testing.B) {
				pinned := make([]byte, 4<<20)
				d := gputest.Real(b)
				gputest.Check(b, d.(sdk.Pinner).Pin(pinned))
				block := gputest.Alloc(b, d, size)
				b.SetBytes(int64(size))
				gputest.Time(b, d, func() error {
					if direction == "read" {
						return d.Read(pinned[:size], block)
					}
					return d.Write(block, pinned[:size])
				})
			})
		}
	}
}
