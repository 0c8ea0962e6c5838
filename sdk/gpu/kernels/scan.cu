// A Scan: the running sum or product along a row.
//
// A team of threads shares ROWS rows, and goes along them in rounds. In a round a
// thread takes RUNS runs, each of PIECES consecutive patches of WIDTH elements,
// and the members' runs alternate along the row. The team combines the runs'
// totals, which tells each thread what comes before its own. Blocks that split a row
// take consecutive stretches and exchange their totals in the same way, so memory is
// read once. The host defines the patches Source and Target, and Total.

#include "team.cuh"

constexpr int RUNS = CHUNKS / PIECES, SPAN = PIECES * WIDTH;
using Value = decltype(Total().result());

struct Round {
  const Arguments& args;
  const Team& team;
  const Place at;
  const index_t left;
  Source pieces[RUNS][PIECES];
  Total before[RUNS][ROWS];  // all that precedes each run within the block
  Total block[ROWS];

  DEVICE Place place(int run) const { return at.moved(run * team.size * SPAN).settled(args); }
  DEVICE bool has(int run, int piece) const { return piece * WIDTH < left - run * team.size * SPAN; }

  DEVICE void read() {
    Total runs[RUNS][ROWS];
    UNROLL for (int c = 0; c < RUNS; c++) {
      const Place first = place(c);
      UNROLL for (int p = 0; p < PIECES; p++) {
        if (has(c, p)) pieces[c][p].fetch(args, first.moved(p * WIDTH));
      }
    }
    // What lies past the row's end comes before nothing, so it may be anything.
    UNROLL for (int c = 0; c < RUNS; c++) {
      UNROLL for (int n = 0; n < ROWS * SPAN; n++) runs[c][n / SPAN].add(cast<Value>(pieces[c][n % SPAN / WIDTH].get(n / SPAN, n % WIDTH)), 0);
    }
    team.combine<RUNS * ROWS, true>(runs[0], before[0]);
    UNROLL for (int n = 0; n < RUNS * ROWS; n++) {
      before[n / ROWS][n % ROWS].merge(block[n % ROWS]);
      block[n % ROWS].merge(runs[n / ROWS][n % ROWS]);
    }
  }

  DEVICE void write(const Total* start) {
    UNROLL for (int c = 0; c < RUNS; c++) {
      const Place first = place(c);
      UNROLL for (int r = 0; r < ROWS; r++) before[c][r].merge(start[r]);
      UNROLL for (int p = 0; p < PIECES; p++) {
        Target target;
        UNROLL for (int n = 0; n < ROWS * WIDTH; n++) {
          Total& running = before[c][n / WIDTH];
          running.add(cast<Value>(pieces[c][p].get(n / WIDTH, n % WIDTH)), 0);
          target.set(n / WIDTH, n % WIDTH, running.result());
        }
        if (has(c, p)) target.flush(args, first.moved(p * WIDTH));
      }
    }
  }
};

DEVICE void scan(const Arguments& args) {
  const Team team(args);
  const Place row = team.row(args).settled(args);
  const index_t length = team.has_rows(args) ? args.length(0) : 0;
  const index_t stretch = team.size * RUNS * SPAN, step = team.splits * stretch;
  Total carried[ROWS], lost[ROWS];

  await_inputs();
  int count = 0;
  ROLLED for (index_t done = 0; done < args.length(0); done += step) {
    const index_t first = done + team.split * stretch, own = first + team.member * SPAN;
    Round round = {args, team, row.moved(own), length - own};
    Total start[ROWS];
    // The next round's elements travel while this one's are combined.
    if (PREFETCHED && team.member == 0 && first + step < length) {
      prefetch(row.moved(first + step).address(args, 0), args.operands[0].offset(0, op_min(stretch, length - first - step)));
    }
    round.read();
    if constexpr (SPLIT) {
      team.exchange<ROWS, true>(args, count++, true, round.block, start);
      team.combine<ROWS>(round.block);
      __syncthreads();
      team.combine<ROWS>(start);
    }
    UNROLL for (int r = 0; r < ROWS; r++) {
      start[r].merge(carried[r]);
      carried[r].fold(round.block[r], lost[r]);
    }
    round.write(start);
    if (!INTERLEAVED && team.size > WARP) __syncthreads();
    team.drain(args, Pools(), first, stretch);
  }
}
