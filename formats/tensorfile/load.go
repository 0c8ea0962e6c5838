package tensorfile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/quant"
)

// slabElements is about how much of a weight is on the device twice while it is converted.
const slabElements = 1 << 20

// A Loader streams a file's tensors to a device. The host holds a few megabytes of them at a time.
type Loader struct {
	File   *File
	Device *core.Device
	// DType, if set, is what plain floats are converted to.
	DType core.DType
	// Format, if set, is what weights are quantized to, where their rows are whole blocks of it.
	Format quant.Format
	// Progress, if set, is given the bytes as they are read.
	Progress io.Writer
}

// Tensor loads a tensor of any shape. A quantized one is decoded, to f32 if the loader has no DType.
func (l *Loader) Tensor(ctx context.Context, name string) (*core.Tensor, error) {
	entry, err := l.File.Entry(name)
	if err != nil {
		return nil, err
	}
	scope := l.Device.NewScope()
	defer scope.Close()
	x, err := l.decode(scope, entry, l.reader(entry), entry.Shape)
	if err == nil {
		err = x.Err(ctx)
	}
	if err != nil {
		return nil, l.describe(entry, err)
	}
	return scope.Keep(x), nil
}

// Weights loads matrices of one width, [out, in], for [core.Linear] and [core.Gather].
// Quantized ones stay packed. Neighbours that end up in the same dtype or format
// are stacked into one weight, so that one product serves for them all.
func (l *Loader) Weights(ctx context.Context, names ...string) ([]core.Weight, error) {
	var stacks [][]*Entry
	for _, name := range names {
		entry, err := l.File.Entry(name)
		if err != nil {
			return nil, err
		}
		last := len(stacks) - 1
		switch {
		case len(entry.Shape) != 2 || last >= 0 && entry.Shape[1] != stacks[0][0].Shape[1]:
			return nil, l.describe(entry, fmt.Errorf("%w: %v is not a matrix of the stack's width", core.ErrShape, entry.Shape))
		case last >= 0 && l.target(entry) == l.target(stacks[last][0]):
			stacks[last] = append(stacks[last], entry)
		default:
			stacks = append(stacks, []*Entry{entry})
		}
	}
	var weights []core.Weight
	for _, entries := range stacks {
		weight, err := l.stack(ctx, entries)
		if err != nil {
			for _, loaded := range weights {
				loaded.Free()
			}
			return nil, l.describe(entries[0], err)
		}
		weights = append(weights, weight)
	}
	return weights, nil
}

// target returns the encoding that a weight has on the device.
func (l *Loader) target(entry *Entry) Encoding {
	switch {
	case l.Format.Valid() && entry.Shape[1]%l.Format.BlockLength() == 0:
		return Packed(l.Format)
	case l.DType != 0 && entry.Encoding.DType.In(dtype.Floats):
		return Plain(l.DType)
	default:
		return entry.Encoding
	}
}

// stack loads matrices that have one target.
func (l *Loader) stack(ctx context.Context, entries []*Entry) (core.Weight, error) {
	target, shape, asStored := l.target(entries[0]), []int{0, entries[0].Shape[1]}, true
	var readers []io.Reader
	for _, entry := range entries {
		shape[0] += entry.Shape[0]
		asStored = asStored && entry.Encoding == target && !entry.ColumnMajor
		readers = append(readers, l.reader(entry))
	}
	if err := target.checkLoadable(); err != nil {
		return nil, err
	}
	scope := l.Device.NewScope()
	defer scope.Close()
	var (
		data, scales *core.Tensor
		err          error
	)
	if t, stored := target.storage(shape); asStored {
		data = core.FromReader(scope, t, io.MultiReader(readers...), stored...)
	} else {
		if data = core.Zeros(scope, t, stored...); target.Format.Scaled() {
			scales = core.Zeros(scope, core.F32, shape[0])
		}
		err = l.convert(ctx, entries, readers, data, scales)
	}
	switch err = cmp.Or(err, data.Err(ctx)); {
	case err != nil:
		return nil, err
	case target.Format.Valid():
		return &core.Quantized{Format: target.Format, Blocks: scope.Keep(data), Scales: scope.Keep(scales)}, nil
	default:
		return scope.Keep(data), nil
	}
}

// convert fills a stack's data, and its scales if it has any, a slab of rows at a time.
func (l *Loader) convert(ctx context.Context, entries []*Entry, readers []io.Reader, data, scales *core.Tensor) error {
	done := 0
	slab := func(entry *Entry, r io.Reader, rows int) error {
		scope := l.Device.NewScope()
		defer scope.Close()
		fill := func(dst, src *core.Tensor) error {
			return core.CopyInto(core.Slice(scope.Use(dst), 0, done, done+rows), src).Err(ctx)
		}
		x, err := l.decode(scope, entry, r, []int{rows, entry.Shape[1]})
		if err != nil {
			return err
		}
		format := l.target(entry).Format
		if !format.Valid() {
			return fill(data, x)
		}
		packed := core.Quantize(x, format)
		if scales != nil {
			err = fill(scales, packed.Scales)
		}
		return errors.Join(err, fill(data, packed.Blocks))
	}
	for i, entry := range entries {
		for left := entry.Shape[0]; left > 0; {
			rows := min(left, max(slabElements/max(entry.Shape[1], 1), 1))
			if entry.ColumnMajor {
				rows = left // no run of its bytes is a run of rows
			}
			if err := slab(entry, readers[i], rows); err != nil {
				return err
			}
			left, done = left-rows, done+rows
		}
	}
	return nil
}

// decode reads the next elements of an entry as a plain tensor.
func (l *Loader) decode(scope *core.Scope, entry *Entry, r io.Reader, shape []int) (*core.Tensor, error) {
	if err := entry.Encoding.checkLoadable(); err != nil {
		return nil, err
	}
	t, stored := entry.Encoding.storage(shape)
	if entry.ColumnMajor {
		slices.Reverse(stored)
	}
	x := core.FromReader(scope, t, r, stored...)
	switch format := entry.Encoding.Format; {
	case format.Valid():
		return core.Dequantize(&core.Quantized{Format: format, Blocks: x}, cmp.Or(l.DType, core.F32)), nil
	case entry.ColumnMajor:
		x = core.Transpose(x)
	}
	if l.DType != 0 && l.DType != t && t.In(dtype.Floats) {
		x = core.Cast(x, l.DType)
	}
	return x, nil
}

func (l *Loader) reader(entry *Entry) io.Reader {
	if l.Progress == nil {
		return entry.Reader()
	}
	return io.TeeReader(entry.Reader(), l.Progress)
}

func (l *Loader) describe(entry *Entry, err error) error {
	return fmt.Errorf("%s: tensor %q: %w", l.File.Path, entry.Name, err)
}
