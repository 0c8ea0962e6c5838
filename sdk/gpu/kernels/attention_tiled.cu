// Attention for many queries on the ordinary arithmetic units.
//
// A block holds its queries in shared memory, already widened, and a tile of keys and then
// of values passes through there while the next is on its way. A team of 16 threads shares
// ROWS queries: each thread has KEYS of their scores, and a sixteenth of their channels.

#include "attention.cuh"

constexpr int TEAM = 16;

// The padding spreads rows over the banks.
template <int ROWS, int COLUMNS> struct alignas(16) Matrix { f32 at[ROWS][COLUMNS + 4]; };

// A Passing is a thread's share of some rows on their way to a Matrix, WIDTH channels at a time.
template <class T, int THREADS, int ROWS, int DIM, int WIDTH> struct Passing {
  static constexpr int VECTORS = DIM / WIDTH, LOADS = (ROWS * VECTORS + THREADS - 1) / THREADS;

  Vector<T, WIDTH> vectors[LOADS];

  template <class Visit> static DEVICE void each(Visit visit) {
    UNROLL for (int i = 0; i < LOADS; i++) {
      const u32 at = i * THREADS + threadIdx.x;
      if (ROWS * VECTORS % THREADS == 0 || at < ROWS * VECTORS) visit(i, at / VECTORS, at % VECTORS * WIDTH);
    }
  }

  // Rows past the given ones, and channels from dim on, are zero.
  template <class Source> DEVICE void fetch(int rows, int dim, i64 stride, Source source) {
    each([&](int i, int row, int channel) {
      vectors[i] = row < rows && channel < dim ? load<WIDTH>(source(row) + channel * (WIDTH > 1 ? 1 : stride)) : Vector<T, WIDTH>{};
    });
  }

  DEVICE void publish(Matrix<ROWS, DIM>& matrix) const {
    __syncthreads();
    each([&](int i, int row, int channel) { store(&matrix.at[row][channel], cast<f32>(vectors[i])); });
    __syncthreads();
  }
};

