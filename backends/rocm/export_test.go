package rocm

import (
	"reflect"
	"unsafe"

	"github.com/tenon/tenon/backends/internal/driver"
	"github.com/tenon/tenon/core/dtype"
)

var APIs = []reflect.Type{reflect.TypeFor[driver.API](), reflect.TypeFor[hip]()}

var Values = map[string]int{
	"hipErrorOutOfMemory":         int(driver.OutOfMemory),
	"hipErrorNoDevice":            int(driver.NoDevice),
	"hipErrorInvalidDevice":       int(driver.InvalidDevice),
	"hipStreamNonBlocking":        int(driver.StreamNonBlocking),
	"hipStreamCaptureModeRelaxed": int(driver.CaptureRelaxed),

	"hipDeviceAttributeMaxThreadsPerBlock":      attributeMaxThreads,
	"hipDeviceAttributeMultiprocessorCount":     attributeProcessors,
	"hipDeviceAttributeMaxSharedMemoryPerBlock": attributeMaxShared,
	"hipDeviceAttributeWarpSize":                attributeWarpSize,
	"offsetof(hipDeviceProp_t, gcnArchName)":    int(unsafe.Offsetof(properties{}.arch)),

	"has(hipModuleLaunchKernel, {{4}, {8}, {4}, {4}, {4}, {4}, {4}, {4}, {4}, {8}, {8}, {8}})": 1,

	"HIP_R_16F":                     int(hipblasNumbers.Elements[dtype.F16]),
	"HIP_R_16BF":                    int(hipblasNumbers.Elements[dtype.BF16]),
	"HIP_R_32F":                     int(hipblasNumbers.Elements[dtype.F32]),
	"HIP_R_64F":                     int(hipblasNumbers.Elements[dtype.F64]),
	"HIP_R_8I":                      int(hipblasNumbers.Elements[dtype.I8]),
	"HIP_R_32I":                     int(hipblasNumbers.Elements[dtype.I32]),
	"HIPBLAS_COMPUTE_32F":           int(hipblasNumbers.Compute[dtype.F32]),
	"HIPBLAS_COMPUTE_64F":           int(hipblasNumbers.Compute[dtype.F64]),
	"HIPBLAS_COMPUTE_32I":           int(hipblasNumbers.Compute[dtype.I32]),
	"HIPBLAS_COMPUTE_32F_FAST_TF32": int(hipblasNumbers.ComputeTF32),
	"HIPBLAS_OP_T":                  int(hipblasNumbers.Transposed),
}

// RuntimePath returns the HIP runtime in use.
func RuntimePath() (string, error) {
	h, err := loadRuntime()
	if err != nil {
		return "", err
	}
	return h.path, nil
}
