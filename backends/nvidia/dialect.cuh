// NVIDIA's dialect. It uses PTX where CUDA's headers would, since those take
// several times as long to compile as a kernel does.

#undef KERNEL_BOUNDS
#define KERNEL_BOUNDS(max_threads, min_blocks) __launch_bounds__(max_threads, min_blocks)

#if __CUDA_ARCH__ >= 700
// This lets a kernel index its argument and take its address without a copy for each thread.
#undef KERNEL_ARGUMENT
#define KERNEL_ARGUMENT const __grid_constant__
#endif

using LaneMask = unsigned;
constexpr LaneMask ALL_LANES = 0xffffffff;

DEVICE LaneMask ballot(bool vote) { return __ballot_sync(ALL_LANES, vote); }
DEVICE unsigned shuffle_word(unsigned word, int lane) { return __shfl_sync(ALL_LANES, word, lane); }
DEVICE void sync_warp() { __syncwarp(); }

DEVICE void prefetch(const void* address) { asm volatile("prefetch.global.L2 [%0];" ::"l"(address)); }

#if __CUDA_ARCH__ >= 700
DEVICE void backoff() { __nanosleep(32); }

DEVICE unsigned add_in_order(unsigned* counter, unsigned amount) {
  asm volatile("atom.acq_rel.gpu.global.add.u32 %0, [%1], %0;" : "+r"(amount) : "l"(counter) : "memory");
  return amount;
}
DEVICE unsigned load_in_order(unsigned* counter) {
  unsigned seen;
  asm volatile("ld.acquire.gpu.global.u32 %0, [%1];" : "=r"(seen) : "l"(counter) : "memory");
  return seen;
}
#endif

#if __CUDA_ARCH__ >= 900
// Once every block of this kernel is past here, the next kernel's may start, and wait in their turn.
DEVICE void await_inputs() { asm volatile("griddepcontrol.wait; griddepcontrol.launch_dependents;" ::: "memory"); }

// The assembler puts off each read until its use, so a word of every line decides on a sleep of no length.
DEVICE void prefetch_argument(const void* argument, int bytes) {
  const unsigned* words = (const unsigned*)argument;
  unsigned mixed = words[bytes / 4 - 1];
  UNROLL for (int i = 0; i < bytes / 4; i += 16) mixed ^= words[i];
  if (mixed == 1) __nanosleep(0);
}

DEVICE void prefetch(const void* address, int bytes) {
  const unsigned skew = (unsigned long long)address % 16;
  asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"((const char*)address - skew), "r"((skew + bytes + 15) & ~15));
}
#endif

DEVICE Vector<unsigned, 4> read_once(const Vector<unsigned, 4>* from) {
  Vector<unsigned, 4> v;
  asm volatile("ld.global.cs.v4.u32 {%0, %1, %2, %3}, [%4];" : "=r"(v[0]), "=r"(v[1]), "=r"(v[2]), "=r"(v[3]) : "l"(from));
  return v;
}

DEVICE int afresh(int x) {
  asm volatile("" : "+r"(x));
  return x;
}

// PTX evaluates one instruction, whose result has a type and a register constraint.
#define PTX(Type, constraint, instruction, ...) \
  [&] { Type result; asm(instruction : "=" constraint(result) : __VA_ARGS__); return result; }()

DEVICE float fast_exp2(float x) { return PTX(float, "f", "ex2.approx.ftz.f32 %0, %1;", "f"(x)); }
DEVICE float fast_reciprocal(float x) { return PTX(float, "f", "rcp.approx.ftz.f32 %0, %1;", "f"(x)); }
DEVICE float fast_div(float x, float y) { return PTX(float, "f", "div.full.f32 %0, %1, %2;", "f"(x), "f"(y)); }
DEVICE float rounded_product(float x, float y) { return __fmul_rn(x, y); }
DEVICE double rounded_product(double x, double y) { return __dmul_rn(x, y); }

