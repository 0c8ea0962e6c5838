package npy

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"strings"

	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/formats/internal/fileio"
)

const dataAlignment = 64

// Write saves x as a little-endian, row-major file. If it fails, what was at path stays as it was.
func Write(ctx context.Context, path string, x *core.Tensor) error {
	return fileio.WriteAtomic(path, func(w io.Writer) error {
		if err := x.Err(ctx); err != nil {
			return err
		}
		code, ok := typeCodes[x.DType()]
		if !ok {
			return fmt.Errorf("%w: NumPy has no %v; cast the tensor first", core.ErrDType, x.DType())
		}
		if _, err := w.Write(encodeHeader(code, x.Shape())); err != nil {
			return err
		}
		return core.WriteTo(ctx, w, x)
	})
}

func encodeHeader(code string, shape []int) []byte {
	const version = "\x01\x00"
	var axes strings.Builder
	for _, length := range shape {
		fmt.Fprintf(&axes, "%d,", length)
	}
	text := fmt.Sprintf("{'descr': '<%s', 'fortran_order': False, 'shape': (%s)}", code, &axes)
	size := len(Magic+version) + binary.Size(uint16(0)) + len(text) + len("\n")
	text += strings.Repeat(" ", -size&(dataAlignment-1)) + "\n"
	return append(binary.LittleEndian.AppendUint16([]byte(Magic+version), uint16(len(text))), text...)
}
