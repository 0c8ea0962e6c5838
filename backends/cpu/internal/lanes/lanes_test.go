package lanes_test

import (
	"testing"
	"unsafe"

	"github.com/tenon/tenon/backends/cpu/internal/isa"
	"github.com/tenon/tenon/backends/cpu/internal/lanes"
	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/sdk"
	"github.com/tenon/tenon/sdk/reference"
)

// Package tiled tests every instruction against the reference, on each level.
func TestAProgramFillsItsRowsAndNoMore(t *testing.T) {
	const rows, columns, pitch, outputBytes, allBytes = 3, 150, 160, 4 << 10, 64 << 10
	for _, level := range isa.Available() {
		memory, err := reference.Device{}.Alloc(allBytes)
		if err != nil {
			t.Fatal(err)
		}
		b, width := lanes.NewBuilder(level), lanes.Width(level)
		place := b.Number(lanes.Stream{Base: 1, PerBlock: width, PerRow: pitch}, dtype.I32).Add(b.Ramp(dtype.I32, 0, 1))
		y := place.Cast(dtype.I32, dtype.F32).Polynomial([]float64{1, 2, 3})
		b.At(lanes.Stream{PerBlock: 4 * width, PerRow: 4 * pitch}).Store(dtype.F32, []lanes.Value{y}, true)
		b.Compile().Run(memory.Add(outputBytes), []sdk.Ptr{memory, 0}, rows, columns)
		lanes.Fence()

		for i, got := range unsafe.Slice((*float32)(memory.Host()), outputBytes/4) {
			var want float32
			if i/pitch < rows && i%pitch < columns {
				want = float32(1 + 2*i + 3*i*i)
			}
			if got != want {
				t.Fatalf("%v: element %d is %v, want %v", level, i, got, want)
			}
		}
		if err := (reference.Device{}).Free(memory, allBytes); err != nil {
			t.Fatal(err)
		}
	}
}
