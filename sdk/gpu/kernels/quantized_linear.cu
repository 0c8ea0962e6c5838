// The product of a few rows with a quantized weight, which is read once and never widened.
//
// A thread keeps the same 32 columns of ROWS rows in registers, as integers with a
// scale, so a block spans a whole row. The weight passes through shared memory TILE rows
// at a time, which lets every format be read in whole vectors, and the next tile is on
// its way while this one is multiplied.

#include "quantized.cuh"

struct QuantizedProduct {
  const void* x;
  const u8* blocks;
  const f32* scales;  // one for each row of the weight, if the format has them
  void* out;
  i64 x_row, x_column, blocks_row, blocks_column, scales_stride;  // strides
  i32 rows, outputs, groups, row_bytes;
};

// Columns are 32 elements of a row, as 23-bit multiples of a power of two. Each is 256 times a short, plus a byte.
struct Columns {
  Vector<u32, 2> shorts[8];
  u32 bytes[8];
  f32 unit;
  i32 sums[2];  // of each half

  template <bool ALIGNED, class T> DEVICE void read(const T* from, i64 stride) {
    constexpr f32 ROUNDER = 0x1.8p23f;  // adding it leaves an integer in the low bits
    Vector<T, 32> elements;
    if constexpr (ALIGNED) elements = load<32>(from);
    else UNROLL for (int i = 0; i < 32; i++) elements[i] = from[i * stride];
    const auto x = cast<f32>(elements);
    f32 most = 0x1p-104f;
    UNROLL for (int i = 0; i < 32; i++) most = max_nan(most, fabsf(x[i]));
    const u32 exponent = (bit_cast<u32>(most) >> 23 & 0xff) - 21;
    const f32 inverse = bit_cast<f32>((254 - exponent) << 23);
    unit = bit_cast<f32>(exponent << 23) + (most - most), sums[0] = sums[1] = 0;  // NaN unless all are finite
    UNROLL for (int quad = 0; quad < 8; quad++) {
      Vector<i16, 4> high;
      Vector<i8, 4> low;
      UNROLL for (int i = 0; i < 4; i++) {
        const i32 whole = bit_cast<i32>(fmaf(x[4 * quad + i], inverse, ROUNDER)) - bit_cast<i32>(ROUNDER);
        high[i] = (whole + 128) >> 8, low[i] = whole, sums[quad / 4] += whole;
      }
      shorts[quad] = bit_cast<Vector<u32, 2>>(high), bytes[quad] = bit_cast<u32>(low);
    }
  }

  template <class Format> DEVICE f32 dot(const Group& group) const {
    constexpr int RUNS = Format::SCALES;
    f32 sum = Format::AFFINE ? group.minimum * f32(sums[0] + sums[1]) : -0.0f;
    UNROLL for (int run = 0; run < RUNS; run++) {
      // The centre comes off in integers, where nothing is lost to cancellation.
      const i32 total = RUNS == 2 ? sums[run] : sums[0] + sums[1];
      i32 high = -Format::CENTRE * (total >> 8), low = -Format::CENTRE * (total & 0xff);
      UNROLL for (int i = run * 8 / RUNS; i < (run + 1) * 8 / RUNS; i++) {
        high = dot_bytes(shorts[i], group.codes[i], high), low = dot_bytes(bytes[i], group.codes[i], low);
      }
      sum += group.scales[run] * fmaf(f32(high), 256, f32(low));
    }
    return sum * unit;
  }
};

// Returns the warp's sum of values[lane % N]. While there are several, lanes trade half of theirs at each step.
template <int N, int MASK = 1> DEVICE f32 sum_each(const f32 (&values)[N]) {
  if constexpr (MASK == WARP) {
    return values[0];
  } else {
    const bool odd = N > 1 && lane_id() & MASK;
    f32 kept[(N + 1) / 2];
    UNROLL for (int i = 0; i < N; i += 2) {
      const f32 first = values[i], second = values[(i + 1) % N];
      kept[i / 2] = (odd ? second : first) + shuffle_xor(odd ? first : second, MASK);
    }
    return sum_each<(N + 1) / 2, 2 * MASK>(kept);
  }
}

