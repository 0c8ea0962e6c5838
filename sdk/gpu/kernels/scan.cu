// A Scan: the running sum or product along a row.
//
// A team of threads shares ROWS rows, and goes along them in rounds. In a round a
// thread takes RUNS runs, each of PIECES consecutive patches of WIDTH elements,
// and the members' runs alternate along the row. The team combines the runs'
// totals, which tells each thread what comes before its own. Blocks that split a row
// take consecutive stretches and exchange their totals in the same way, so memory is
// read once. Unless there is ONE_ROUND, the next one's elements travel meanwhile.
//
// The host defines the patches Source and Target, and Total. A row may end in a TAIL, which is part of a patch.

#include "team.cuh"

constexpr int RUNS = CHUNKS / PIECES, SPAN = PIECES * WIDTH;
using Value = decltype(Total().result());

// What a thread has of a round. What lies past the row's end comes before nothing, so it may be anything.
struct Elements {
  Source pieces[RUNS][PIECES];

  DEVICE Value get(int run, int piece, int n) const { return cast<Value>(pieces[run][piece].get(n / WIDTH, n % WIDTH)); }
};

struct Scanner {
  const Arguments& args;
  const Team team;
  const Place row;
  const index_t length, stretch;
  Total carried[ROWS], lost[ROWS];

  DEVICE explicit Scanner(const Arguments& args)
      : args(args), team(args), row(team.row(args).settled(args)), length(team.has_rows(args) ? args.length(0) : 0), stretch(team.size * RUNS * SPAN) {}

  DEVICE Place run_start(index_t first, int run) const { return row.moved(first + (run * team.size + team.member) * SPAN).settled(args); }

  DEVICE void fetch(Elements& elements, index_t first) const {
    UNROLL for (int c = 0; c < RUNS; c++) {
      const Place at = run_start(first, c);
      const index_t left = afresh(length - at.index());
      UNROLL for (int p = 0; p < PIECES; p++) {
        if (p * WIDTH < left) elements.pieces[c][p].fetch(args, at.moved(p * WIDTH));
      }
    }
  }

  // Finds all that precedes each of this thread's runs.
  DEVICE void combine(const Elements& elements, int round, Total (&before)[RUNS][ROWS]) {
    Total runs[RUNS][ROWS], block[ROWS], start[ROWS];
    UNROLL for (int c = 0; c < RUNS; c++) {
      UNROLL for (int p = 0; p < PIECES; p++) {
        UNROLL for (int n = 0; n < ROWS * WIDTH; n++) runs[c][n / WIDTH].add(elements.get(c, p, n), 0);
      }
    }
    team.combine<RUNS * ROWS, true>(runs[0], before[0]);
    UNROLL for (int n = 0; n < RUNS * ROWS; n++) {
      before[n / ROWS][n % ROWS].merge(block[n % ROWS]);
      block[n % ROWS].merge(runs[n / ROWS][n % ROWS]);
    }
    if constexpr (SPLIT) {
      team.exchange<ROWS, true>(args, round, true, block, start);
      team.combine<ROWS>(block);
      __syncthreads();
      team.combine<ROWS>(start);
    }
    UNROLL for (int r = 0; r < ROWS; r++) {
      start[r].merge(carried[r]);
      carried[r].fold(block[r], lost[r]);
      UNROLL for (int c = 0; c < RUNS; c++) before[c][r].merge(start[r]);
    }
  }

  DEVICE void finish(const Elements& elements, index_t first, int round) {
    Total running[RUNS][ROWS];
    combine(elements, round, running);
    UNROLL for (int c = 0; c < RUNS; c++) {
      const Place at = run_start(first, c);
      const index_t left = afresh(length - at.index());
      UNROLL for (int p = 0; p < PIECES; p++) {
        if (p * WIDTH >= left) break;
        Target target;
        UNROLL for (int n = 0; n < ROWS * WIDTH; n++) {
          running[c][n / WIDTH].add(elements.get(c, p, n), 0);
          target.set(n / WIDTH, n % WIDTH, running[c][n / WIDTH].result());
        }
        if (!TAIL || (p + 1) * WIDTH <= left) target.flush(args, at.moved(p * WIDTH));
        else flush_tail(target, at.moved(p * WIDTH), left - p * WIDTH);
      }
    }
    team.drain(args, Pools(), first, stretch);
  }

  template <class Patch> DEVICE void flush_tail(const Patch& target, Place at, index_t count) const {
    if constexpr (TAIL) target.flush_first(args, at, count);
  }
};

DEVICE void scan(const Arguments& args) {
  Scanner scanner(args);
  const index_t step = scanner.team.splits * scanner.stretch, start = scanner.team.split * scanner.stretch;
  Elements next = {};

  await_operands(args);
  scanner.fetch(next, start);
  if constexpr (ONE_ROUND) return scanner.finish(next, start, 0);
  int round = 0;
  ROLLED for (index_t done = 0; done < args.length(0); done += step) {
    const Elements elements = next;
    scanner.fetch(next, start + done + step);
    scanner.finish(elements, start + done, round++);
    if (!INTERLEAVED && scanner.team.size > WARP) __syncthreads();
  }
}
