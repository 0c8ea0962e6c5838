// A Map without reductions, some of whose inputs run across the output's rows.
//
// A block takes a tile of EDGE rows by EDGE elements, and a thread CHUNKS chunks of it.
// Transposed inputs pass through shared memory, so that every operand is accessed in its own order.

DEVICE void map_transpose(const Arguments& args) {
  const Place corner = locate<0>(args, args.block(), EDGE, EDGE);
  const auto place = [&](int c) { return corner.moved(Spot(c).start, Spot(c).line); };
  Rows rows[CHUNKS];
  Chunk<WIDTH> chunks[CHUNKS];

  await_inputs();
  UNROLL for (int c = 0; c < CHUNKS; c++) {
    const Place at = inside(args, place(c)) ? place(c) : corner;
    rows[c].fetch(args, at);
    rows[c].compute(Pass<0>(), args, at);
    chunks[c].fetch(args, at, rows[c]);
  }
  Chunk<WIDTH>::stage(args, corner);
  __syncthreads();
  UNROLL for (int c = 0; c < CHUNKS; c++) {
    if (inside(args, place(c))) chunks[c].compute(Pass<0>(), args, place(c), rows[c]);
  }
}
