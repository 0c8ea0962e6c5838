// Attention for few queries on the ordinary arithmetic units, straight from global memory.
//
// A team of LANES threads holds ROWS queries and their results in registers, a few channels
// to a thread. A block's teams hold the same queries, and each takes STEP keys at a time.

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

template <class T, class Mask, bool PAGED, bool ALIGNED, int THREADS, int LANES, int CHANNELS, int ROWS, int STEP>
DEVICE void attend(const Attention& a) {
  using Own = Slice<T, LANES, CHANNELS, ALIGNED>;
  constexpr int TEAMS = THREADS / LANES;
  const int team = threadIdx.x / LANES;
  Task<T, PAGED> task(a, ROWS, STEP * TEAMS);
  task.read_length();
  if (task.idle()) return;

  Query queries[ROWS];
  Vector<f32, CHANNELS> q[ROWS];
  Running<CHANNELS> rows[ROWS];
  UNROLL for (int r = 0; r < ROWS; r++) {
    queries[r] = task.query(r);
    q[r] = cast<f32>(Own::read(task.data_of(queries[r]), a.q.channel, a.dim));
    rows[r] = Running<CHANNELS>::empty();
  }

  for (int first = task.begin; first < task.end; first += task.stride) {
    const auto key = [&](int j) { return first + j * TEAMS + team; };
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
        scores[r][j] = queries[r].template masked<Mask>(a, key(j), across<LANES>(dot, Add()) * a.scale);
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
    if (r >= task.rows) break;
    Running<LANES * CHANNELS>& part = parts[r][warp_id()];
    rows[r].raise_peak(across<WARP, LANES>(rows[r].weight.peak, Larger()));
    const f32 sum = across<WARP, LANES>(rows[r].weight.sum, Add());
    if (lane_id() == 0) part.weight = {rows[r].weight.peak, sum};
    UNROLL for (int i = 0; i < CHANNELS; i++) {
      const f32 total = across<WARP, LANES>(rows[r].totals[i], Add());
      if (lane_id() < LANES) part.totals[Own::channel(i)] = total;
    }
  }
  task.template write_parts<1>(parts);
  task.template join_splits<1>();
}
