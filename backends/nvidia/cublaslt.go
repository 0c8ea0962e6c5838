package nvidia

import (
	"fmt"

	"github.com/tenon/tenon/backends/internal/blaslt"
	"github.com/tenon/tenon/core/dtype"
)

func loadCublas(capability int, driver version) (*blaslt.API, error) {
	toolkit := toolkitFor(capability, driver)
	api, err := blaslt.Load(toolkit.search("libcublasLt.so.%d", "cublasLt64_%d.dll"), "cuda")
	if err != nil {
		return nil, fmt.Errorf("no cuBLASLt (%w); %s", err, toolkit.howToInstall("nvidia-cublas"))
	}
	return api, nil
}

// From cublasLt.h.
const (
	preferenceReductions = 3
	// Partial sums are added in their own dtype and in a fixed order, not in the output.
	reduceInComputeType = 2
)

var cublasNumbers = blaslt.Numbers{
	Elements: map[dtype.DType]int32{
		dtype.F32: 0, dtype.F64: 1, dtype.F16: 2, dtype.I8: 3, dtype.I32: 10, dtype.BF16: 14, dtype.F8E4M3: 28,
	},
	Compute:     map[dtype.DType]int32{dtype.F32: 68, dtype.F64: 70, dtype.I32: 72},
	ComputeTF32: 77,

	Transposed:       1,
	LayoutBatchCount: 5, LayoutBatchStride: 6,
	TransposeA: 3, TransposeB: 4,

	TakesBias: true, Epilogue: 7, BiasPointer: 8,

	Preferences:          map[int32]int32{preferenceReductions: reduceInComputeType},
	AlignmentPreferences: []int32{5, 6, 7, 8},
}