#if __CUDA_ARCH__ >= 610
DEVICE int dot_bytes(Vector<unsigned, 2> shorts, unsigned bytes, int sum) {
  sum = PTX(int, "r", "dp2a.lo.s32.s32 %0, %1, %2, %3;", "r"(shorts[0]), "r"(bytes), "r"(sum));
  return PTX(int, "r", "dp2a.hi.s32.s32 %0, %1, %2, %3;", "r"(shorts[1]), "r"(bytes), "r"(sum));
}
DEVICE int dot_bytes(unsigned others, unsigned bytes, int sum) {
  return PTX(int, "r", "dp4a.s32.s32 %0, %1, %2, %3;", "r"(others), "r"(bytes), "r"(sum));
}
#endif

#if __CUDA_ARCH__ >= 800
DEVICE float max_nan(float x, float y) { return PTX(float, "f", "max.NaN.f32 %0, %1, %2;", "f"(x), "f"(y)); }
DEVICE float min_nan(float x, float y) { return PTX(float, "f", "min.NaN.f32 %0, %1, %2;", "f"(x), "f"(y)); }
#endif

// Conversions. From f32 to 32 bits the instruction saturates and gives 0 for NaN; the wider ones do not.

DEVICE int cvt_to_i32(float x) { return __float2int_rz(x); }
DEVICE unsigned cvt_to_u32(float x) { return __float2uint_rz(x); }

DEVICE float cvt_from_f16(Float16 x) { return PTX(float, "f", "cvt.f32.f16 %0, %1;", "h"(x.bits)); }
DEVICE Float16 cvt_to_f16(float x) { return {PTX(Word<2>, "h", "cvt.rn.f16.f32 %0, %1;", "f"(x))}; }
DEVICE float cvt_from_bf16(BFloat16 x) { return __uint_as_float(unsigned(x.bits) << 16); }
DEVICE Vector<float, 2> cvt_from_bf16(BFloat16 x, BFloat16 y) {
  const unsigned both = bit_cast<unsigned>(Vector<BFloat16, 2>{x, y});
  return {__uint_as_float(both << 16), __uint_as_float(both & 0xffff0000)};
}
DEVICE float cvt_from_e5m2(Float8E5M2 x) { return cvt_from_f16({Word<2>(x.bits << 8)}); }

// A packed conversion takes the upper element first. It is faster than the single one, even for one value.

#if __CUDA_ARCH__ >= 800
DEVICE Vector<Float16, 2> cvt_to_f16(float x, float y) {
  return bit_cast<Vector<Float16, 2>>(PTX(Word<4>, "r", "cvt.rn.f16x2.f32 %0, %1, %2;", "f"(y), "f"(x)));
}
DEVICE Vector<BFloat16, 2> cvt_to_bf16(float x, float y) {
  return bit_cast<Vector<BFloat16, 2>>(PTX(Word<4>, "r", "cvt.rn.bf16x2.f32 %0, %1, %2;", "f"(y), "f"(x)));
}
DEVICE BFloat16 cvt_to_bf16(float x) { return cvt_to_bf16(x, 0)[0]; }
#endif

#if __CUDA_ARCH__ >= 890
DEVICE Vector<Float8E4M3, 2> cvt_to_e4m3(float x, float y) {
  return bit_cast<Vector<Float8E4M3, 2>>(PTX(Word<2>, "h", "cvt.rn.satfinite.e4m3x2.f32 %0, %1, %2;", "f"(y), "f"(x)));
}
DEVICE Vector<Float8E5M2, 2> cvt_to_e5m2(float x, float y) {
  return bit_cast<Vector<Float8E5M2, 2>>(PTX(Word<2>, "h", "cvt.rn.satfinite.e5m2x2.f32 %0, %1, %2;", "f"(y), "f"(x)));
}
DEVICE Float8E4M3 cvt_to_e4m3(float x) { return cvt_to_e4m3(x, 0)[0]; }
DEVICE Float8E5M2 cvt_to_e5m2(float x) { return cvt_to_e5m2(x, 0)[0]; }
DEVICE float cvt_from_e4m3(Float8E4M3 x) {
  return cvt_from_f16({Word<2>(PTX(Word<4>, "r", "cvt.rn.f16x2.e4m3x2 %0, %1;", "h"(Word<2>(x.bits))))});
}
#endif

#undef PTX
