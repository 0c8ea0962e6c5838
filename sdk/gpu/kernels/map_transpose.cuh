// The inputs of map_transpose.cu that run across rows in memory.

// A Spot is where one of a thread's chunks lies in a tile, with lines in either direction.
struct Spot {
  int line, start;

  DEVICE explicit Spot(int chunk) {
    const u32 n = (chunk * blockDim.x + threadIdx.x) * WIDTH;
    line = n / EDGE, start = n % EDGE;
  }
};

DEVICE bool inside(const Arguments& args, Place at) { return at.index[0] < args.length(0) && at.index[1] < args.length(1); }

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
    Input<OPERAND, T, Any, (WIDTH > 1 ? Unit : Any), 1, WIDTH> columns[CHUNKS];
    UNROLL for (int c = 0; c < CHUNKS; c++) {
      const Place at = corner.moved(Spot(c).line, Spot(c).start);
      columns[c].fetch(args, inside(args, at) ? at : corner);
    }
    UNROLL for (int c = 0; c < CHUNKS; c++) {
      UNROLL for (int r = 0; r < WIDTH; r++) tile()[Spot(c).start + r][Spot(c).line] = columns[c].get(r, 0);
    }
  }

  DEVICE void fetch(const Arguments&, Place at) { elements = &tile()[at.index[1] & (EDGE - 1)][at.index[0] & (EDGE - 1)]; }
  DEVICE T get(int, int i) const { return elements[i]; }
};
