package core

import (
	"context"
	"sync/atomic"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/internal/wire"
)

// A Device is a processor and its memory, run by a backend's process.
// It is safe for many goroutines, and does their work in the order in which it is queued.
type Device struct {
	id   int
	conn connection
	held dtype.Set
	heap heap

	programs *lru.Cache[string, *program]
	// serial numbers handles, plans, scopes and traces in the order of their birth.
	serial atomic.Uint64
	traces traceSet
}

// cachedPrograms is how many distinct calls a device remembers.
const cachedPrograms = 4096

var devicesOpened atomic.Int64

func newDevice(conn connection) *Device {
	d := &Device{id: int(devicesOpened.Add(1)), conn: conn, programs: newCache[*program](cachedPrograms, nil)}
	d.heap.init(conn.queue, conn.memoryLimit)
	for t := range conn.types {
		d.held |= dtype.SetOf(t)
	}
	return d
}

func newCache[V any](size int, evicted func(string, V)) *lru.Cache[string, V] {
	cache, _ := lru.NewWithEvict(size, evicted) // fails only for a size under 1
	return cache
}

// Name returns the name that opens this device, such as "cpu" or "nvidia:1".
func (d *Device) Name() string { return d.orZero().conn.name }

// String returns the device's name.
func (d *Device) String() string { return d.Name() }

// Info describes the hardware.
func (d *Device) Info() DeviceInfo { return d.orZero().conn.info }

// TypeMap says how the device holds each dtype.
func (d *Device) TypeMap() TypeMap { return d.orZero().conn.types }

// Caster says how the device converts between dtypes.
func (d *Device) Caster() Caster { return deviceCaster{d.orZero()} }

// BlockPolicy says how the device spreads work. Its Launch asks the backend, and waits.
func (d *Device) BlockPolicy() BlockPolicy { return d.orZero().conn.policy }

// Sync waits for all queued work. It reports a lost backend, but not the failures of tensors.
func (d *Device) Sync(ctx context.Context) error {
	if err := d.checkWait(ctx); err != nil {
		return err
	}
	return d.conn.queue.Sync(ctx)
}

// MemoryStats counts a device's memory, in bytes.
type MemoryStats struct {
	// InUse is held by tensors, Pooled is kept for reuse, and Peak is the most that has been in use.
	InUse, Pooled, Peak int
}

// Memory counts the device's memory after the work queued so far.
func (d *Device) Memory(ctx context.Context) (MemoryStats, error) {
	if err := d.checkWait(ctx); err != nil {
		return MemoryStats{}, err
	}
	stats, err := d.conn.queue.Stats(ctx)
	return MemoryStats(stats), err
}

// Close ends the backend's process, and with it the device's tensors and every wait for them.
func (d *Device) Close() error {
	if !d.opened() {
		return nil
	}
	return d.conn.close()
}

func (d *Device) opened() bool { return d != nil && d.conn.queue != nil }

// orZero lets a nil device describe itself as one that has nothing.
func (d *Device) orZero() *Device {
	if d == nil {
		return &Device{}
	}
	return d
}

func (d *Device) checkWait(ctx context.Context) error {
	switch {
	case !d.opened():
		return errNoDevice
	case ctx == nil:
		return op.Errorf(ErrArgument, "the context is nil")
	default:
		return nil
	}
}

var errNoDevice = op.Errorf(ErrArgument, "the device is nil, or did not come from Open")

func (d *Device) newHandle() wire.Handle { return wire.Handle(d.serial.Add(1)) }

func (d *Device) newBuilder() *op.Builder {
	return &op.Builder{
		Lacks: dtype.All &^ d.held,
		Accumulator: func(t DType) DType {
			if info, ok := d.conn.types[t]; ok {
				return info.Accumulator
			}
			return t.Wide()
		},
		Specialized: func(operator string, t DType) bool { return t.In(d.conn.native[operator]) },
		OnCPU:       d.conn.info.Rank == RankCPU,
	}
}

// checkHeld reports dtypes that the device lacks.
func (d *Device) checkHeld(types dtype.Set) *Error {
	if lacked := types &^ d.held; lacked != 0 {
		return op.Errorf(ErrUnsupported, "%s has no %v", d.Name(), lacked)
	}
	return nil
}

// A deviceCaster adds, to the backend's own casts, those that the host composes from them.
type deviceCaster struct{ device *Device }

func (c deviceCaster) Conversion(from, to DType) (Conversion, bool) {
	if op.DirectCast(from, to) {
		conversion, ok := c.device.conn.casts[[2]DType{from, to}]
		return conversion, ok
	}
	dropsImaginary := from.In(dtype.Complexes) && to.In(dtype.Integers|dtype.Floats)
	if from == to || dropsImaginary || !from.In(c.device.held) || !to.In(c.device.held) {
		return Conversion{}, false
	}
	return Conversion{Route: CastComposed}, true
}
