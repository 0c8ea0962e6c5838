// Attention on the ordinary arithmetic units, straight from global memory.
//
// A team of LANES threads holds ROWS queries and their results in registers, a few
// channels to a thread, and takes STEP keys at a time. With few queries, as in decoding,
// a block's teams hold the same ones and SHARE_KEYS out among them. With many, each
// team has its own, and all read the same keys through the cache.

#include "attention.cuh"

// A Slice is a thread's channels of one query, key or value: vectors that lie a team apart.
template <class T, int LANES, int CHANNELS, bool ALIGNED> struct Slice {
  static constexpr int WIDTH = VECTOR_WIDTH<T> < CHANNELS ? VECTOR_WIDTH<T> : CHANNELS;

  static DEVICE int channel(int i) { return (i / WIDTH * LANES + threadIdx.x % LANES) * WIDTH + i % WIDTH; }

  // Channels from dim on are zero.
  static DEVICE Vector<T, CHANNELS> read(const T* from, i64 stride, int dim) {
    Vector<Vector<T, WIDTH>, CHANNELS / WIDTH> vectors = {};
    UNROLL for (int i = 0; i < CHANNELS; i += ALIGNED ? WIDTH : 1) {
      if (channel(i) >= dim) continue;
      if constexpr (ALIGNED) vectors[i / WIDTH] = load<WIDTH>(from + channel(i));
      else vectors[i / WIDTH][i % WIDTH] = from[channel(i) * stride];
    }
    return bit_cast<Vector<T, CHANNELS>>(vectors);
  }
};

// Merges a row over the teams of a warp.
template <int LANES, int CHANNELS> DEVICE void merge_teams(Running<CHANNELS>& row) {
  f32 peak = row.weight.peak;
  UNROLL for (int mask = LANES; mask < WARP; mask *= 2) peak = fmaxf(peak, shuffle_xor(peak, mask));
  row.raise_peak(peak);
  UNROLL for (int mask = LANES; mask < WARP; mask *= 2) {
    row.weight.sum += shuffle_xor(row.weight.sum, mask);
    UNROLL for (f32& total : row.totals.at) total += shuffle_xor(total, mask);
  }
}

template <class T, class Mask, bool PAGED, bool ALIGNED, int THREADS, int LANES, int CHANNELS, int ROWS, int STEP, bool SHARE_KEYS>
DEVICE void attend(const Attention& a) {
  using Own = Slice<T, LANES, CHANNELS, ALIGNED>;
  constexpr int TEAMS = THREADS / LANES, KEY_TEAMS = SHARE_KEYS ? TEAMS : 1, WIDTH = ALIGNED ? Own::WIDTH : 1;
  const int team = threadIdx.x / LANES, first_row = SHARE_KEYS ? 0 : team * ROWS;
  Task<T, PAGED> task(a, TEAMS / KEY_TEAMS * ROWS, STEP * KEY_TEAMS);
  task.read_length();
  if (task.idle()) return;

  Query queries[ROWS];
  Vector<f32, CHANNELS> q[ROWS];
  Running<CHANNELS> rows[ROWS];
  UNROLL for (int r = 0; r < ROWS; r++) {
    queries[r] = task.query(first_row + r);
    q[r] = cast<f32>(Own::read(a.q.at<T>(task.batch, queries[r].head, queries[r].place), a.q.channel, a.dim));
    rows[r] = Running<CHANNELS>::empty();
  }

  for (int first = task.begin; first < task.end; first += task.stride) {
    const auto key = [&](int j) { return first + j * KEY_TEAMS + team % KEY_TEAMS; };
    Vector<T, CHANNELS> k[STEP], v[STEP];
    UNROLL for (int j = 0; j < STEP; j++) {
      // A key past the end repeats the last one, with a value of zero.
      const int present = min(key(j), task.end - 1);
      const auto slot = task.locate(task.page_of(present), present);
      k[j] = Own::read(slot.key, a.k.channel, a.dim);
      v[j] = Own::read(slot.value, a.v.channel, key(j) < task.end ? a.value_dim : 0);
    }

    f32 scores[ROWS][STEP];
    UNROLL for (int j = 0; j < STEP; j++) {
      const auto y = cast<f32>(k[j]);
      UNROLL for (int r = 0; r < ROWS; r++) {
        f32 dot = 0;
        UNROLL for (int i = 0; i < CHANNELS; i++) dot += q[r][i] * y[i];
        UNROLL for (int mask = 1; mask < LANES; mask *= 2) dot += shuffle_xor(dot, mask);
        scores[r][j] = queries[r].template masked<Mask>(a, key(j), dot * a.scale);
      }
    }
    UNROLL for (int r = 0; r < ROWS; r++) {
      f32 peak = rows[r].weight.peak;
      UNROLL for (const f32 score : scores[r]) peak = fmaxf(peak, score);
      rows[r].raise_peak(peak);
    }
    UNROLL for (int j = 0; j < STEP; j++) {
      const auto value = cast<f32>(v[j]);
      UNROLL for (int r = 0; r < ROWS; r++) rows[r].add({scores[r][j], 1}, value);
    }
  }

  auto* parts = dynamic_shared<Running<LANES * CHANNELS>[THREADS / WARP]>();
  UNROLL for (int r = 0; r < ROWS; r++) {
    if (first_row + r >= task.rows) break;
    if constexpr (SHARE_KEYS) merge_teams<LANES>(rows[r]);
    const auto vectors = bit_cast<Vector<Vector<f32, WIDTH>, CHANNELS / WIDTH>>(rows[r].totals);
    UNROLL for (int i = 0; i < CHANNELS; i += WIDTH) {
      if constexpr (!SHARE_KEYS) task.write(queries[r], Own::channel(i), Running<WIDTH>{rows[r].weight, vectors[i / WIDTH]});
      else if (lane_id() < LANES) store(&parts[r][warp_id()].totals[Own::channel(i)], vectors[i / WIDTH]);
    }
    if (SHARE_KEYS && lane_id() == 0) parts[r][warp_id()].weight = rows[r].weight;
  }
  if constexpr (SHARE_KEYS) task.template write_parts<1>(parts);
  task.template join_splits<1>();
}
