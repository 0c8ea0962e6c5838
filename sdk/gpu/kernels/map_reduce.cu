// A Map with reductions: a sum, a softmax, a norm, a matrix-vector product.
//
// A team of threads shares ROWS rows, and goes over them in PASSES passes, of which
// the first REDUCING end by combining totals. A thread works in batches of CHUNKS
// chunks, each ROWS by WIDTH elements, and asks for a whole batch before it uses any.
// The members' chunks alternate along the row, and so do the batches of the blocks
// that split it. Where one batch covers the row it is HELD in registers, with what
// was costly to compute from it, and memory is read once. Otherwise each pass reads again.

#include "team.cuh"

struct Sweep {
  const Arguments& args;
  const Team team;
  const Place at;
  const index_t length, gap;
  Rows rows;
  Chunk<WIDTH> chunks[CHUNKS];

  DEVICE explicit Sweep(const Arguments& args)
      : args(args), team(args), at(team.place(args)), length(team.has_rows(args) ? args.length(0) : 0), gap(team.size * WIDTH) {}

  DEVICE index_t start() const { return team.split * gap * CHUNKS + team.member * WIDTH; }

  template <class Visit> DEVICE void each_chunk(index_t first, Visit visit) {
    UNROLL for (int c = 0; c < CHUNKS; c++) {
      if (first + c * gap < length) visit(chunks[c], at.moved(first + c * gap));
    }
  }

  template <int PASS> DEVICE void run_batch(index_t first, Totals<PASS>* totals) {
    if (PASS == 0 || !HELD) each_chunk(first, [&](Chunk<WIDTH>& chunk, Place at) { chunk.fetch(args, at, rows); });
    each_chunk(first, [&](Chunk<WIDTH>& chunk, Place at) { chunk.compute(Pass<PASS>(), args, at, rows, totals); });
  }

  template <int PASS> DEVICE void run_batches(Totals<PASS>* totals) {
    Totals<PASS> lost[ROWS];
    ROLLED for (index_t first = start(); first < length; first += team.splits * gap * CHUNKS) {
      Totals<PASS> batch[ROWS];
      run_batch(first, batch);
      if constexpr (PASS < REDUCING) {
        UNROLL for (int r = 0; r < ROWS; r++) totals[r].fold(batch[r], lost[r]);
      }
    }
  }

  // Combines totals over the whole team, and returns whether this block goes on with them.
  template <int PASS> DEVICE bool combine(Totals<PASS>* totals) const {
    constexpr int DISTINCT = Totals<PASS>::SAME_FOR_ALL_ROWS ? 1 : ROWS;
    Totals<PASS> unused[DISTINCT];
    ROLLED for (bool whole = team.splits == 1;; whole = true) {
      team.combine<DISTINCT>(totals, unused);
      if (whole) break;
      if (!team.exchange<DISTINCT>(args, PASS, PASS + 1 < PASSES, totals, unused)) return false;
    }
    UNROLL for (int r = DISTINCT; r < ROWS; r++) totals[r] = totals[0];
    return true;
  }

  template <int PASS> DEVICE void run_from() {
    Totals<PASS> totals[ROWS];
    if constexpr (HELD) run_batch(start(), totals);
    else run_batches(totals);
    if constexpr (PASS < REDUCING) {
      if (!combine(totals)) return;
      rows.compute(Pass<PASS + 1>(), args, at, totals);
    }
    if constexpr (PASS + 1 < PASSES) run_from<PASS + 1>();
    else if (length > 0 && team.member == 0 && (team.split == 0 || PASSES == REDUCING)) rows.store(args, at);
  }
};

DEVICE void map_reduce(const Arguments& args) {
  Sweep sweep(args);
  // A matrix starts on its way to the cache while the kernel that makes its vector ends.
  sweep.each_chunk(sweep.start(), [&](Chunk<WIDTH>& chunk, Place at) { chunk.warm(args, at); });
  await_inputs();
  sweep.rows.fetch(args, sweep.at);
  sweep.rows.compute(Pass<0>(), args, sweep.at);
  sweep.run_from<0>();
}
