package backendtest

import (
	"context"
	"errors"

	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/sdk/reference"
)

// A worker runs checks on its own process of the backend, and of the reference.
type worker struct {
	suite     *Suite
	device    *core.Device
	reference *core.Device
}

func (w *worker) drain(ctx context.Context, queue <-chan group, tally *tally) error {
	for checks := range queue {
		for _, c := range checks {
			if err := w.open(ctx); err != nil {
				return err
			}
			err := c.run(ctx, w)
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			tally.add(c.name(), err)
			if errors.Is(err, core.ErrBackendLost) {
				w.close() // a crash fails one check, and the next gets a new process
			}
		}
	}
	return nil
}

// open starts the processes that are not running.
func (w *worker) open(ctx context.Context) (err error) {
	if w.device == nil {
		w.device, err = core.Open(ctx, w.suite.Backend, w.suite.Options...)
	}
	if err == nil && w.reference == nil && len(w.suite.CaseFiles) == 0 {
		w.reference, err = core.Open(ctx, reference.Backend{}.Name())
	}
	return err
}

func (w *worker) close() {
	for _, device := range []*core.Device{w.device, w.reference} {
		if device != nil {
			_ = device.Close() // the checks have already reported a backend that was lost
		}
	}
	w.device, w.reference = nil, nil
}

// heldTypes returns the dtypes that a device has.
func heldTypes(device *core.Device) dtype.Set {
	var held dtype.Set
	for t := range dtype.All.Each() {
		if _, ok := device.TypeMap().Lookup(t); ok {
			held |= dtype.SetOf(t)
		}
	}
	return held
}

// specializedTypes returns the dtypes in which a device has its own kernel for an operator.
func specializedTypes(specializations []core.Specialization, operator string) dtype.Set {
	var types dtype.Set
	for _, s := range specializations {
		if s.Operator == operator && s.Implementation == core.Native {
			types |= dtype.SetOf(s.DType)
		}
	}
	return types
}
