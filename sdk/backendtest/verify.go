package backendtest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/internal/casefile"
	"github.com/tenon/tenon/sdk"
)

// guardBytes lie on each side of an output, and leave it aligned as an allocation. More fill its gaps.
const guardBytes = 2 * sdk.Alignment

func guardValue(t core.DType) byte {
	if t == core.Bool {
		return 1 // an upload makes any other true value this one
	}
	return 0xa5
}

// A comparison judges one of a case's outputs. Both arrays are row-major.
type comparison func(ctx context.Context, output int, got, want *casefile.Array) error

// verify runs a case as a user would, and then twice into guarded memory.
func verify(ctx context.Context, device *core.Device, c *casefile.Case, compare comparison) error {
	call, err := c.Bind()
	if err != nil {
		// A case that expects an error must still name a real operator and its attributes.
		return err
	}
	if c.DTypes()&^heldTypes(device) != 0 {
		return errSkipped
	}
	if c.Error == "" && len(c.Want) == 0 {
		return errors.New(`the case has neither "want" nor "error"`)
	}
	run := &run{device: device, call: call}
	defer run.free()
	if err := run.upload(c.Inputs); err != nil {
		return err
	}
	got, err := run.apply(ctx)
	switch {
	case c.Error != "":
		return expectError(err, c.Error)
	case err != nil:
		return err
	case len(got) != len(c.Want):
		return fmt.Errorf("got %d outputs, want %d", len(got), len(c.Want))
	}
	for i, want := range c.Want {
		if want.Data == nil {
			return fmt.Errorf(`output %d has no "data"`, i)
		}
		if err := compare(ctx, i, got[i], want.Dense()); err != nil {
			return fmt.Errorf("output %d: %w", i, err)
		}
	}
	return run.verifyGuarded(ctx, c.Want, compare)
}

func expectError(err error, kind string) error {
	if err == nil {
		return fmt.Errorf("got a result, want an error of kind %q", kind)
	}
	if got, ok := errors.AsType[op.ErrorKind](err); !ok || got.Error() != kind {
		return fmt.Errorf("want an error of kind %q, got: %w", kind, err)
	}
	return nil
}

// evaluate returns the outputs of a case on a device.
func evaluate(ctx context.Context, device *core.Device, c *casefile.Case) ([]*casefile.Array, error) {
	call, err := c.Bind()
	if err != nil {
		return nil, err
	}
	run := &run{device: device, call: call}
	defer run.free()
	if err := run.upload(c.Inputs); err != nil {
		return nil, err
	}
	return run.apply(ctx)
}

// A run holds the tensors of one case on one device.
type run struct {
	device  *core.Device
	call    core.Bound
	inputs  []*core.Tensor
	tensors []*core.Tensor
}

func (r *run) free() {
	for _, tensor := range r.tensors {
		tensor.Free()
	}
}

// place copies an array's data to the device, and returns it whole and as the array's view.
func (r *run) place(a *casefile.Array) (whole, view *core.Tensor) {
	whole = core.FromBytes(r.device, a.DType, a.Data, a.Len())
	view = core.AsStrided(whole, a.Shape, a.View().Strides, a.Offset)
	r.tensors = append(r.tensors, whole, view)
	return whole, view
}

func (r *run) upload(inputs []*casefile.Array) error {
	r.inputs = make([]*core.Tensor, len(inputs))
	for i, input := range inputs {
		switch {
		case input == nil:
		case input.Data == nil:
			return fmt.Errorf(`input %d has no "data"`, i)
		default:
			_, r.inputs[i] = r.place(input)
		}
	}
	return nil
}

func (r *run) apply(ctx context.Context) ([]*casefile.Array, error) {
	outputs := r.call.Apply(r.inputs...)
	r.tensors = append(r.tensors, outputs...)
	arrays := make([]*casefile.Array, len(outputs))
	for i, output := range outputs {
		data, err := core.ToBytes(ctx, output)
		if err != nil {
			return nil, err
		}
		arrays[i] = &casefile.Array{DType: output.DType(), Shape: output.Shape(), Data: append([]byte{}, data...)}
	}
	return arrays, nil
}

// verifyGuarded has the call write into views that are laid out as the expected outputs are.
func (r *run) verifyGuarded(ctx context.Context, wants []*casefile.Array, compare comparison) error {
	frames := make([]*casefile.Array, len(wants))
	for i, want := range wants {
		frames[i] = guardedFrame(want)
	}
	first, second := r.applyInto(frames), r.applyInto(frames)
	for i, frame := range frames {
		var again []byte
		var err error
		if frame.Data, err = core.ToBytes(ctx, first[i]); err == nil {
			again, err = core.ToBytes(ctx, second[i])
		}
		if err == nil {
			err = errors.Join(checkGuards(frame), compare(ctx, i, frame.Dense(), wants[i].Dense()))
		}
		if err == nil && !bytes.Equal(frame.Data, again) {
			err = errors.New("a second run gave other bits")
		}
		if err != nil {
			return fmt.Errorf("output %d, written in place: %w", i, err)
		}
	}
	return nil
}

// applyInto returns the whole of each frame after the call has written into its view.
func (r *run) applyInto(frames []*casefile.Array) []*core.Tensor {
	wholes, views := make([]*core.Tensor, len(frames)), make([]*core.Tensor, len(frames))
	for i, frame := range frames {
		wholes[i], views[i] = r.place(frame)
	}
	r.call.ApplyInto(views, r.inputs...)
	return wholes
}

// guardedFrame returns an array of guard bytes with a view like want's in the middle.
func guardedFrame(want *casefile.Array) *casefile.Array {
	frame := *want
	if !want.View().Distinct() {
		frame.Strides, frame.Offset = nil, 0
	}
	_, end := frame.View().Reach()
	frame.Offset += guardBytes / frame.DType.Size()
	frame.Data = bytes.Repeat([]byte{guardValue(frame.DType)}, max(end, want.Offset*want.DType.Size())+2*guardBytes)
	return &frame
}

func checkGuards(frame *casefile.Array) error {
	rest := *frame
	rest.Data = slices.Clone(frame.Data)
	guard := bytes.Repeat([]byte{guardValue(frame.DType)}, frame.DType.Size())
	for _, place := range rest.Places() {
		copy(rest.Element(place), guard)
	}
	if stray := slices.IndexFunc(rest.Data, func(b byte) bool { return b != guard[0] }); stray >= 0 {
		return fmt.Errorf("a guard was overwritten, %d elements from the output's first", stray/len(guard)-frame.Offset)
	}
	return nil
}
