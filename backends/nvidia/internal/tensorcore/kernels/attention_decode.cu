// Attention for up to eight rows on the tensor cores, straight from global memory.
//
// Each warp takes 16 keys of a step, so a short sequence is one round of loads. A product
// does not care in which order it sums channels or writes them, so whatever 16 bytes a
// lane loads are its part of an operand, and only the warps' results pass through shared
// memory. Eight rows are half of a left operand: the queries fill it with two sets of
// channels, and the values are multiplied transposed.

#include "attention.cuh"

using Words = Vector<u32, 4>;

// Returns the dot products of a lane's row with two of eight keys.
template <class T, int N> DEVICE Vector<f32, 2> dot_products(const Words (&q)[N], const Words (&k)[N]) {
  f32 upper[4] = {}, lower[4] = {};
  UNROLL for (int i = 0; i < N; i++) {
    const u32 halves[4] = {q[i][0], q[i][2], q[i][1], q[i][3]};
    multiply<T>(upper, halves, k[i][0], k[i][1]);
    multiply<T>(lower, halves, k[i][2], k[i][3]);
  }
  return {upper[0] + lower[2], upper[1] + lower[3]};
}

// A page has at least 16 keys. DIM is a multiple of 64, which keys and values both have if FULL.
template <class T, class Mask, bool PAGED, int THREADS, int DIM, bool FULL> DEVICE void attend_decode(const Attention& a) {
  constexpr int WARPS = THREADS / WARP;
  const int row = lane_id() / 4, quarter = lane_id() % 4;
  const auto own_key = [&](int j) { return 2 * quarter + j % 2 + j / 2 * 8; };
  const auto read = [](const T* from, int channel, int dim) { return FULL || channel < dim ? load<4>((const u32*)(from + channel)) : Words{}; };

  Task<T, PAGED> task(a, 8, 16 * WARPS);
  int first = task.begin + 16 * warp_id(), page = task.page_of(first);
  Query query = task.query(row);
  Words q[DIM / 32];
  UNROLL for (int i = 0; i < DIM / 32; i++) q[i] = read(task.data_of(query), 32 * i + 8 * quarter, a.dim);
  task.read_length();
  query.end = a.visible(query.place, task.length);

  // The weight is of the lane's row. The totals are of rows 2 * quarter and the next, by turns,
  // for the eight channels from 8 * row in every 64.
  Weight weight = {minus_infinity(), 0};
  f32 totals[DIM / 64][16] = {};
  ROLLED for (; first < task.end; first += task.stride) {
    // A key past the end repeats the last one.
    const auto slot = task.locate(page, first);
    const int last = task.end - 1 - first;
    Words k[2][DIM / 32], v[4][DIM / 64];
    UNROLL for (int j = 0; j < 2; j++) {
      const T* key = slot.key + min(row + 8 * j, last) * int(a.k.place);
      UNROLL for (int i = 0; i < DIM / 32; i++) k[j][i] = read(key, 32 * i + 8 * quarter, a.dim);
    }
    UNROLL for (int j = 0; j < 4; j++) {
      const T* value = slot.value + min(own_key(j), last) * int(a.v.place);
      UNROLL for (int i = 0; i < DIM / 64; i++) v[j][i] = read(value, 64 * i + 8 * row, a.value_dim);
    }
    page = task.page_of(first + task.stride);
    sync_warp();  // keeps the assembler from putting loads off until the products have freed registers

    const Vector<f32, 2> dots[2] = {dot_products<T>(q, k[0]), dot_products<T>(q, k[1])};
    f32 scores[4], peak = weight.peak;
    UNROLL for (int j = 0; j < 4; j++) {
      scores[j] = query.masked<Mask>(a, first + own_key(j), dots[j / 2][j % 2] * a.scale);
      peak = fmaxf(peak, scores[j]);
    }
    peak = across<4>(peak, Larger());
    const f32 kept = decay(weight.peak, peak), kept_of[2] = {shuffle(kept, 8 * quarter), shuffle(kept, 8 * quarter + 4)};
    weight = {peak, weight.sum * kept};
    UNROLL for (int j = 0; j < 4; j++) weight.sum += scores[j] = decay(scores[j], peak);

    const u32 early = pack<T>(scores[0], scores[1]), late = pack<T>(scores[2], scores[3]);
    UNROLL for (int i = 0; i < DIM / 64; i++) {
      UNROLL for (int n = 0; n < 16; n++) totals[i][n] *= kept_of[n % 2];
      UNROLL for (int word = 0; word < 4; word++) {
        // Each register pairs one of the word's two channels, from two neighbouring keys.
        u32 pairs[4];
        UNROLL for (int n = 0; n < 4; n++) pairs[n] = __byte_perm(v[n & 2][i][word], v[n | 1][i][word], n % 2 ? 0x7632 : 0x5410);
        multiply<T>(totals[i] + 4 * word, pairs, early, late);
      }
    }
  }
  if (task.idle()) return;

  auto* parts = dynamic_shared<Running<DIM>[WARPS]>();
  weight.sum = across<4>(weight.sum, Add());
  if (row < task.rows && quarter == 0) parts[row][warp_id()].weight = weight;
  UNROLL for (int turn = 0; turn < 2; turn++) {
    if (2 * quarter + turn >= task.rows) break;
    UNROLL for (int i = 0; i < DIM / 64; i++) {
      Vector<f32, 8> channels;
      UNROLL for (int n = 0; n < 8; n++) channels[n] = totals[i][2 * n + turn];
      store(&parts[2 * quarter + turn][warp_id()].totals[64 * i + 8 * row], channels);
    }
  }
  constexpr int WIDTH = DIM == 64 ? 2 : 4;
  task.template write_parts<WIDTH>(parts);
  task.template join_splits<WIDTH>();
}
