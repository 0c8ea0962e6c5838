// A Map without reductions, some of whose inputs run across the output's rows.
//
// A block takes a tile of EDGE rows by EDGE elements, and a thread CHUNKS chunks of it.
// Transposed inputs pass through shared memory, so that every operand is accessed in its own order.

DEVICE void map_transpose(const Arguments& args) {
  const Place corner = locate<0>(args, args.block(), EDGE, EDGE);
  const Place own = corner.moved(own_start(), own_line()), first = own.settled(args);
  const index_t left = own.along < args.length(0) ? args.length(1) - own.across : 0;
  Rows rows[CHUNKS];
  Chunk<WIDTH> chunks[CHUNKS];

  await_inputs();
  UNROLL for (int c = 0; c < CHUNKS; c++) {
    if (c * LINE_STEP >= left) continue;
    const Place at = first.moved(0, c * LINE_STEP);
    rows[c].fetch(args, at);
    rows[c].compute(Pass<0>(), args, at);
    chunks[c].streams.fetch(args, at, rows[c]);
  }
  Common<WIDTH>::stage(args, corner);
  __syncthreads();
  UNROLL for (int c = 0; c < CHUNKS; c++) {
    if (c * LINE_STEP >= left) break;
    const Place at = first.moved(0, c * LINE_STEP);
    Common<WIDTH> transposed;
    transposed.fetch(args, at, rows[c]);
    chunks[c].compute(Pass<0>(), args, at, rows[c], transposed);
  }
}
