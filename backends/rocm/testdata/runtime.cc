// A stand-in for the HIP runtime, with one gfx942. It takes its signatures from HIP's
// headers, keeps memory on the host, and prints each launch in place of running it.

#include <hip/hip_runtime_api.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

template <class Out, class Value> static hipError_t give(Out* out, Value value) { return *out = (Out)value, hipSuccess; }
static hipError_t copy(void* to, const void* from, size_t bytes) { return memcpy(to, from, bytes), hipSuccess; }
static const hipStream_t STREAM = (hipStream_t)0x57;

hipError_t hipRuntimeGetVersion(int* version) { return give(version, VERSION); }
hipError_t hipDrvGetErrorName(hipError_t, const char** name) { return give(name, "hipErrorSomething"); }
hipError_t hipDrvGetErrorString(hipError_t, const char** text) { return give(text, "something"); }
hipError_t hipGetDeviceCount(int* count) { return give(count, 1); }
hipError_t hipDeviceGet(hipDevice_t* device, int index) { return give(device, index); }
hipError_t hipDeviceGetName(char* name, int, hipDevice_t) { return copy(name, "Stand-in", 9); }
hipError_t hipDeviceTotalMem(size_t* bytes, hipDevice_t) { return give(bytes, 1ul << 33); }
hipError_t hipGetDeviceProperties(hipDeviceProp_t* all, int) { return copy(all->gcnArchName, "gfx942:sramecc+:xnack-", 23); }

hipError_t hipDeviceGetAttribute(int* value, hipDeviceAttribute_t attribute, int) {
  switch (attribute) {
    case hipDeviceAttributeWarpSize: return give(value, 64);
    case hipDeviceAttributeMaxThreadsPerBlock: return give(value, 1024);
    case hipDeviceAttributeMaxSharedMemoryPerBlock: return give(value, 65536);
    case hipDeviceAttributeMultiprocessorCount: return give(value, 304);
    default: return hipErrorInvalidValue;
  }
}

hipError_t hipMalloc(void** block, size_t bytes) { return bytes > 1ul << 33 ? hipErrorOutOfMemory : give(block, aligned_alloc(256, bytes)); }
hipError_t hipHostMalloc(void** block, size_t bytes, unsigned) { return hipMalloc(block, bytes); }
hipError_t hipFree(void* block) { return free(block), hipSuccess; }
hipError_t hipHostFree(void* block) { return hipFree(block); }
hipError_t hipMemcpyHtoDAsync(hipDeviceptr_t to, const void* from, size_t bytes, hipStream_t) { return copy(to, from, bytes); }
hipError_t hipMemcpyDtoHAsync(void* to, hipDeviceptr_t from, size_t bytes, hipStream_t) { return copy(to, from, bytes); }
hipError_t hipStreamCreateWithFlags(hipStream_t* stream, unsigned) { return give(stream, STREAM); }

hipError_t hipModuleLoadData(hipModule_t* module, const void* image) {
  return memcmp(image, "\177ELF", 4) ? hipErrorInvalidImage : give(module, image);
}
hipError_t hipModuleGetFunction(hipFunction_t* function, hipModule_t, const char* name) { return give(function, strdup(name)); }

hipError_t hipModuleLaunchKernel(hipFunction_t function, unsigned x, unsigned y, unsigned z, unsigned threads, unsigned rows,
                                 unsigned planes, unsigned shared, hipStream_t stream, void** arguments, void** extra) {
  dprintf(1, "%s<<<(%u %u %u), (%u %u %u), %u>>>(%ld)\n", (char*)function, x, y, z, threads, rows, planes, shared, *(long*)arguments[0]);
  return stream == STREAM && !extra ? hipSuccess : hipErrorInvalidValue;
}

#define SUCCEEDS(...) hipError_t __VA_ARGS__ { return hipSuccess; }
SUCCEEDS(hipInit(unsigned))
SUCCEEDS(hipSetDevice(int))
SUCCEEDS(hipHostRegister(void*, size_t, unsigned))
SUCCEEDS(hipHostUnregister(void*))
SUCCEEDS(hipStreamSynchronize(hipStream_t))
SUCCEEDS(hipStreamDestroy(hipStream_t))
SUCCEEDS(hipModuleUnload(hipModule_t))
SUCCEEDS(hipEventCreateWithFlags(hipEvent_t*, unsigned))
SUCCEEDS(hipEventRecord(hipEvent_t, hipStream_t))
SUCCEEDS(hipEventElapsedTime(float*, hipEvent_t, hipEvent_t))
SUCCEEDS(hipEventDestroy(hipEvent_t))
SUCCEEDS(hipStreamBeginCapture(hipStream_t, hipStreamCaptureMode))
SUCCEEDS(hipStreamEndCapture(hipStream_t, hipGraph_t*))
SUCCEEDS(hipGraphDestroy(hipGraph_t))
SUCCEEDS(hipGraphInstantiateWithFlags(hipGraphExec_t*, hipGraph_t, unsigned long long))
SUCCEEDS(hipGraphLaunch(hipGraphExec_t, hipStream_t))
SUCCEEDS(hipGraphExecDestroy(hipGraphExec_t))
