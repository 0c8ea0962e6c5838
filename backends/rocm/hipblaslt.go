package rocm

import (
	"fmt"

	"github.com/tenon/tenon/backends/internal/blaslt"
	"github.com/tenon/tenon/core/dtype"
)

// loadHipblas takes the library of the runtime's own release, since another would bring a second runtime with it.
func (h *hip) loadHipblas() (*blaslt.API, error) {
	name := "libhipblaslt.so.1"
	if h.version.major() == 6 {
		name = "libhipblaslt.so.0"
	}
	api, err := blaslt.Load(h.beside(name), "hip")
	if err != nil {
		return nil, fmt.Errorf("no hipBLASLt (%w); install AMD's package hipblaslt", err)
	}
	return api, nil
}

// From hipblaslt.h, hipblas-common.h and library_types.h. fp8 is left out, and so goes through f16.
var hipblasNumbers = blaslt.Numbers{
	Elements:    map[dtype.DType]int32{dtype.F32: 0, dtype.F64: 1, dtype.F16: 2, dtype.I8: 3, dtype.I32: 10, dtype.BF16: 14},
	Compute:     map[dtype.DType]int32{dtype.F32: 2, dtype.F64: 7, dtype.I32: 9},
	ComputeTF32: 6,

	Transposed:       112,
	LayoutBatchCount: 0, LayoutBatchStride: 1,
	TransposeA: 0, TransposeB: 1,
}
