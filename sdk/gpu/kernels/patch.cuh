// How Map and Scan kernels reach their operands.
//
// Axis 0 runs along a row, axis 1 across rows, and the rest are further out.
// A thread moves patches of a few rows by a few elements. What is known of an
// operand's strides on those two axes is compiled in, and decides whether a patch
// is one element, vectors along or across, or scattered. The strides themselves,
// and all lengths, are arguments.
//
// The host defines index_t, AXES, OPERANDS, PARAMS and ROWS.

#include "divisor.cuh"
#include "scalar.cuh"

struct Axis {
  i64 length;
  Divisor steps;  // the patches or tiles that cover the length
};

struct Operand {
  i64 origin;          // the address of element zero, or a counter's start
  i64 extent, stride;  // of the extra axis that a gather or an indexed store picks from
  i64 strides[AXES];
};

// The host packs Arguments in map_launch.go.
struct Arguments {
  i64 first_block;  // a grid that is too large comes as several launches
  i64 places;       // the product of the axes' steps
  Divisor lanes, splits;
  u32* arrivals;
  char* partials;
  Axis axes[AXES];
  Operand operands[OPERANDS];
  u64 params[PARAMS + 1];  // an array may not be empty

  DEVICE index_t length(int axis) const { return index_t(axes[axis].length); }
  DEVICE index_t block() const { return index_t(first_block) + index_t(blockIdx.x); }
};

// A Place is an index into the map.
struct Place {
  index_t index[AXES];

  DEVICE Place moved(index_t along, index_t across = 0) const {
    Place to = *this;
    to.index[0] += along;
    if constexpr (AXES > 1) to.index[1] += across;
    return to;
  }
};

// Returns the corner of the nth patch of rows by width elements.
// Patches are counted from FIRST_AXIS outwards.
template <int FIRST_AXIS> DEVICE Place locate(const Arguments& args, index_t n, int rows, int width) {
  Place at = {};
  UNROLL for (int axis = FIRST_AXIS; axis < AXES; axis++) {
    const index_t step = axis + 1 < AXES ? args.axes[axis].steps.take(n) : n;
    at.index[axis] = step * (axis == 0 ? width : axis == 1 ? rows : 1);
  }
  return at;
}

// What is known of a stride. Unit also promises that vectors on that axis are aligned.
enum Stride { Any, Zero, Unit };

template <Stride KNOWN> DEVICE index_t stride_of(const Operand& operand, int axis) {
  return KNOWN == Zero ? 0 : KNOWN == Unit ? 1 : index_t(operand.strides[axis]);
}

template <Stride ALONG = Any, Stride ACROSS = Any> DEVICE index_t offset_of(const Operand& operand, Place at) {
  index_t offset = 0;
  UNROLL for (int axis = AXES - 1; axis > 1; axis--) offset += at.index[axis] * stride_of<Any>(operand, axis);
  if constexpr (AXES > 1) offset += at.index[1] * stride_of<ACROSS>(operand, 1);
  return offset + at.index[0] * stride_of<ALONG>(operand, 0);
}

template <class I> DEVICE bool in_extent(const Operand& operand, I pick) { return u64(i64(pick)) < u64(operand.extent); }

template <class T> DEVICE T count(const Operand& counter, Place at) { return T(counter.origin + offset_of(counter, at)); }

template <class T, class I> DEVICE T* picked(const Operand& operand, Place at, I pick) {
  return (T*)operand.origin + (offset_of(operand, at) + index_t(pick) * index_t(operand.stride));
}

template <class T, class I> DEVICE T gather(const Operand& operand, Place at, I pick) {
  return in_extent(operand, pick) ? *picked<T>(operand, at, pick) : T{};
}

template <class T, class I> DEVICE void scatter(const Operand& operand, Place at, I pick, T value) {
  if (in_extent(operand, pick)) *picked<T>(operand, at, pick) = value;
}

// A Patch is HEIGHT rows by WIDTH elements of one operand, as RUNS accesses of RUN elements.
template <int OPERAND, class T, Stride ALONG, Stride ACROSS, int WIDTH, int HEIGHT> struct Patch {
  static constexpr int COLUMNS = ALONG == Zero ? 1 : WIDTH, LINES = ACROSS == Zero ? 1 : HEIGHT;
  static constexpr int RUN = COLUMNS == 1 && ACROSS == Unit ? LINES : ALONG == Unit ? COLUMNS : 1;
  static constexpr int RUNS = LINES * COLUMNS / RUN;

  static DEVICE int slot(int r, int i) { return r % LINES * COLUMNS + i % COLUMNS; }

  static DEVICE T* address(const Arguments& args, Place at, int run) {
    const Operand& operand = args.operands[OPERAND];
    return (T*)operand.origin + offset_of<ALONG, ACROSS>(operand, at.moved(run * RUN % COLUMNS, run * RUN / COLUMNS));
  }
};

// An Input holds a patch in registers. Narrow elements stay packed in words until
// they are used, so that they take less room and nothing waits on a load.
template <int OPERAND, class T, Stride ALONG, Stride ACROSS, int WIDTH, int HEIGHT = ROWS> struct Input {
  using P = Patch<OPERAND, T, ALONG, ACROSS, WIDTH, HEIGHT>;
  static constexpr int PACKED = sizeof(T) < 4 && P::RUN * sizeof(T) >= 4 ? 4 / sizeof(T) : 1, CELLS = P::RUN / PACKED;
  using Cell = Conditional<PACKED == 1, T, u32>;

  Vector<Cell, CELLS> runs[P::RUNS];

  DEVICE T get(int r, int i) const {
    const int slot = P::slot(r, i);
    const Cell cell = runs[slot / P::RUN][slot % P::RUN / PACKED];
    if constexpr (PACKED == 1) return cell;
    else return from_bits<T>(cell >> slot % PACKED * 8 * sizeof(T));
  }

  DEVICE void fetch(const Arguments& args, Place at) {
    UNROLL for (int run = 0; run < P::RUNS; run++) runs[run] = load<CELLS>((const Cell*)P::address(args, at, run));
  }

  // Gathers with one pick for each row.
  template <class I> DEVICE void fetch(const Arguments& args, Place at, const I* picks) {
    const Operand& operand = args.operands[OPERAND];
    UNROLL for (int run = 0; run < P::RUNS; run++) {
      const I pick = picks[run * P::RUN / P::COLUMNS];
      runs[run] = {};
      if (in_extent(operand, pick)) runs[run] = load<CELLS>((const Cell*)(P::address(args, at, run) + i64(pick) * operand.stride));
    }
  }

  static DEVICE void warm(const Arguments& args, Place at) {
    UNROLL for (int run = 0; run < P::RUNS; run++) prefetch(P::address(args, at, run));
  }
};

// An Output collects a patch of From values, and casts them together as it stores them.
template <int OPERAND, class T, Stride ALONG, Stride ACROSS, int WIDTH, class From = T> struct Output {
  using P = Patch<OPERAND, T, ALONG, ACROSS, WIDTH, ROWS>;

  Vector<From, P::RUN> runs[P::RUNS];

  DEVICE void set(int r, int i, From value) { runs[P::slot(r, i) / P::RUN][P::slot(r, i) % P::RUN] = value; }

  DEVICE void flush(const Arguments& args, Place at) const {
    UNROLL for (int run = 0; run < P::RUNS; run++) store(P::address(args, at, run), cast<T>(runs[run]));
  }
};

// Pass<N> picks the overload for the Nth pass over a row.
template <int N> struct Pass {};

// Totals<N> is what pass N reduces. The last pass may only store.
template <int N> struct Totals {};
