// Hopper's asynchronous machinery: barriers in shared memory, tensor copies and warpgroup products.

constexpr int WARPGROUP = 128;

struct Barrier {
  u64 state;

  DEVICE void init(int arrivals) { asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" :: "r"(shared_address(this)), "r"(arrivals) : "memory"); }
  DEVICE void arrive() { asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" :: "r"(shared_address(this)) : "memory"); }

  // Arrives, and holds the phase open until copies have delivered some bytes.
  DEVICE void arrive_expecting(int bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" :: "r"(shared_address(this)), "r"(bytes) : "memory");
  }

  // Waits for the end of the phase that has this parity. A new barrier counts as having ended an odd one.
  DEVICE void wait(u32 parity) {
    asm volatile("{ .reg .pred done; again: mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1; @!done bra again; }"
                 :: "r"(shared_address(this)), "r"(parity) : "memory");
  }
};

// A TensorMap is a CUtensorMap over [batch, head, place, channel], whose box is one panel.
struct alignas(64) TensorMap { u64 opaque[16]; };

// Panels hold ROWS x DIM 16-bit elements as panels of 64 channels, in the 128-byte swizzle.
template <int ROWS, int DIM> struct alignas(1024) Panels {
  static constexpr int ROW_BYTES = 128, PANEL_BYTES = ROWS * ROW_BYTES;

  u8 bytes[DIM / 64][PANEL_BYTES];

  // Starts a copy that completes on a barrier. What lies outside the tensor arrives as zeros.
  DEVICE void fetch(const TensorMap& map, int batch, int head, int place, Barrier& full) {
    full.arrive_expecting(sizeof(bytes));
    UNROLL for (int panel = 0; panel < DIM / 64; panel++) {
      asm volatile("cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3, %4, %5}], [%6];"
                   :: "r"(shared_address(bytes[panel])), "l"(&map), "r"(64 * panel), "r"(place), "r"(head), "r"(batch),
                      "r"(shared_address(&full)) : "memory");
    }
  }

  // Returns a product's descriptor of the matrix that starts at a row and channel. Its fields, in units of
  // 16 bytes, are the start, the step between panels and the step between groups of 8 rows; then the swizzle.
  DEVICE u64 descriptor(int row, int channel) const {
    const u32 start = shared_address(this) / 16 + (channel / 64 * PANEL_BYTES + row * ROW_BYTES + channel % 64 * 2) / 16;
    return u64(8 * ROW_BYTES / 16 | 1 << 30) << 32 | (start + (PANEL_BYTES / 16 << 16));
  }
};

// A Ring passes tiles from one producing thread to the warps that consume them. Both sides number the tiles from 0.
template <class Tile, int STAGES> struct Ring {
  Tile* tiles;
  Barrier *full, *empty;

  DEVICE Tile& operator[](u32 n) const { return tiles[n % STAGES]; }
  DEVICE Barrier& acquire(u32 n) const { return empty[n % STAGES].wait(~(n / STAGES) & 1), full[n % STAGES]; }
  DEVICE void await(u32 n) const { full[n % STAGES].wait(n / STAGES & 1); }
  DEVICE void release(u32 n) const { if (lane_id() == 0) empty[n % STAGES].arrive(); }
};

// pin stops the compiler from moving uses of registers across the start or the end of a product.
template <int N> DEVICE void pin(f32 (&registers)[N]) {
  UNROLL for (int i = 0; i < N; i++) asm volatile("" : "+f"(registers[i]) :: "memory");
}
template <int N> DEVICE void pin(u32 (&registers)[N]) {
  UNROLL for (int i = 0; i < N; i++) asm volatile("" : "+r"(registers[i]) :: "memory");
}

DEVICE void begin_products() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
DEVICE void commit_products() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }
template <int PENDING> DEVICE void await_products() { asm volatile("wgmma.wait_group.sync.aligned %0;" :: "n"(PENDING) : "memory"); }

#define SUMS_4(i) "+f"(sums[i]), "+f"(sums[i + 1]), "+f"(sums[i + 2]), "+f"(sums[i + 3])
#define SUMS_16(i) SUMS_4(i), SUMS_4(i + 4), SUMS_4(i + 8), SUMS_4(i + 12)
#define SUMS_64 SUMS_16(0), SUMS_16(16)
#define SUMS_128 SUMS_64, SUMS_16(32), SUMS_16(48)
#define NAMES_64 "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, " \
                 "%16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31"
#define NAMES_128 NAMES_64 ", %32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, " \
                  "%48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"
#define WGMMA(n, type, operands, ...) \
  asm volatile("wgmma.mma_async.sync.aligned.m64n" #n "k16.f32." type "." type " {" NAMES_##n "}, " operands ";" : SUMS_##n : __VA_ARGS__)

// Starts sums (+)= a x transposed b, for a of 64 x 16 and b of N x 16 in shared memory.
template <class T, int N, bool ADD> DEVICE void multiply_shared(f32* sums, u64 a, u64 b) {
#define SHARED_64(type) WGMMA(64, type, "%32, %33, %34, 1, 1, 0, 0", "l"(a), "l"(b), "n"(int(ADD)))
#define SHARED_128(type) WGMMA(128, type, "%64, %65, %66, 1, 1, 0, 0", "l"(a), "l"(b), "n"(int(ADD)))
  if constexpr (N == 64) { WITH_PTX_TYPE(T, SHARED_64); } else { WITH_PTX_TYPE(T, SHARED_128); }
}

// Starts sums += a x b, for a of 64 x 16 in registers and b of 16 x N in shared memory.
template <class T, int N> DEVICE void multiply_held(f32* sums, const u32* a, u64 b) {
#define HELD "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b)
#define HELD_64(type) WGMMA(64, type, "{%32, %33, %34, %35}, %36, 1, 1, 1, 1", HELD)
#define HELD_128(type) WGMMA(128, type, "{%64, %65, %66, %67}, %68, 1, 1, 1, 1", HELD)
  if constexpr (N == 64) { WITH_PTX_TYPE(T, HELD_64); } else { WITH_PTX_TYPE(T, HELD_128); }
}
