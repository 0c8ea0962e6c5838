package nvidia

import (
	"fmt"
	"reflect"
	"unsafe"

	"github.com/tenon/tenon/backends/internal/blaslt"
	"github.com/tenon/tenon/backends/internal/driver"
	"github.com/tenon/tenon/core/dtype"
)

var APIs = []reflect.Type{
	reflect.TypeFor[driver.API](), reflect.TypeFor[cuda](), reflect.TypeFor[driver.RTC](), reflect.TypeFor[nvrtcArchs](), reflect.TypeFor[blaslt.API](),
}

var Values = map[string]int{
	"CUDA_ERROR_OUT_OF_MEMORY":       int(driver.OutOfMemory),
	"CUDA_ERROR_NO_DEVICE":           int(driver.NoDevice),
	"CUDA_ERROR_INVALID_DEVICE":      int(driver.InvalidDevice),
	"CU_STREAM_NON_BLOCKING":         int(driver.StreamNonBlocking),
	"CU_STREAM_CAPTURE_MODE_RELAXED": int(driver.CaptureRelaxed),

	"CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK":             attributeMaxThreads,
	"CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X":                    attributeMaxGridX,
	"CU_DEVICE_ATTRIBUTE_WARP_SIZE":                         attributeWarpSize,
	"CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT":              attributeProcessors,
	"CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR":          attributeCapabilityMajor,
	"CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR":          attributeCapabilityMinor,
	"CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN": attributeMaxSharedOptIn,
	"CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES":       functionMaxDynamicShared,
	"CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION": launchOverlapsPrevious,

	"has(cuLaunchKernelEx, {{4}, {8}, {8}, {8}, {8}})": 1,
	"sizeof(CUlaunchConfig)":                           int(unsafe.Sizeof(launchConfig{})),
	"offsetof(CUlaunchConfig, blockDimX)":              int(unsafe.Offsetof(launchConfig{}.block)),
	"offsetof(CUlaunchConfig, sharedMemBytes)":         int(unsafe.Offsetof(launchConfig{}.sharedBytes)),
	"offsetof(CUlaunchConfig, hStream)":                int(unsafe.Offsetof(launchConfig{}.stream)),
	"offsetof(CUlaunchConfig, attrs)":                  int(unsafe.Offsetof(launchConfig{}.attributes)),
	"offsetof(CUlaunchConfig, numAttrs)":               int(unsafe.Offsetof(launchConfig{}.attributeCount)),
	"sizeof(CUlaunchAttribute)":                        int(unsafe.Sizeof(launchAttribute{})),
	"offsetof(CUlaunchAttribute, value)":               int(unsafe.Offsetof(launchAttribute{}.value)),

	"sizeof(cublasLtMatmulHeuristicResult_t)":         int(unsafe.Sizeof(blaslt.Algorithm{})),
	"offsetof(cublasLtMatmulHeuristicResult_t, algo)": 0,

	"CUDA_R_16F":                   int(cublasNumbers.Elements[dtype.F16]),
	"CUDA_R_16BF":                  int(cublasNumbers.Elements[dtype.BF16]),
	"CUDA_R_32F":                   int(cublasNumbers.Elements[dtype.F32]),
	"CUDA_R_64F":                   int(cublasNumbers.Elements[dtype.F64]),
	"CUDA_R_8I":                    int(cublasNumbers.Elements[dtype.I8]),
	"CUDA_R_32I":                   int(cublasNumbers.Elements[dtype.I32]),
	"CUDA_R_8F_E4M3":               int(cublasNumbers.Elements[dtype.F8E4M3]),
	"CUBLAS_COMPUTE_32F":           int(cublasNumbers.Compute[dtype.F32]),
	"CUBLAS_COMPUTE_64F":           int(cublasNumbers.Compute[dtype.F64]),
	"CUBLAS_COMPUTE_32I":           int(cublasNumbers.Compute[dtype.I32]),
	"CUBLAS_COMPUTE_32F_FAST_TF32": int(cublasNumbers.ComputeTF32),
	"CUBLAS_OP_T":                  int(cublasNumbers.Transposed),

	"CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT":          int(cublasNumbers.LayoutBatchCount),
	"CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET": int(cublasNumbers.LayoutBatchStride),
	"CUBLASLT_MATMUL_DESC_TRANSA":                 int(cublasNumbers.TransposeA),
	"CUBLASLT_MATMUL_DESC_TRANSB":                 int(cublasNumbers.TransposeB),
	"CUBLASLT_MATMUL_DESC_EPILOGUE":               int(cublasNumbers.Epilogue),
	"CUBLASLT_MATMUL_DESC_BIAS_POINTER":           int(cublasNumbers.BiasPointer),
	"CUBLASLT_EPILOGUE_BIAS":                      blaslt.EpilogueBias,
	"CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES":    blaslt.PreferenceWorkspace,
	"CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK":  preferenceReductions,
	"CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE":      reduceInComputeType,
	"CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES":  int(cublasNumbers.AlignmentPreferences[0]),
	"CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES":  int(cublasNumbers.AlignmentPreferences[1]),
	"CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES":  int(cublasNumbers.AlignmentPreferences[2]),
	"CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES":  int(cublasNumbers.AlignmentPreferences[3]),
}

// CompileFor compiles a kernel for a chip under a driver, and says for what arch and by which NVRTC.
func CompileFor(capability int, driverVersion int32) (arch string, code []byte, err error) {
	compiler, err := findCompiler(capability, version(driverVersion))
	if err != nil {
		return "", nil, err
	}
	code, err = compiler.Compile(emptyKernel, "empty")
	return fmt.Sprint(compiler.arch, " by ", compiler.version), code, err
}
