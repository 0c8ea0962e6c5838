// What a CUDA compiler declares by itself, for the host's C++ compiler.
// It includes no system header, since a kernel's compile time is mostly parsing.

// The value keeps this out of .bss, which is the block's __shared__ memory.
static Machine* machine = (Machine*)1;

#define __global__
#define __device__
// Each function that is left costs the compiler about a millisecond.
#define __forceinline__ inline __attribute__((always_inline))
#define __noinline__
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __shared__ static
#define DYNAMIC_SHARED machine->shared
#define threadIdx (machine->thread)
#define blockIdx (machine->block)
#define blockDim (machine->block_size)
#define gridDim (machine->grid_size)
#define __syncthreads() machine->sync_block()
#define __threadfence() ((void)0)
#define __threadfence_block() ((void)0)

#define __popc __builtin_popcount
#define __popcll __builtin_popcountll
#define __ffs __builtin_ffs
#define __ffsll __builtin_ffsll
inline int __clz(int x) { return x ? __builtin_clz(x) : 32; }
inline int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }
inline unsigned __umulhi(unsigned a, unsigned b) { return (unsigned long long)a * b >> 32; }
inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b) { return (unsigned __int128)a * b >> 64; }

template <class T> T min(T a, T b) { return b < a ? b : a; }
template <class T> T max(T a, T b) { return a < b ? b : a; }

// One thread runs at a time, so a plain update is atomic.
template <class T, class U> T atomicExch(T* at, U x) { T old = *at; *at = x; return old; }
template <class T, class U> T atomicAdd(T* at, U x) { return atomicExch(at, *at + x); }
template <class T, class U> T atomicOr(T* at, U x) { return atomicExch(at, *at | x); }
template <class T, class U> T atomicAnd(T* at, U x) { return atomicExch(at, *at & x); }
template <class T, class U> T atomicMin(T* at, U x) { return atomicExch(at, min<T>(*at, x)); }
template <class T, class U> T atomicMax(T* at, U x) { return atomicExch(at, max<T>(*at, x)); }
template <class T, class U> T atomicInc(T* at, U last) { return atomicExch(at, *at >= T(last) ? 0 : *at + 1); }
template <class T, class U> T atomicCAS(T* at, U want, U x) { return atomicExch(at, *at == T(want) ? T(x) : *at); }

#define MATH1(name) extern "C" float name##f(float); extern "C" double name(double);
#define MATH2(name) extern "C" float name##f(float, float); extern "C" double name(double, double);
MATH1(fabs) MATH1(floor) MATH1(ceil) MATH1(rint) MATH1(trunc) MATH1(sqrt)
MATH1(exp) MATH1(exp2) MATH1(expm1) MATH1(log) MATH1(log2) MATH1(log10) MATH1(log1p) MATH1(erf) MATH1(erfc)
MATH1(sin) MATH1(cos) MATH1(tan) MATH1(asin) MATH1(acos) MATH1(atan)
MATH1(sinh) MATH1(cosh) MATH1(tanh) MATH1(asinh) MATH1(acosh) MATH1(atanh)
MATH2(pow) MATH2(atan2) MATH2(hypot) MATH2(fmod) MATH2(fmax) MATH2(fmin) MATH2(copysign)
extern "C" float fmaf(float, float, float);
extern "C" double fma(double, double, double);
inline float rsqrtf(float x) { return 1 / sqrtf(x); }
inline double rsqrt(double x) { return 1 / sqrt(x); }

// The simulated chip's own instructions, for a dialect to use.

#define __sim_exchange machine->exchange
#define __sim_backoff machine->backoff
#define __sim_ballot machine->ballot
inline void __sim_check_alignment(const void* address, int alignment) {
  if ((unsigned long)address & (alignment - 1)) machine->fail("misaligned address", address);
}

// The linker defines these around .bss.
extern "C" __attribute__((visibility("hidden"))) char __bss_start[], _end[];

#define DEFINE_MODULE(kernel)                                                              \
  static void run_kernel(const void* argument) { kernel(*(const KernelArgument*)argument); } \
  extern "C" { __attribute__((visibility("default")))                                      \
  Module sim_module = {&machine, run_kernel, sizeof(KernelArgument), __bss_start, _end}; }
