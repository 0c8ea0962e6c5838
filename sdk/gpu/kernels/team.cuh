// A Team is the threads that share rows: some of a block's, in each of one or
// more blocks. It combines their states in a fixed order, so bits repeat.
//
// Where a row is contiguous, a team's threads are neighbours. Where rows are
// INTERLEAVED in memory, neighbours belong to different teams. Either way
// neighbouring threads touch neighbouring addresses. The lanes are the faster of a
// block's two dimensions. They number a power of two, or whole warps of one team.
//
// The host defines INTERLEAVED, and bounds a block by THREADS and a state by STATE_BYTES.

#include "arrive.cuh"

struct Team {
  int member, size;   // this thread among the team's in its block
  int slot, slots;    // this team among the block's
  int split, splits;  // this block among those that share the rows
  index_t group;      // which rows those are

  DEVICE explicit Team(const Arguments& args) {
    index_t line = threadIdx.x, lines = blockDim.x;
    const int lane = args.lanes.take(line), lanes = args.lanes.value;
    args.lanes.take(lines);
    member = INTERLEAVED ? line : lane, size = INTERLEAVED ? lines : lanes;
    slot = INTERLEAVED ? lane : line, slots = INTERLEAVED ? lanes : lines;
    group = args.block();
    split = args.splits.take(group), splits = args.splits.value;
  }

  // A team past the last row repeats that row's place, and must read and write no element.
  DEVICE bool has_rows(const Arguments& args) const { return group * slots + slot < index_t(args.places); }
  DEVICE Place place(const Arguments& args) const {
    return locate<1>(args, has_rows(args) ? group * slots + slot : index_t(args.places) - 1, ROWS, 1);
  }

  // Merges the first N states over the team's threads in this block.
  // Those of the members before this one are also merged into before.
  template <int N, class T> DEVICE void combine(T* states, T* before) const {
    const int stride = INTERLEAVED ? slots : 1, span = size * stride;
    for (int mask = stride; mask < span && mask < WARP; mask *= 2) {
      UNROLL for (int n = 0; n < N; n++) {
        const T other = shuffle_xor(states[n], mask);
        if (threadIdx.x & mask) before[n].merge(other);
        states[n].merge(other);
      }
    }
    if (span <= WARP || size == 1) return;
    // Interleaved teams need room for every thread, so their states take turns.
    constexpr int TOGETHER = INTERLEAVED ? 1 : N;
    UNROLL for (int n = 0; n < N; n += TOGETHER) combine_warps<TOGETHER>(states + n, before + n, stride);
  }

  template <int N, class T> DEVICE void combine_warps(T* states, T* before, int stride) const {
    constexpr int SHARERS = INTERLEAVED ? 1 : WARP;
    struct alignas(T) Cell { u32 words[sizeof(T) / 4]; };
    __shared__ Cell cells[N][THREADS / SHARERS];
    const int own = member * stride, first = threadIdx.x - own, step = stride > WARP ? stride : WARP;
    UNROLL for (int n = 0; n < N; n++) {
      if (own % WARP == 0) cells[n][threadIdx.x / SHARERS] = bit_cast<Cell>(states[n]);
      states[n] = T();
    }
    __syncthreads();
    ROLLED for (int part = 0; part < size * stride; part += step) {
      UNROLL for (int n = 0; n < N; n++) {
        const T other = bit_cast<T>(cells[n][u32(first + part) / SHARERS]);
        if (part + step <= own) before[n].merge(other);
        states[n].merge(other);
      }
    }
    __syncthreads();
  }

  // Publishes the block's combined states, and deals those of all the blocks out to the
  // members, to be combined once more. Without wait only the last block gets them, and
  // the others get false. A block may run one round ahead, so rounds alternate buffers.
  template <int N, class T>
  DEVICE bool exchange(const Arguments& args, int round, bool wait, T* states, T* before) const {
    static_assert(sizeof(T) <= STATE_BYTES);
    auto cell = [&](int of, int n) {
      const i64 block = i64(blockIdx.x) - split + of;
      return (T*)(args.partials + (((block * 2 + round % 2) * slots + slot) * ROWS + n) * STATE_BYTES);
    };
    UNROLL for (int n = 0; n < N; n++) {
      if (member == 0) *cell(split, n) = states[n];
      states[n] = T();
    }
    if (!arrive(args.arrivals + (blockIdx.x - split) / splits, split, splits, wait) && !wait) return false;
    for (int of = member; of < splits; of += size) {
      UNROLL for (int n = 0; n < N; n++) {
        const T other = *cell(of, n);
        if (of < split) before[n].merge(other);
        states[n].merge(other);
      }
    }
    return true;
  }
};
