// The inputs of map_transpose.cu that run across rows in memory.

// A thread's chunks start at the same element of every LINE_STEP lines of a tile, whichever way those run.
constexpr int LINE_STEP = EDGE / CHUNKS;
DEVICE int own_line() { return threadIdx.x * WIDTH / EDGE; }
DEVICE int own_start() { return threadIdx.x * WIDTH % EDGE; }

// A Transposed input is read in its own order, and turned through shared memory.
template <int OPERAND, class T> struct Transposed {
  // An odd number of words to a line spreads a column over the banks.
  using Line = T[EDGE + (sizeof(T) < 4 ? 4 / sizeof(T) : 1)];
  const T* elements;

  static DEVICE Line* tile() {
    __shared__ Line lines[EDGE];
    return lines;
  }

  static DEVICE void stage(const Arguments& args, Place corner) {
    const Place own = corner.moved(own_line(), own_start()), first = own.settled(args);
    const index_t left = own.across < args.length(1) ? args.length(0) - own.along : 0;
    Input<OPERAND, T, Any, (WIDTH > 1 ? Unit : Any), 1, WIDTH> columns[CHUNKS];
    UNROLL for (int c = 0; c < CHUNKS; c++) {
      if (c * LINE_STEP < left) columns[c].fetch(args, first.moved(c * LINE_STEP));
    }
    UNROLL for (int c = 0; c < CHUNKS; c++) {
      UNROLL for (int r = 0; r < WIDTH; r++) tile()[own_start() + r][own_line() + c * LINE_STEP] = columns[c].get(r, 0);
    }
  }

  DEVICE void fetch(const Arguments&, Place at) { elements = &tile()[own_line() + at.across][own_start()]; }
  DEVICE T get(int, int i) const { return elements[i]; }
};
