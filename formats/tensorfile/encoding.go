package tensorfile

import (
	"fmt"
	"slices"

	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/core/quant"
)

// An Encoding is how a file stores elements: in blocks of a fixed size along the last axis.
// One that has neither a dtype nor a format can be listed but not loaded.
type Encoding struct {
	// Name is that of a dtype, such as "bf16", or of a quantized format, such as "q4_k".
	Name   string
	DType  core.DType
	Format quant.Format
	// Elements and Bytes measure a block.
	Elements, Bytes int
}

// Plain returns the encoding that stores each element as a t.
func Plain(t core.DType) Encoding {
	return Encoding{Name: t.String(), DType: t, Elements: 1, Bytes: t.Size()}
}

// Packed returns the encoding that stores the blocks of a quantized format.
func Packed(f quant.Format) Encoding {
	return Encoding{Name: f.String(), Format: f, Elements: f.BlockLength(), Bytes: f.BlockBytes()}
}

func (e Encoding) checkLoadable() error {
	if e.DType == 0 && !e.Format.Valid() {
		return fmt.Errorf("%w: %s can be listed, but not loaded", core.ErrUnsupported, e.Name)
	}
	return nil
}

// storage returns the dtype and shape of the tensor that holds elements of the given shape.
func (e Encoding) storage(shape []int) (core.DType, []int) {
	shape = slices.Clone(shape)
	if e.DType != 0 {
		return e.DType, shape
	}
	last := len(shape) - 1
	shape[last] = shape[last] / e.Elements * e.Bytes
	return core.U8, shape
}
