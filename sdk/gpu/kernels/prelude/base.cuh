// The start of every kernel's source. The prelude runs in this order:
//
//   WARP, from the BlockPolicy; this file; convert.cuh; the vendor's dialect;
//   aliases from the TypeMap; casts from the Caster; library.cuh.
//
// The compiler supplies what CUDA and HIP share: threadIdx and its kin,
// __shared__, __syncthreads, __threadfence, integer atomics and C's math.
// A dialect supplies the rest, which every running lane of a warp calls together:
//
//   using LaneMask = ...;                                   // unsigned, of at least WARP bits
//   DEVICE LaneMask ballot(bool vote);
//   DEVICE unsigned shuffle_word(unsigned word, int lane);
//   DEVICE void sync_warp();                                // orders the lanes' shared memory too
//
// It may also overload await_inputs and the functions after it with the chip's own,
// and redefine KERNEL_BOUNDS and KERNEL_ARGUMENT.

#define DEVICE __device__ __forceinline__
#define KERNEL_BOUNDS(max_threads, min_blocks) __launch_bounds__(max_threads)
#define KERNEL_ARGUMENT const
#define UNROLL _Pragma("unroll")
#define ROLLED _Pragma("unroll 1")

struct Default;

template <bool CONDITION, class Then, class Else> struct Choice { using Type = Then; };
template <class Then, class Else> struct Choice<false, Then, Else> { using Type = Else; };
template <bool CONDITION, class Then, class Else> using Conditional = typename Choice<CONDITION, Then, Else>::Type;

template <class A, class B> constexpr bool IS_SAME = false;
template <class A> constexpr bool IS_SAME<A, A> = true;

// Word is the unsigned integer of the given size.
template <int BYTES>
using Word = Conditional<BYTES == 1, unsigned char,
             Conditional<BYTES == 2, unsigned short,
             Conditional<BYTES == 4, unsigned, unsigned long long>>>;

template <class To, class From> DEVICE To bit_cast(const From& value) {
  static_assert(sizeof(To) == sizeof(From), "bit_cast changes the size");
  union { From from; To to; } both = {value};
  return both.to;
}

// A vector is aligned to the largest power of two that divides its size, up to one 16-byte access.
template <int BYTES> constexpr int VECTOR_ALIGNMENT = (BYTES & -BYTES) < 16 ? (BYTES & -BYTES) : 16;

template <class T, int N> struct alignas(VECTOR_ALIGNMENT<sizeof(T) * N>) Vector {
  T at[N];
  DEVICE T& operator[](int i) { return at[i]; }
  DEVICE const T& operator[](int i) const { return at[i]; }
};

template <class T> struct alignas(2 * sizeof(T)) Complex { T re, im; };

DEVICE int lane_id() { return threadIdx.x % WARP; }
DEVICE int warp_id() { return threadIdx.x / WARP; }

// await_inputs returns once earlier kernels have ended. It lets a device start a
// kernel early, so no thread reads or writes global memory before it.
template <class = Default> DEVICE void await_inputs() {}

// prefetch asks for the cache line of a valid global address, or for a range of them. It may precede await_inputs.
template <class = Default> DEVICE void prefetch(const void*) {}
template <class = Default> DEVICE void prefetch(const void*, int /* bytes */) {}

// prefetch_argument asks for a kernel's argument. Ahead of await_inputs, it spares a brief kernel the misses.
template <class = Default> DEVICE void prefetch_argument(const void*, int /* bytes */) {}

// read_once reads words that are the first to leave a cache.
template <class Words> DEVICE Words read_once(const Words* from) { return *from; }

// afresh hides from the compiler that a value is one that it has seen, where keeping what followed from that would cost registers.
template <class T> DEVICE T afresh(T x) { return x; }

// backoff belongs in a loop that waits for another block. Blocks start in order, and one for each processor runs at once.
template <class = Default> DEVICE void backoff() {}

