package reliability

import (
	"testing"

	"github.com/tenon/tenon/core"
)

// These time the boundary, through the public API.

func BenchmarkQueuedAdd(b *testing.B) {
	dev := open(b, target())
	x := core.Ones(dev, core.F32, 1024)
	must(b, core.Add(x, x).Err(b.Context()))
	b.ReportAllocs()
	b.ResetTimer()
	for range b.N { // and not b.Loop, which would stop the clock before the wait
		core.Add(x, x).Free()
	}
	must(b, dev.Sync(b.Context()))
}

func BenchmarkAddAndRead(b *testing.B) {
	x, sum := core.Ones(open(b, target()), core.F32, 1024), make([]float32, 1024)
	must(b, core.Add(x, x).Err(b.Context()))
	for b.Loop() {
		y := core.Add(x, x)
		if err := core.ReadInto(b.Context(), sum, y); err != nil {
			b.Fatal(err)
		}
		y.Free()
	}
}

func BenchmarkTransfer(b *testing.B) {
	dev, data := open(b, target()), make([]byte, 256*mebibyte)
	for i := range data {
		data[i] = byte(i)
	}
	x := core.FromSlice(dev, data, len(data))
	for _, way := range []struct {
		name string
		move func() error
	}{
		{"FromSlice", func() error { core.FromSlice(dev, data, len(data)).Free(); return dev.Sync(b.Context()) }},
		{"ReadInto", func() error { return core.ReadInto(b.Context(), data, x) }},
		{"ToSlice", func() error { _, err := core.ToSlice[byte](b.Context(), x); return err }},
	} {
		b.Run(way.name, func(b *testing.B) {
			must(b, way.move())
			b.SetBytes(int64(len(data)))
			for b.Loop() {
				must(b, way.move())
			}
		})
	}
}

func BenchmarkOpenAndClose(b *testing.B) {
	for b.Loop() {
		dev, err := core.Open(b.Context(), target())
		must(b, err)
		must(b, dev.Close())
	}
}
