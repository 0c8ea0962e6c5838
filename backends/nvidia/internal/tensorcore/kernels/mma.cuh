// The tensor cores of sm_80 and later, for f16 and bf16.
//
// A warp's result of 16 x N is N / 2 registers a thread. Register i is in row
// lane / 4 + 8 * (i / 2 % 2) and column 8 * (i / 4) + 2 * (lane % 4) + i % 2.
// Packed in pairs, the same registers are the left operand of the next product.
// A right operand of 16 x 8 is two such pairs of its transpose.

DEVICE u32 shared_address(const void* pointer) { return __cvta_generic_to_shared(pointer); }

// WITH_PTX_TYPE expands an instruction with the PTX name of T, which is f16 or bf16.
#define WITH_PTX_TYPE(T, INSTRUCTION) \
  if constexpr (IS_SAME<T, f16>) INSTRUCTION("f16"); else INSTRUCTION("bf16")

// Adds a 16 x 16 by 16 x 8 product to four registers.
template <class T> DEVICE void multiply(f32* sums, const u32* a, u32 b0, u32 b1) {
#define MMA(type) \
  asm("mma.sync.aligned.m16n8k16.row.col.f32." type "." type ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3]) : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1))
  WITH_PTX_TYPE(T, MMA);
}

template <class T> DEVICE u32 pack(f32 low, f32 high) { return bit_cast<u32>(cast<T>(Vector<f32, 2>{low, high})); }
