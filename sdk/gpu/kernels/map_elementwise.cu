// A Map without reductions.
//
// The map is cut into chunks of WIDTH elements of a row, and numbered in order.
// A block takes CHUNKS consecutive runs of them, one chunk of each run to a thread,
// and a thread asks for all of its chunks before it uses the first.

// Evaluates the elements that follow the last whole chunk of a map with one axis.
DEVICE void finish_tail(const Arguments& args) {
  const Place at = locate<0>(args, args.places * WIDTH + index_t(threadIdx.x), 1, 1);
  if (args.block() > 0 || at.index() >= args.length(0)) return;
  Rows rows;
  Chunk<1> chunk;
  rows.fetch(args, at);
  rows.compute(Pass<0>(), args, at);
  chunk.streams.fetch(args, at, rows);
  chunk.compute(Pass<0>(), args, at, rows, {});
}

DEVICE void map_elementwise(const Arguments& args) {
  const index_t gap = blockDim.x, first = args.block() * gap * CHUNKS + index_t(threadIdx.x), places = args.places;
  Place at[CHUNKS];
  Rows rows[CHUNKS];
  Chunk<WIDTH> chunks[CHUNKS];

  // A chunk past the end reads the last one again, which keeps branches from between the loads.
  UNROLL for (int c = 0; c < CHUNKS; c++) at[c] = locate<0>(args, op_min(first + c * gap, places - 1), 1, WIDTH);
  await_operands(args);
  UNROLL for (int c = 0; c < CHUNKS; c++) rows[c].fetch(args, at[c]);
  UNROLL for (int c = 0; c < CHUNKS; c++) {
    rows[c].compute(Pass<0>(), args, at[c]);
    chunks[c].streams.fetch(args, at[c], rows[c]);
  }
  UNROLL for (int c = 0; c < CHUNKS; c++) {
    if (first + c * gap < places) chunks[c].compute(Pass<0>(), args, at[c], rows[c], {});
  }
  if constexpr (AXES == 1 && WIDTH > 1) finish_tail(args);
}