// add_in_order is an atomicAdd that releases and acquires, for the whole device. load_in_order acquires.
template <class = Default> DEVICE unsigned add_in_order(unsigned* counter, unsigned amount) {
  __threadfence();
  const unsigned seen = atomicAdd(counter, amount);
  __threadfence();
  return seen;
}
template <class = Default> DEVICE unsigned load_in_order(unsigned* counter) {
  const unsigned seen = *(volatile unsigned*)counter;
  __threadfence();
  return seen;
}

// These may be off by two ulps. All but fast_div may flush subnormals to zero.
template <class = Default> DEVICE float fast_exp2(float x) { return exp2f(x); }
template <class = Default> DEVICE float fast_reciprocal(float x) { return 1 / x; }
template <class = Default> DEVICE float fast_div(float x, float y) { return x / y; }

// rounded_product multiplies, and is never fused with an addition that follows.
template <class T> DEVICE T rounded_product(T x, T y) {
#ifdef __clang__
#pragma clang fp contract(off)
#endif
  return x * y;
}

// dot_bytes adds to a sum the products of four signed shorts, or bytes, with the four signed bytes of a word.
template <class = Default> DEVICE int dot_bytes(Vector<unsigned, 2> shorts, unsigned bytes, int sum) {
  UNROLL for (int i = 0; i < 4; i++) sum += short(shorts[i / 2] >> i % 2 * 16) * (signed char)(bytes >> 8 * i);
  return sum;
}
template <class = Default> DEVICE int dot_bytes(unsigned others, unsigned bytes, int sum) {
  UNROLL for (int i = 0; i < 4; i++) sum += (signed char)(others >> 8 * i) * (signed char)(bytes >> 8 * i);
  return sum;
}

// NaN propagates, and +0 ranks over -0.
template <class T> DEVICE T max_nan(T x, T y) {
  return x == y ? bit_cast<T>(bit_cast<Word<sizeof(T)>>(x) & bit_cast<Word<sizeof(T)>>(y)) : x > y || x != x ? x : y;
}
template <class T> DEVICE T min_nan(T x, T y) {
  return x == y ? bit_cast<T>(bit_cast<Word<sizeof(T)>>(x) | bit_cast<Word<sizeof(T)>>(y)) : x < y || x != x ? x : y;
}

// check_access sees each load and store of library.cuh, for a device that looks for faults.
template <class = Default> DEVICE void check_access(const void*, int /* alignment */) {}

// The host spells the TypeMap and the Caster with these.

template <class T> struct Traits;
#define DEFINE_TYPE(T, size, align, width, accumulator)                                        \
  static_assert(sizeof(T) == size && alignof(T) == align, "the TypeMap misdescribes " #T);     \
  template <> struct Traits<T> {                                                               \
    using Accumulator = accumulator;                                                           \
    static constexpr int VECTOR_WIDTH = width;                                                 \
  };

template <class From, class To> struct Caster;
#define DEFINE_CAST(From, To, ...)                                                             \
  template <> struct Caster<From, To> {                                                        \
    template <class... X> static DEVICE auto convert(X... x) -> decltype(__VA_ARGS__(x...)) {  \
      return __VA_ARGS__(x...);                                                                \
    }                                                                                          \
  };

template <class Entry> struct ArgumentOf;
template <class T> struct ArgumentOf<void(const T&)> { using Type = T; };
#define DEFINE_KERNEL(name, max_threads, min_blocks, awaits_inputs, ...)                       \
  using KernelArgument = ArgumentOf<decltype(__VA_ARGS__)>::Type;                              \
  extern "C" __global__ void KERNEL_BOUNDS(max_threads, min_blocks)                            \
      name(KERNEL_ARGUMENT KernelArgument argument) {                                          \
    if (!awaits_inputs) await_inputs();                                                        \
    __VA_ARGS__(argument);                                                                     \
  }
