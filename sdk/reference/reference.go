// Package reference is a whole backend in plain Go, written to be read.
// It says what each primitive means, and is the yardstick for faster backends.
//
// It computes f32 functions and sums in f64, compensates f64 sums, and never
// fuses one node into another.
//
// A backend whose memory the process can address may embed [Device], and
// replace its primitives one at a time.
package reference

import (
	"fmt"
	"runtime"
	"unsafe"

	"github.com/edsrzf/mmap-go"
	"github.com/hashicorp/go-hclog"

	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/sdk"
)

// Backend is the [sdk.Backend] named "reference". It has one [Device].
type Backend struct{}

// Name implements [sdk.Backend].
func (Backend) Name() string { return "reference" }

// Devices implements [sdk.Backend].
func (Backend) Devices() ([]core.DeviceInfo, error) {
	return []core.DeviceInfo{{Name: "Go reference", Arch: runtime.GOARCH, Rank: core.RankSimulated}}, nil
}

// Open implements [sdk.Backend].
func (Backend) Open(index int, _ hclog.Logger) (sdk.Device, error) {
	if index != 0 {
		return nil, op.Errorf(core.ErrUnsupported, "the reference backend has no device %d", index)
	}
	return Device{}, nil
}

// Device is an [sdk.Device] that works at once, on the caller's goroutine and
// in the process's own memory. It has no state, so its zero value is ready.
type Device struct{}

// TypeMap gives every dtype, under its name in Go.
func (Device) TypeMap() core.TypeMap {
	table := core.TypeTable{}
	for t := range dtype.All.Each() {
		table[t] = core.TypeInfo{Name: goNames[t], Size: t.Size(), Align: t.Real().Size(), VectorWidth: 1, Accumulator: t.Wide()}
	}
	return table
}

var goNames = map[dtype.DType]string{
	dtype.Bool: "bool",
	dtype.I8:   "int8", dtype.I16: "int16", dtype.I32: "int32", dtype.I64: "int64",
	dtype.U8: "uint8", dtype.U16: "uint16", dtype.U32: "uint32", dtype.U64: "uint64",
	dtype.F8E4M3: "Float8E4M3", dtype.F8E5M2: "Float8E5M2", dtype.F16: "Float16", dtype.BF16: "BFloat16",
	dtype.F32: "float32", dtype.F64: "float64", dtype.C64: "complex64", dtype.C128: "complex128",
}

// Caster calls the casts of narrow floats emulated, and the others native.
func (Device) Caster() core.Caster { return caster{} }

type caster struct{}

func (caster) Conversion(from, to dtype.DType) (core.Conversion, bool) {
	route := core.CastNative
	if from.In(dtype.NarrowFloats) || to.In(dtype.NarrowFloats) {
		route = core.CastEmulated
	}
	return core.Conversion{Route: route}, op.DirectCast(from, to)
}

// BlockPolicy gives every problem one thread.
func (Device) BlockPolicy() core.BlockPolicy { return serial{} }

type serial struct{}

func (serial) Limits() core.BlockLimits {
	return core.BlockLimits{WarpWidth: 1, MaxThreads: 1, MaxBlocks: 1, Processors: 1}
}

func (serial) Launch(core.Problem) core.Launch { return oneThread }

var oneThread = core.Launch{Threads: 1, RowThreads: 1, Tile: 1, Splits: 1}

// Alloc maps pages, since Go's allocator ends the process when it has no room.
func (Device) Alloc(bytes int) (sdk.Ptr, error) {
	pages, err := mmap.MapRegion(nil, max(bytes, 1), mmap.COPY, mmap.ANON, 0)
	if err != nil {
		return 0, fmt.Errorf("%w: mapping %d bytes: %w", core.ErrOutOfMemory, bytes, err)
	}
	return sdk.Ptr(unsafe.Pointer(&pages[0])), nil
}

// Free implements [sdk.Memory].
func (Device) Free(block sdk.Ptr, bytes int) error {
	pages := mmap.MMap(bytesAt(block, max(bytes, 1)))
	return pages.Unmap()
}

// Write implements [sdk.Memory].
func (Device) Write(dst sdk.Ptr, src []byte) error {
	copy(bytesAt(dst, len(src)), src)
	return nil
}

// Read implements [sdk.Memory].
func (Device) Read(dst []byte, src sdk.Ptr) error {
	copy(dst, bytesAt(src, len(dst)))
	return nil
}

// Sync has nothing to wait for.
func (Device) Sync() error { return nil }

// Close has nothing to release.
func (Device) Close() error { return nil }

func bytesAt(p sdk.Ptr, n int) []byte { return unsafe.Slice((*byte)(p.Host()), n) }
