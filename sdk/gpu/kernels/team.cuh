// A Team is the threads that share rows: some of a block's, in each of one or
// more blocks. It combines their states in a fixed order, so bits repeat.
//
// Where a row is contiguous, a team's threads are neighbours, and number a power of two or
// whole warps. Where rows are INTERLEAVED in memory, neighbours belong to different teams,
// which number a power of two. Either way neighbouring threads touch neighbouring addresses.
//
// The host says whether rows may be SPLIT over blocks, and bounds a block by THREADS and a
// state by STATE_BYTES. LANES is how many of a team's threads share a warp, or zero if that may vary.

#include "arrive.cuh"

struct Team {
  static constexpr int SHARERS = LANES > 0 ? LANES : 1;  // LANES, as a divisor

  int member, size;   // this thread among the team's in its block
  int slot, slots;    // this team among the block's
  int split, splits;  // this block among those that share the rows
  int lanes;
  index_t group;  // which rows those are

  DEVICE explicit Team(const Arguments& args) : split(0), splits(1), group(args.block()) {
    if constexpr (!INTERLEAVED && LANES > 0 && LANES < WARP) {
      member = threadIdx.x % SHARERS, size = SHARERS, slot = threadIdx.x / SHARERS, slots = blockDim.x / SHARERS;
    } else {
      index_t y = threadIdx.x, height = blockDim.x;
      const int x = args.block_width.take(y), width = args.block_width.value;
      args.block_width.take(height);
      member = INTERLEAVED ? y : x, size = INTERLEAVED ? height : width;
      slot = INTERLEAVED ? x : y, slots = INTERLEAVED ? width : height;
    }
    lanes = LANES > 0 ? LANES : op_min(size, WARP);
    if constexpr (SPLIT) split = args.splits.take(group), splits = args.splits.value;
  }

  // A team past the last row repeats that row's place, and must read and write no element.
  DEVICE index_t number() const { return group * slots + slot; }
  DEVICE bool has_rows(const Arguments& args) const { return number() < args.places; }
  DEVICE Place row(const Arguments& args) const { return locate<1>(args, op_min(number(), args.places - 1), ROWS, 1); }

  // Has Pooled outputs store what the block has made of its rows: a stretch of one, or the whole of several.
  template <class... Pool> DEVICE void drain(const Arguments& args, List<Pool...>, index_t start, index_t stretch) const {
    if (sizeof...(Pool) == 0) return;
    const index_t first = group * slots, rows = op_min(index_t(slots), args.places - first);
    const int count = (rows - 1) * args.length(0) + op_max(op_min(stretch, args.length(0) - start), index_t(0));
    __syncthreads();
    (Pool::drain(args, i64(first) * args.length(0) + start, count), ...);
    if (start + stretch < args.length(0)) __syncthreads();
  }

  // Merges the first N states over the team's threads in this block. With a PREFIX, those of the members
  // before this one are also merged into before. A barrier must part two calls of one instantiation.
  template <int N, bool PREFIX = false, class T> DEVICE void combine(T* states, T* before = nullptr) const {
    if constexpr (INTERLEAVED) {
      butterfly<N, PREFIX, true>(states, before, WARP / SHARERS, WARP);
      if (size > lanes) combine_columns<N, PREFIX>(states, before);
    } else {
      butterfly<N, PREFIX, LANES != 0>(states, before, 1, LANES > 0 ? LANES : lanes);
      if constexpr (LANES % WARP == 0) {
        if (size > WARP) combine_warps<N, PREFIX>(states, before);
      }
    }
  }

  // Merges over the lanes whose numbers differ only in the bits from least up to limit.
  // Unless those are KNOWN when compiling, unrolling would save little, and be slow to compile.
  template <int N, bool PREFIX, bool KNOWN, class T> static DEVICE void butterfly(T* states, T* before, int least, int limit) {
    if constexpr (KNOWN) {
      UNROLL for (int mask = least; mask < limit; mask *= 2) trade<N, PREFIX>(states, before, mask);
    } else {
      ROLLED for (int mask = least; mask < limit; mask *= 2) trade<N, PREFIX>(states, before, mask);
    }
  }

