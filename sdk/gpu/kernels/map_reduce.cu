// A Map with reductions: a sum, a softmax, a norm, a matrix-vector product.
//
// A team of threads shares ROWS rows, and goes over them in PASSES passes, of which the
// first REDUCING end by combining totals. A thread works in batches of CHUNKS chunks, each ROWS
// by WIDTH elements, and asks for a whole batch before it uses any. A warp's batch is one piece
// of the row, in which its lanes' chunks alternate. The batches of the blocks that split a row alternate too.
//
// Where one batch covers the row, it is HELD in registers with what was costly to compute from it.
// A longer row may be CACHED in shared memory, as far as that goes. Each pass reads the rest again.

#include "team.cuh"

struct Batch {
  Chunk<WIDTH> chunks[CHUNKS];
  Common<WIDTH> common[CHUNKS];
};

struct Sweep {
  const Arguments& args;
  const Team team;
  const Place start;
  const index_t length;
  Rows rows;
  Batch held;

  DEVICE explicit Sweep(const Arguments& args)
      : args(args), team(args), start(team.row(args).moved(first_index()).settled(args)), length(team.has_rows(args) ? args.length(0) : 0) {}

  DEVICE index_t first_index() const {
    const int lane = team.member & (team.lanes - 1);
    return ((index_t(team.split) * team.size + team.member - lane) * CHUNKS + lane) * WIDTH;
  }

  DEVICE int offset(int chunk) const { return chunk * team.lanes * WIDTH; }

  // Has the first teams ask for the start of the rows that are some teams ahead. One asks for what all rows share.
  DEVICE void prefetch_rows(index_t ahead, index_t teams) const {
    if (team.number() >= teams || team.member >= ROWS || team.split > 0) return;
    const index_t n = team.number() + ahead;
    const Place row = locate<1>(args, n, ROWS, 1).moved(0, team.member);
    UNROLL for (int i = 0; i < OPERANDS; i++) {
      const bool own = args.operands[i].axes[1].stride != 0 || n + team.member == 0;
      if (PREFETCHED >> i & 1 && own) prefetch(row.address(args, i), args.operands[i].ahead);
    }
  }

  // Returns this thread's place in the cache for a batch's first chunk, or null. The others follow at every WARP.
  DEVICE Streams<WIDTH>* cache(int batch) const {
    const u32 first = (batch * blockDim.x + threadIdx.x - lane_id()) * CHUNKS;
    const bool fits = CACHED && first + CHUNKS * WARP <= args.cache_bytes / u32(sizeof(Streams<WIDTH>));
    return fits ? dynamic_shared<Streams<WIDTH>>() + first + lane_id() : nullptr;
  }

  template <int PASS> DEVICE void run_batch(Place at, Batch& batch, Streams<WIDTH>* cached, Totals<PASS>* totals) {
    Chunk<WIDTH>* chunks = batch.chunks;
    index_t left = length - at.index();
    if (PASS > 0 && cached) {
      UNROLL for (int c = 0; c < CHUNKS; c++) chunks[c].streams = cached[c * WARP];
    } else if (PASS == 0 || !HELD) {
      UNROLL for (int c = 0; c < CHUNKS; c++) {
        if (offset(c) >= left) continue;
        chunks[c].streams.fetch(args, at.moved(offset(c)), rows);
        if (AHEAD == 0) batch.common[c].fetch(args, at.moved(offset(c)), rows);
      }
    }
    // A matrix's vector comes with it. What other rows have in common, such as a norm's weights,
    // is in no hurry, and takes registers only for a few chunks AHEAD.
    Vector<Common<WIDTH>, CHUNKS> late;
    left = afresh(left);
    UNROLL for (int c = 0; c < CHUNKS; c++) {
      if (offset(c) >= left) break;
      if (AHEAD > 0 && (c & (AHEAD - 1)) == 0) {
        const index_t left_ahead = afresh(left);
        UNROLL for (int next = c; next < c + AHEAD; next++) {
          if (next == c || offset(next) < left_ahead) late[next].fetch(args, at.moved(offset(next)), rows);
        }
      }
      chunks[c].compute(Pass<PASS>(), args, at.moved(offset(c)), rows, AHEAD > 0 ? late[c] : batch.common[c], totals);
    }
    if (PASS == 0 && cached) {
      UNROLL for (int c = 0; c < CHUNKS; c++) cached[c * WARP] = chunks[c].streams;
    }
  }

  template <int PASS> DEVICE void run_batches(Totals<PASS>* totals) {
    const index_t step = index_t(team.splits) * team.size * CHUNKS * WIDTH;
    Totals<PASS> lost[ROWS];
    int count = 0;
    ROLLED for (Place at = start; at.index() < length; at = at.moved(step).settled(args)) {
      Totals<PASS> batch[ROWS];
      Batch elements;
      run_batch(at, elements, cache(count), batch);
      count += cache(count) != nullptr;
      if constexpr (PASS < REDUCING) {
        UNROLL for (int r = 0; r < ROWS; r++) totals[r].fold(batch[r], lost[r]);
      }
    }
  }

  // Combines totals over the whole team, and returns whether this block goes on with them.
  template <int PASS> DEVICE bool combine(Totals<PASS>* totals) const {
    constexpr int DISTINCT = Totals<PASS>::SAME_FOR_ALL_ROWS ? 1 : ROWS;
    ROLLED for (bool whole = team.splits == 1;; whole = true) {
      team.combine<DISTINCT>(totals);
      if (whole) break;
      if constexpr (SPLIT) {
        if (!team.exchange<DISTINCT>(args, PASS, PASS + 1 < PASSES, totals)) return false;
      }
    }
    UNROLL for (int r = DISTINCT; r < ROWS; r++) totals[r] = totals[0];
    return true;
  }

  template <int PASS> DEVICE void run_from() {
    Totals<PASS> totals[ROWS];
    if constexpr (HELD) run_batch(start, held, nullptr, totals);
    else run_batches(totals);
    // Blocks that start together leave memory idle together, unless it is fetching for those that follow.
    if constexpr (PREFETCHED && !PRODUCT && PASS == 0) prefetch_rows(args.wave, args.places - args.wave);
    if constexpr (PASS < REDUCING) {
      if (!combine(totals)) return;
      rows.compute(Pass<PASS + 1>(), args, start, totals);
    }
    if constexpr (PASS + 1 < PASSES) run_from<PASS + 1>();
    else if (length > 0 && team.member == 0 && (team.split == 0 || PASSES == REDUCING)) rows.store(args, start);
  }
};

DEVICE void map_reduce(const Arguments& args) {
  Sweep sweep(args);
  // A matrix starts on its way to the cache while the kernel that makes its vector ends.
  if constexpr (PREFETCHED && PRODUCT) sweep.prefetch_rows(0, args.wave);
  await_operands(args);
  sweep.rows.fetch(args, sweep.start);
  sweep.rows.compute(Pass<0>(), args, sweep.start);
  sweep.run_from<0>();
  sweep.team.drain(args, Pools(), 0, args.length(0));
}
