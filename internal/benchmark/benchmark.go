// Package benchmark times operators through the public API, by the method that
// docs/performance.md describes.
package benchmark

import (
	"context"
	"slices"
	"time"

	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/internal/casefile"
)

const (
	// BatchTime is how long a batch of calls lasts, unless a figure says otherwise.
	BatchTime = 30 * time.Millisecond
	batches   = 5

	// Inputs rotate through copies of themselves, so that no cache holds them.
	mostCopies   = 64
	rotatedBytes = 256 << 20
)

// A Result is the time that one call of a workload takes.
type Result struct {
	Name   string  `json:"name"`
	Micros float64 `json:"micros"`
	// FloorMicros is the time that a plain copy takes to read and write as many bytes.
	FloorMicros float64 `json:"floor_micros"`
}

// A Timer times workloads on one device.
type Timer struct {
	device    *core.Device
	batchTime time.Duration
	seed      uint64
	// CopyRate is the bytes that a large copy reads and writes in a microsecond.
	CopyRate float64
	// Compiled sends each call through [core.Compile].
	Compiled bool
}

// NewTimer measures the rate at which the device copies a tensor of the given size.
func NewTimer(ctx context.Context, device *core.Device, copyBytes int, batchTime time.Duration) (*Timer, error) {
	t := &Timer{device: device, batchTime: batchTime}
	elements := copyBytes / core.F32.Size()
	source, target := core.Ones(device, core.F32, elements), core.Zeros(device, core.F32, elements)
	defer free(source, target)
	micros, err := t.micros(ctx, func() { core.CopyInto(target, source) })
	if err != nil {
		return nil, err
	}
	t.CopyRate = 2 * float64(copyBytes) / micros
	return t, target.Err(ctx)
}

// Time runs a workload on random inputs.
func (t *Timer) Time(ctx context.Context, workload *casefile.Case) (Result, error) {
	call, err := workload.Bind()
	if err != nil {
		return Result{}, err
	}
	apply := call.Apply
	if t.Compiled {
		compiled := core.Compile(call.Apply)
		defer compiled.Free()
		apply = compiled.Call
	}
	copies := [][]*core.Tensor{t.drawAll(workload.Inputs)}
	defer func() { free(slices.Concat(copies...)...) }()

	outputs := apply(copies[0]...)
	read, written := totalBytes(copies[0]), totalBytes(outputs)
	err = outputs[0].Err(ctx)
	free(outputs...)
	if err != nil {
		return Result{}, err
	}
	for len(copies) < mostCopies && len(copies)*read < rotatedBytes {
		copies = append(copies, t.drawAll(workload.Inputs))
	}
	if err := t.device.Sync(ctx); err != nil {
		return Result{}, err
	}

	next := 0
	micros, err := t.micros(ctx, func() {
		free(outputs...)
		outputs = apply(copies[next]...)
		next = (next + 1) % len(copies)
	})
	defer free(outputs...)
	if err != nil {
		return Result{}, err
	}
	// A call that fails, as for lack of memory, is quick and must not count.
	return Result{Name: workload.Name, Micros: micros, FloorMicros: float64(read+written) / t.CopyRate}, outputs[0].Err(ctx)
}

// micros returns the time of one call, as the median over batches that each wait for the device once.
func (t *Timer) micros(ctx context.Context, call func()) (float64, error) {
	batch := func(calls int) (time.Duration, error) {
		start := time.Now()
		for range calls {
			call()
		}
		err := t.device.Sync(ctx)
		return time.Since(start), err
	}
	// Growing the batch is the warm-up. A short one is mostly the wait, so one estimate is not enough.
	calls := 2
	for round := 0; ; round++ {
		elapsed, err := batch(calls)
		if err != nil {
			return 0, err
		}
		fitting := max(2, int(time.Duration(calls)*t.batchTime/max(elapsed, time.Microsecond)))
		if round == 0 {
			continue // the first calls may compile
		}
		// A longer warm-up than the peer's would leave a large product at a lower clock.
		if calls = fitting; elapsed >= t.batchTime/20 {
			break
		}
	}
	var times [batches]time.Duration
	for i := range times {
		var err error
		if times[i], err = batch(calls); err != nil {
			return 0, err
		}
	}
	slices.Sort(times[:])
	return times[batches/2].Seconds() * 1e6 / float64(calls), nil
}

func totalBytes(tensors []*core.Tensor) int {
	total := 0
	for _, tensor := range tensors {
		if tensor != nil {
			total += op.Elements(tensor.Shape()) * tensor.DType().Size()
		}
	}
	return total
}

func free(tensors ...*core.Tensor) {
	for _, tensor := range tensors {
		tensor.Free()
	}
}