  template <int N, bool PREFIX, class T> static DEVICE void trade(T* states, T* before, int mask) {
    UNROLL for (int n = 0; n < N; n++) {
      const T other = shuffle_xor(states[n], mask);
      if (PREFIX && threadIdx.x & mask) before[n].merge(other);
      states[n].merge(other);
    }
  }

  // A Cell is room for a T, without the constructor that shared memory cannot run.
  template <class T> struct alignas(T) Cell { u32 words[sizeof(T) / 4]; };

  template <int N, bool PREFIX, class T> DEVICE void combine_warps(T* states, T* before) const {
    __shared__ Cell<T> cells[N][THREADS / WARP];
    const int own = u32(member) / WARP, warps = u32(size) / WARP, first = warp_id() - own;
    UNROLL for (int n = 0; n < N; n++) {
      if (lane_id() == 0) cells[n][warp_id()] = bit_cast<Cell<T>>(states[n]);
    }
    __syncthreads();
    // Each lane takes a warp's state, in groups of the next power of two.
    const int other = lane_id() & ~u32(0) >> __clz(warps - 1);
    T earlier[N];
    UNROLL for (int n = 0; n < N; n++) states[n] = other < warps ? bit_cast<T>(cells[n][first + other]) : T();
    butterfly<N, PREFIX, false>(states, earlier, 1, warps);
    UNROLL for (int n = 0; PREFIX && n < N; n++) before[n].merge(shuffle(earlier[n], own));
  }

  // Interleaved teams need a cell for nearly every thread, so only some states go TOGETHER.
  template <int N, bool PREFIX, class T> DEVICE void combine_columns(T* states, T* before) const {
    constexpr int TURN = N < TOGETHER ? N : TOGETHER;
    __shared__ Cell<T> cells[TURN][THREADS / SHARERS];
    const int own = u32(member) / SHARERS, parts = u32(size) / SHARERS;
    UNROLL for (int first = 0; first < N; first += TURN) {
      UNROLL for (int n = 0; n < TURN; n++) {
        if (member % SHARERS == 0) cells[n][own * slots + slot] = bit_cast<Cell<T>>(states[first + n]);
        states[first + n] = T();
      }
      __syncthreads();
      _Pragma("unroll 2") for (int part = 0; part < parts; part++) {
        UNROLL for (int n = 0; n < TURN; n++) {
          const T other = bit_cast<T>(cells[n][part * slots + slot]);
          if (PREFIX && part < own) before[first + n].merge(other);
          states[first + n].merge(other);
        }
      }
      __syncthreads();
    }
  }

  // Publishes the block's combined states, and deals those of all the blocks out to the
  // members, to be combined once more. Without wait only the last block gets them, and
  // the others get false. A block may run one round ahead, so rounds alternate buffers.
  template <int N, bool PREFIX = false, class T>
  DEVICE bool exchange(const Arguments& args, int round, bool wait, T* states, T* before = nullptr) const {
    static_assert(sizeof(T) <= STATE_BYTES);
    const u32 first = blockIdx.x - split;
    const auto cells = [&](u32 of) { return (T*)(args.partials + (i64((first + of) * 2 + round % 2) * slots + slot) * ROWS * STATE_BYTES); };
    UNROLL for (int n = 0; n < N; n++) {
      if (member == 0) cells(split)[n] = states[n];
      states[n] = T();
    }
    if (!arrive(args.arrivals + (group & (ARRIVAL_COUNTERS - 1)), split, splits, wait) && !wait) return false;
    _Pragma("unroll 2") for (int of = member; of < splits; of += size) {
      UNROLL for (int n = 0; n < N; n++) {
        const T other = cells(of)[n];
        if (PREFIX && of < split) before[n].merge(other);
        states[n].merge(other);
      }
    }
    return true;
  }
};
