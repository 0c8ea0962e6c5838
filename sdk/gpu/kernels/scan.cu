// A Scan: the running sum or product along a row.
//
// A team of threads shares ROWS rows, and goes along them in rounds. In a round a
// thread takes RUNS runs, each of PIECES consecutive patches of WIDTH elements,
// and the members' runs alternate along the row. The team combines the runs'
// totals, which tells each thread what comes before its own. Blocks that split a row
// take consecutive stretches and exchange their totals in the same way, so
// memory is read once. The host defines the patches Source and Target, and Total.

#include "team.cuh"

constexpr int RUNS = CHUNKS / PIECES;
using Value = decltype(Total().result());

struct Round {
  static constexpr int SPAN = PIECES * WIDTH;
  const Arguments& args;
  const Team& team;
  const Place at;
  const index_t length;
  Source pieces[RUNS][PIECES];
  Total before[RUNS][ROWS];  // all that precedes each run within the block
  Total block[ROWS];

  template <class Visit> DEVICE void each_piece(index_t ahead, Visit visit) {
    UNROLL for (int c = 0; c < RUNS; c++) {
      UNROLL for (int p = 0; p < PIECES; p++) {
        const Place place = at.moved(ahead + c * team.size * SPAN + p * WIDTH);
        if (place.index[0] < length) visit(c, pieces[c][p], place);
      }
    }
  }

  DEVICE void read() {
    Total runs[RUNS][ROWS];
    each_piece(0, [&](int, Source& piece, Place place) { piece.fetch(args, place); });
    each_piece(0, [&](int c, Source& piece, Place) {
      UNROLL for (int n = 0; n < ROWS * WIDTH; n++) runs[c][n / WIDTH].add(cast<Value>(piece.get(n / WIDTH, n % WIDTH)), 0);
    });
    team.combine<RUNS * ROWS>(runs[0], before[0]);
    UNROLL for (int n = 0; n < RUNS * ROWS; n++) {
      before[n / ROWS][n % ROWS].merge(block[n % ROWS]);
      block[n % ROWS].merge(runs[n / ROWS][n % ROWS]);
    }
  }

  DEVICE void write(const Total* start) {
    UNROLL for (int n = 0; n < RUNS * ROWS; n++) before[n / ROWS][n % ROWS].merge(start[n % ROWS]);
    each_piece(0, [&](int c, Source& piece, Place place) {
      Target target;
      UNROLL for (int n = 0; n < ROWS * WIDTH; n++) {
        Total& running = before[c][n / WIDTH];
        running.add(cast<Value>(piece.get(n / WIDTH, n % WIDTH)), 0);
        target.set(n / WIDTH, n % WIDTH, running.result());
      }
      target.flush(args, place);
    });
  }
};

DEVICE void scan(const Arguments& args) {
  const Team team(args);
  const Place row = team.place(args);
  const index_t length = team.has_rows(args) ? args.length(0) : 0;
  const index_t stretch = team.size * RUNS * Round::SPAN, step = team.splits * stretch;
  Total carried[ROWS], lost[ROWS];

  await_inputs();
  int count = 0;
  ROLLED for (index_t first = 0; first < args.length(0); first += step) {
    Round round = {args, team, row.moved(first + team.split * stretch + team.member * Round::SPAN), length};
    Total start[ROWS], unused[ROWS];
    round.read();
    if (team.splits > 1) {
      // The next round's elements travel while the blocks wait for each other.
      round.each_piece(step, [&](int, Source& piece, Place place) { piece.warm(args, place); });
      team.exchange<ROWS>(args, count++, true, round.block, start);
      team.combine<ROWS>(round.block, unused);
      team.combine<ROWS>(start, unused);
    }
    UNROLL for (int r = 0; r < ROWS; r++) {
      start[r].merge(carried[r]);
      carried[r].fold(round.block[r], lost[r]);
    }
    round.write(start);
  }
}
