// The running softmax of 16 queries, in the layout of the tensor cores' results.

#include "attention.cuh"

template <class T, class Mask, int KEYS, int DIM> struct Strip {
  // Without a bias the scale folds into the exponential's multiply-add, and peaks are powers of two.
  // A bias may be near the largest float, so there the peak is subtracted first.
  static constexpr bool FOLDED = !IS_BIAS<Mask>;

  Query queries[2];
  f32 scores[KEYS / 2];
  u32 probabilities[KEYS / 4];
  f32 totals[DIM / 2] = {};
  f32 peaks[2] = {minus_infinity(), minus_infinity()};
  f32 sums[2] = {};  // of this thread's columns
  f32 kept[2];       // what the last tile left of the totals' weight

  static DEVICE int row(int half) { return lane_id() / 4 + 8 * half; }
  static DEVICE int half_of(int i) { return i / 2 % 2; }

  // Masks a tile's dot products. Every query of the warp sees the keys before all_see.
  DEVICE void mask(const Attention& a, int first_key, int all_see) {
    const int own_key = first_key + lane_id() % 4 * 2;
    const bool all_seen = first_key + KEYS <= all_see;
    const f32 scale = FOLDED ? 1 : a.scale;
    if constexpr (!IS_SAME<Mask, NoMask>) {
      if (all_seen && a.mask.channel == 1 && (u64(a.mask.data) / sizeof(Mask) | a.mask.batch | a.mask.head | a.mask.place) % 2 == 0) {
        UNROLL for (int i = 0; i < KEYS / 2; i += 2) {
          const auto pair = load<2>(queries[half_of(i)].template mask_row<Mask>(a) + own_key + i / 4 * 8);
          UNROLL for (int j = 0; j < 2; j++) scores[i + j] = under_mask(pair[j], scores[i + j] * scale);
        }
        return;
      }
    } else if (all_seen) {
      return;
    }
    UNROLL for (int i = 0; i < KEYS / 2; i++) {
      scores[i] = queries[half_of(i)].template masked<Mask>(a, own_key + i / 4 * 8 + i % 2, scores[i] * scale);
    }
  }

  // Turns a tile's dot products into exponentials. A peak is left as it is until a score passes it by SLACK,
  // which costs floats no precision and spares most tiles the rescaling of the totals.
  DEVICE void exponentiate(const Attention& a, int first_key, int all_see) {
    constexpr f32 SLACK = 5;
    mask(a, first_key, all_see);
    const f32 factor = FOLDED ? a.scale * LOG2_E : 1, unit = FOLDED ? 1 : LOG2_E;
    f32 tops[2] = {scores[0], scores[2]}, bases[2];
    UNROLL for (int i = 1; i < KEYS / 2; i++) tops[half_of(i)] = fmaxf(tops[half_of(i)], scores[i]);
    UNROLL for (int half = 0; half < 2; half++) {
      const f32 highest = factor * across<4>(tops[half], Larger()), top = highest > peaks[half] + SLACK ? highest : peaks[half];
      bases[half] = top == minus_infinity() ? 0 : top;
      kept[half] = fast_exp2((peaks[half] - bases[half]) * unit);
      peaks[half] = top, sums[half] *= kept[half];
    }
    UNROLL for (int i = 0; i < KEYS / 2; i++) {
      scores[i] = fast_exp2((scores[i] * factor - bases[half_of(i)]) * unit);
      sums[half_of(i)] += scores[i];
    }
  }

  // Readies the operands of totals += probabilities x values.
  DEVICE void advance() {
    UNROLL for (int i = 0; i < KEYS / 4; i++) probabilities[i] = pack<T>(scores[2 * i], scores[2 * i + 1]);
    if (ballot(kept[0] != 1 || kept[1] != 1) == 0) return;
    UNROLL for (int i = 0; i < DIM / 2; i++) totals[i] *= kept[half_of(i)];
  }

  DEVICE Weight weight(int half) const { return {FOLDED ? peaks[half] / LOG2_E : peaks[half], across<4>(sums[half], Add())}; }

  // Writes the first rows. Neighbouring lanes trade pairs, so that a row's four lanes fill a 32-byte sector.
  DEVICE void write(const Attention& a, int rows) const {
    const bool odd = lane_id() % 2;
    const int own = 8 * odd + (lane_id() & 2) * 2;
    UNROLL for (int half = 0; half < 2; half++) {
      const f32 inverse = weight(half).inverse();
      const int width = row(half) < rows ? a.value_dim - own : 0;
      T* out = (T*)a.out + queries[half].out_row(a) * a.value_dim + own;
      const auto means = [&](int i) { return inverse == 0 ? 0 : pack<T>(totals[i] * inverse, totals[i + 1] * inverse); };
      UNROLL for (int channel = 0; channel < DIM; channel += 16) {
        const u32 left = means(channel / 2 + 2 * half), right = means(channel / 2 + 2 * half + 4);
        const u32 traded = __shfl_xor_sync(ALL_LANES, odd ? left : right, 1);
        if (channel < width) store((u32*)(out + channel), Vector<u32, 2>{odd ? traded : left, odd ? right : traded});
      }
    }
  }

  template <bool PAGED> DEVICE void write_as_split(const Task<T, PAGED>& task, int rows) const {
    UNROLL for (int half = 0; half < 2; half++) {
      const Weight part = weight(half);
      if (row(half) >= rows) continue;
      UNROLL for (int i = 2 * half; i < DIM / 2; i += 4) {
        task.write(queries[half], i / 4 * 8 + lane_id() % 4 * 2, Running<2>{part, {totals[i], totals[i + 1]}});
      }
    }
  }
};