// DIM is a multiple of 32.
template <class T, class Mask, bool PAGED, bool ALIGNED, int THREADS, int ROWS, int KEYS, int DIM>
DEVICE void attend_tiled(const Attention& a) {
  constexpr int TEAMS = THREADS / TEAM, STEP = TEAM * KEYS, WIDTH = ALIGNED ? 4 : 1;
  constexpr int RUN = DIM % 64 == 0 ? 4 : 2, RUNS = DIM / TEAM / RUN;  // of a thread's channels
  struct Shared {
    Matrix<TEAMS * ROWS, DIM> q;
    Matrix<STEP, DIM> tile;
    Matrix<TEAMS * ROWS, STEP> weights;
  };
  Shared& shared = *dynamic_shared<Shared>();
  const int member = threadIdx.x % TEAM;
  const auto row_of = [](int r) { return r * TEAMS + int(threadIdx.x / TEAM); };
  const auto channel_of = [&](int run) { return (run * TEAM + member) * RUN; };

  Task<T, PAGED> task(a, TEAMS * ROWS, STEP);
  task.read_length();
  if (task.idle()) return;
  Passing<T, THREADS, STEP, DIM, WIDTH> passing;
  const auto slot = [&](int key) { return task.locate(task.page_of(key), key); };
  const auto fetch_keys = [&](int first) { passing.fetch(task.end - first, a.dim, a.k.channel, [&](int i) { return slot(first + i).key; }); };
  fetch_keys(task.begin);
  Passing<T, THREADS, TEAMS * ROWS, DIM, WIDTH> queries;
  queries.fetch(task.rows, a.dim, a.q.channel, [&](int row) { return task.data_of(task.query(row)); });
  queries.publish(shared.q);

  Running<RUNS * RUN> rows[ROWS];
  UNROLL for (int r = 0; r < ROWS; r++) rows[r] = Running<RUNS * RUN>::empty();
  const int all_see = task.query(0).end;
  ROLLED for (int first = task.begin; first < task.end; first += task.stride) {
    passing.publish(shared.tile);
    passing.fetch(task.end - first, a.value_dim, a.v.channel, [&](int i) { return slot(first + i).value; });
    f32 scores[ROWS][KEYS] = {};
    // The exponential magnifies a score's error, so 32 channels at a time are summed apart.
    ROLLED for (int start = 0; start < DIM; start += 32) {
      f32 parts[ROWS][KEYS] = {};
      _Pragma("unroll 2") for (int channel = start; channel < start + 32; channel += 4) {
        Vector<f32, 4> k[KEYS];
        UNROLL for (int j = 0; j < KEYS; j++) k[j] = load<4>(&shared.tile.at[j * TEAM + member][channel]);
        UNROLL for (int r = 0; r < ROWS; r++) {
          const auto q = load<4>(&shared.q.at[row_of(r)][channel]);
          UNROLL for (int i = 0; i < 4 * KEYS; i++) parts[r][i % KEYS] += q[i / KEYS] * k[i % KEYS][i / KEYS];
        }
      }
      UNROLL for (int i = 0; i < ROWS * KEYS; i++) scores[i / KEYS][i % KEYS] += parts[i / KEYS][i % KEYS];
    }

    UNROLL for (int r = 0; r < ROWS; r++) {
      UNROLL for (int j = 0; j < KEYS; j++) scores[r][j] *= a.scale;
    }
    if (!IS_SAME<Mask, NoMask> || first + STEP > all_see) {
      UNROLL for (int r = 0; r < ROWS; r++) {
        const Query query = task.query(row_of(r));
        UNROLL for (int j = 0; j < KEYS; j++) scores[r][j] = query.masked<Mask>(a, first + j * TEAM + member, scores[r][j]);
      }
    }
    UNROLL for (int r = 0; r < ROWS; r++) {
      f32 peak = rows[r].weight.peak;
      UNROLL for (int j = 0; j < KEYS; j++) peak = fmaxf(peak, scores[r][j]);
      rows[r].raise_peak(across<TEAM>(peak, Larger()));
      UNROLL for (int j = 0; j < KEYS; j++) {
        rows[r].weight.sum += shared.weights.at[row_of(r)][j * TEAM + member] = decay(scores[r][j], rows[r].weight.peak);
      }
    }

    passing.publish(shared.tile);
    fetch_keys(first + task.stride);
    _Pragma("unroll 2") for (int key = 0; key < STEP; key += 4) {
      Vector<f32, 4> weights[ROWS];
      UNROLL for (int r = 0; r < ROWS; r++) weights[r] = load<4>(&shared.weights.at[row_of(r)][key]);
      UNROLL for (int n = 0; n < 4 * RUNS; n++) {
        const int j = n / RUNS, run = n % RUNS;
        const auto v = load<RUN>(&shared.tile.at[key + j][channel_of(run)]);
        UNROLL for (int i = 0; i < ROWS * RUN; i++) rows[i / RUN].totals[run * RUN + i % RUN] += weights[i / RUN][j] * v[i % RUN];
      }
    }
  }

  constexpr int STORED = ALIGNED ? RUN : 1;
  UNROLL for (int r = 0; r < ROWS; r++) {
    const Weight weight = {rows[r].weight.peak, across<TEAM>(rows[r].weight.sum, Add())};
    const auto vectors = bit_cast<Vector<Vector<f32, STORED>, RUNS * RUN / STORED>>(rows[r].totals);
    UNROLL for (int i = 0; i < RUNS * RUN; i += STORED) {
      if (row_of(r) < task.rows) task.write(task.query(row_of(r)), channel_of(i / RUN) + i % RUN, Running<STORED>{weight, vectors[i / STORED]});
    }
  }
  task.template join_splits<STORED>();
}
