// AMD's dialect. A warp is a wavefront: 64 lanes on CDNA, and 32 on RDNA.

#ifdef __AMDGCN_WAVEFRONT_SIZE__
static_assert(WARP == __AMDGCN_WAVEFRONT_SIZE__, "the BlockPolicy misdescribes the wavefront");
#endif

using LaneMask = Word<WARP / 8>;

DEVICE LaneMask ballot(bool vote) { return __ballot(vote); }

// The instruction addresses a lane by its byte.
DEVICE unsigned shuffle_word(unsigned word, int lane) { return __builtin_amdgcn_ds_bpermute((lane & (WARP - 1)) * 4, word); }

// Lanes move in step, so only the compiler and the memory queues need holding back.
DEVICE void sync_warp() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
  __builtin_amdgcn_wave_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}

DEVICE void backoff() { __builtin_amdgcn_s_sleep(1); }

DEVICE float fast_exp2(float x) { return __builtin_amdgcn_exp2f(x); }

// These instructions saturate, and give 0 for NaN. A cast in C++ would leave both undefined.

DEVICE int cvt_to_i32(float x) {
  int result;
  asm("v_cvt_i32_f32 %0, %1" : "=v"(result) : "v"(x));
  return result;
}

DEVICE unsigned cvt_to_u32(float x) {
  unsigned result;
  asm("v_cvt_u32_f32 %0, %1" : "=v"(result) : "v"(x));
  return result;
}

// The instruction keeps a NaN's sign and payload, which other routes do not.
DEVICE _Float16 cvt_to_f16(float x) { return x != x ? bit_cast<_Float16>(Word<2>(Float16::NOT_A_NUMBER)) : _Float16(x); }
