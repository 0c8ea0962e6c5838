package ring

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// pair returns the two ends of a segment, each through a mapping of its own.
func pair(tb testing.TB, spin time.Duration) (parent, child *Conn) {
	tb.Helper()
	file, err := Create(0)
	if err != nil {
		tb.Fatal(err)
	}
	defer file.Close()
	var segments [2]*Segment
	for i := range segments {
		if segments[i], err = Map(file, 0); err != nil {
			tb.Fatal(err)
		}
		tb.Cleanup(func() { _ = segments[i].Unmap() })
	}
	return segments[0].Parent(spin), segments[1].Child(spin)
}

type polled struct{ conn *Conn }

func (p polled) Read(b []byte) (int, error) {
	p.conn.Poll()
	return p.conn.Read(b)
}

// echo returns what it reads, until the rings close.
func echo(tb testing.TB, conn *Conn) {
	tb.Helper()
	done := make(chan struct{})
	go func() {
		defer close(done)
		_, _ = io.Copy(conn, polled{conn})
	}()
	tb.Cleanup(func() {
		conn.Close()
		<-done
	})
}

func TestBytesSurviveWrappingAndFullRings(t *testing.T) {
	parent, child := pair(t, 0)
	echo(t, child)
	source := rand.NewChaCha8([32]byte{})
	want := make([]byte, 9*capacity+13)
	_, _ = source.Read(want)
	written := make(chan error, 1)
	go func() {
		var err error
		for rest, random := want, rand.New(source); len(rest) > 0 && err == nil; {
			var n int
			n, err = parent.Write(rest[:min(len(rest), 1+random.IntN(2<<random.IntN(22)))])
			rest = rest[n:]
		}
		written <- err
	}()
	got := make([]byte, len(want))
	_, err := io.ReadFull(parent, got)
	if err := errors.Join(err, <-written); err != nil {
		t.Fatal(err)
	}
	if !bytes.Equal(got, want) {
		t.Error("the bytes came back changed")
	}
}

func TestNoWakeIsLost(t *testing.T) {
	for _, spin := range []time.Duration{0, time.Microsecond} {
		parent, child := pair(t, spin)
		echo(t, child)
		for i := range 5000 {
			if got, err := roundTrip(parent, byte(i)); err != nil || got != byte(i) {
				t.Fatalf("trip %d gave %d and the error %v", i, got, err)
			}
		}
	}
}

func roundTrip(conn *Conn, value byte) (byte, error) {
	b := [1]byte{value}
	conn.TryWrite(b[:])
	_, err := polled{conn}.Read(b[:])
	return b[0], err
}

func TestCloseEndsWaits(t *testing.T) {
	parent, child := pair(t, 0)
	read, written := make(chan error), make(chan error)
	go func() {
		_, err := parent.Read(make([]byte, 1))
		read <- err
	}()
	go func() {
		_, err := parent.Write(make([]byte, capacity+1))
		written <- err
	}()
	for parent.in.reader.asleep.Load() == 0 || parent.out.writer.asleep.Load() == 0 {
		time.Sleep(time.Millisecond)
	}
	child.Close()
	if read, written := <-read, <-written; !errors.Is(read, io.EOF) || !errors.Is(written, io.ErrClosedPipe) {
		t.Errorf("Read gave %v and Write gave %v", read, written)
	}
}

func TestCorruptPositionsAreErrors(t *testing.T) {
	for _, position := range []uint64{capacity + 1, 1 << 63, 1<<64 - 2*capacity} {
		parent, _ := pair(t, 0)
		parent.in.writer.position.Store(position)
		if _, err := parent.Read(make([]byte, 8)); !errors.Is(err, errCorrupt) {
			t.Errorf("Read at %d gave %v", position, err)
		}
		parent.out.reader.position.Store(position)
		if _, err := parent.Write(make([]byte, 3*capacity)); !errors.Is(err, errCorrupt) {
			t.Errorf("Write at %d gave %v", position, err)
		}
	}
}

func TestOnlySealedSegmentsAreMapped(t *testing.T) {
	file, err := Create(os.Getpagesize())
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if file.Truncate(0) == nil {
		t.Error("a segment can be shrunk")
	}
	if _, err := Map(file, 0); err == nil {
		t.Error("a segment of another size was mapped")
	}
	plain, err := os.Create(filepath.Join(t.TempDir(), "plain"))
	if err != nil {
		t.Fatal(err)
	}
	defer plain.Close()
	if err := plain.Truncate(int64(ringsBytes)); err != nil {
		t.Fatal(err)
	}
	if _, err := Map(plain, 0); err == nil {
		t.Error("an ordinary file was mapped")
	}
}

func BenchmarkRoundTrip(b *testing.B) {
	parent, child := pair(b, 100*time.Microsecond)
	echo(b, child)
	for b.Loop() {
		if _, err := roundTrip(parent, 1); err != nil {
			b.Fatal(err)
		}
	}
}