// If ALIGNED, the weight is dense, and it and every tile of it are whole vectors. The grid's y counts sets of ROWS.
template <class T, class Format, int ROWS, int TILE, bool ALIGNED> DEVICE void quantized_linear(const QuantizedProduct& p) {
  using Words = Vector<u32, 4>;
  constexpr int GROUPS = Format::LENGTH / 32, LOADS = (TILE * Format::BYTES + 16 * GROUPS - 1) / (16 * GROUPS), SUMS = ROWS * TILE;
  f32* warp_sums = dynamic_shared<f32>();
  u8* staged = (u8*)(warp_sums + (blockDim.x / WARP * SUMS + 3) / 4 * 4);
  const int step = gridDim.x * TILE, group = min(int(threadIdx.x), p.groups - 1);
  const auto tile_bytes = [&](int first) { return min(TILE, p.outputs - first) * p.row_bytes; };

  int first = blockIdx.x * TILE;
  if (ALIGNED && threadIdx.x == 0) prefetch(p.blocks + i64(first) * p.row_bytes, tile_bytes(first));
  await_inputs();

  Words fetched[LOADS];
  const auto each_vector = [&](int first, auto move) {
    UNROLL for (int i = 0; i < LOADS; i++) {
      const int at = (i * blockDim.x + threadIdx.x) * sizeof(Words);
      if (at < tile_bytes(first)) move(fetched[i], at);
    }
  };
  const auto fetch = [&](int first) {
    const u8* tile = p.blocks + i64(first) * p.row_bytes;
    if constexpr (ALIGNED) each_vector(first, [&](Words& words, int at) { words = load<4>((const u32*)(tile + at)); });
  };
  fetch(first);

  Columns columns[ROWS];
  UNROLL for (int r = 0; r < ROWS; r++) {
    const int row = min(int(blockIdx.y) * ROWS + r, p.rows - 1);
    columns[r].template read<ALIGNED>((const T*)p.x + row * p.x_row + 32 * group * p.x_column, p.x_column);
    if (threadIdx.x >= p.groups) columns[r].unit = 0;
  }

  ROLLED for (; first < p.outputs; first += step) {
    if constexpr (ALIGNED) {
      each_vector(first, [&](Words& words, int at) { store((u32*)(staged + at), words); });
    } else {
      for (int at = threadIdx.x; at < tile_bytes(first); at += blockDim.x) {
        staged[at] = p.blocks[(first + at / p.row_bytes) * p.blocks_row + at % p.row_bytes * p.blocks_column];
      }
    }
    __syncthreads();
    fetch(min(first + step, p.outputs));

    f32 sums[SUMS];
    UNROLL for (int i = 0; i < TILE; i++) {
      const Group weights = Format::read({staged, i * p.row_bytes + group / GROUPS * Format::BYTES}, group % GROUPS);
      UNROLL for (int r = 0; r < ROWS; r++) sums[r * TILE + i] = columns[r].template dot<Format>(weights);
    }
    const f32 warp_sum = sum_each(sums);
    if (lane_id() < SUMS) warp_sums[warp_id() * SUMS + lane_id()] = warp_sum;
    __syncthreads();

    const int row = blockIdx.y * ROWS + threadIdx.x / TILE, output = first + threadIdx.x % TILE;
    if (threadIdx.x < SUMS && row < p.rows && output < p.outputs) {
      f32 sum = 0;
      _Pragma("unroll 4") for (int warp = 0; warp < blockDim.x / WARP; warp++) sum += warp_sums[warp * SUMS + threadIdx.x];
      ((T*)p.out)[i64(row) * p.outputs + output] = cast<T>(p.scales ? sum * p.scales[output * p.scales_stride] : sum);
    }
  }
}
