// Attention on the tensor cores of sm_80 and later.
//
// Each warp has STRIPS strips of 16 queries. Keys and values pass through shared memory
// in tiles of KEYS, and the next tile is copied while this one is used. A row of a tile
// has 16 bytes of padding, which puts the eight rows of a fragment in different banks.

template <class T, int DIM, int ROWS> struct alignas(16) Tile {
  static constexpr int LANES = DIM % 64 == 0 ? 8 : 4;  // that copy a row

  T at[ROWS][DIM + 8];

  // Starts copying the first rows from where source says. Other rows, and channels from dim on, become zero.
  template <int THREADS, class Source> DEVICE void fetch(int rows, int dim, Source source) {
    constexpr int STEP = THREADS / LANES;
    const int own_row = threadIdx.x / LANES, own_channel = threadIdx.x % LANES * 8;
    const u32 to = shared_address(&at[own_row][own_channel]);
    UNROLL for (int row = 0; row < ROWS; row += STEP) {
      if (ROWS < STEP && own_row >= ROWS) break;
      const T* from = source(min(own_row + row, rows - 1)) + own_channel;
      UNROLL for (int channel = 0; channel < DIM; channel += 8 * LANES) {
        const int bytes = own_row + row < rows && own_channel + channel < dim ? 16 : 0;
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
                     :: "r"(to + u32(row * sizeof(at[0]) + channel * sizeof(T))), "l"(from + channel), "r"(bytes) : "memory");
      }
    }
  }

  // Reads 16 x 16 elements as four 8 x 8 fragments: top left, bottom left, top right, bottom right.
  template <bool TRANSPOSED> DEVICE Vector<u32, 4> read(int row, int channel) const {
    const u32 address = shared_address(&at[row + lane_id() % 16][channel + lane_id() / 16 * 8]);
    Vector<u32, 4> x;
#define LDMATRIX(order) \
    asm volatile("ldmatrix.sync.aligned.m8n8.x4" order ".shared.b16 {%0, %1, %2, %3}, [%4];" \
                 : "=r"(x[0]), "=r"(x[1]), "=r"(x[2]), "=r"(x[3]) : "r"(address) : "memory")
    if constexpr (TRANSPOSED) LDMATRIX(".trans"); else LDMATRIX("");
    return x;
  }
};

template <class T, class Mask, bool PAGED, int THREADS, int STRIPS, int KEYS, int DIM>
DEVICE void attend_mma(const Attention& a) {
  constexpr int ROWS = THREADS / WARP * STRIPS * 16;
  struct Shared {
    Tile<T, DIM, ROWS> q;
    Tile<T, DIM, KEYS> k[2], v[2];
  };
  Shared& shared = *dynamic_shared<Shared>();
  Task<T, PAGED> task(a, ROWS, KEYS);
  task.read_length();
  if (task.idle()) return;
  const int first_row = warp_id() * STRIPS * 16, all_see = task.query(first_row).end;

  const auto fetch_tile = [&](int first, int stage) {
    const auto start = task.locate(task.page_of(first), first);
    const auto slot = [&](int row) -> decltype(start) {
      if constexpr (PAGED) return task.locate(task.page_of(first + row), first + row);
      else return {start.key + row * int(a.k.place), start.value + row * int(a.v.place)};
    };
    shared.k[stage].template fetch<THREADS>(task.end - first, a.dim, [&](int row) { return slot(row).key; });
    shared.v[stage].template fetch<THREADS>(task.end - first, a.value_dim, [&](int row) { return slot(row).value; });
  };
  if (task.begin < task.end) {
    fetch_tile(task.begin, 0);
    shared.q.template fetch<THREADS>(task.rows, a.dim, [&](int row) { return task.data_of(task.query(row)); });
  }

  Strip<T, Mask, KEYS, DIM> strips[STRIPS];
  UNROLL for (int s = 0; s < STRIPS; s++) {
    UNROLL for (int half = 0; half < 2; half++) strips[s].queries[half] = task.query(first_row + 16 * s + strips[s].row(half));
  }

  for (int first = task.begin, stage = 0; first < task.end; first += task.stride, stage ^= 1) {
    asm volatile("cp.async.wait_all;" ::: "memory");
    __syncthreads();
    if (first + task.stride < task.end) fetch_tile(first + task.stride, stage ^ 1);
    if (first_row >= task.rows) continue;

    UNROLL for (auto& strip : strips) {
      UNROLL for (f32& score : strip.scores) score = 0;
    }
    UNROLL for (int channel = 0; channel < DIM; channel += 16) {
      Vector<u32, 4> q[STRIPS];
      UNROLL for (int s = 0; s < STRIPS; s++) q[s] = shared.q.template read<false>(first_row + 16 * s, channel);
      UNROLL for (int key = 0; key < KEYS; key += 16) {
        const auto k = shared.k[stage].template read<false>(key, channel);
        UNROLL for (int s = 0; s < STRIPS; s++) {
          multiply<T>(strips[s].scores + key / 2, q[s].at, k[0], k[2]);
          multiply<T>(strips[s].scores + key / 2 + 4, q[s].at, k[1], k[3]);
        }
      }
    }
    UNROLL for (auto& strip : strips) strip.exponentiate(a, first, all_see), strip.advance();
    UNROLL for (int key = 0; key < KEYS; key += 16) {
      UNROLL for (int channel = 0; channel < DIM; channel += 16) {
        const auto v = shared.v[stage].template read<true>(key, channel);
        UNROLL for (auto& strip : strips) {
          multiply<T>(strip.totals + channel / 2, strip.probabilities + key / 4, v[0], v[1]);
          multiply<T>(strip.totals + channel / 2 + 4, strip.probabilities + key / 4, v[2], v[3]);
        }
      }
    }
  }
  UNROLL for (int s = 0; s < STRIPS; s++) {
    const int rows = task.rows - first_row - 16 * s;
    if (task.splits > 1) strips[s].write_as_split(task, rows);
    else strips[s].write(a, rows);
  }
  task.template join_splits<4>();
}
