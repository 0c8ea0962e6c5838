// How a thread reads and writes a patch of ROWS rows by a few elements. What is known of an
// operand's strides decides whether that is one element, vectors along or across, or scattered.

#include "scalar.cuh"
#include "place.cuh"

DEVICE bool in_extent(const Operand& operand, i64 pick) { return u64(pick) < u64(operand.extent); }

// A counter wraps as its dtype does, so one of 32 bits needs no wider arithmetic.
template <class T> DEVICE T count(const Arguments& args, int counter, Place at) {
  Bits<T> value = u64(at.origins[counter]) + Bits<T>(at.along) * Bits<T>(args.operands[counter].axes[0].stride);
  if constexpr (AXES > 1) value += Bits<T>(at.across) * Bits<T>(args.operands[counter].axes[1].stride);
  return value;
}

template <class T> DEVICE T* picked(const Arguments& args, int operand, Place at, i64 pick) {
  return (T*)(at.address(args, operand) + i64(index_t(pick)) * args.operands[operand].stride);
}

template <class T> DEVICE T gather(const Arguments& args, int operand, Place at, i64 pick) {
  return in_extent(args.operands[operand], pick) ? *picked<T>(args, operand, at, pick) : T{};
}

template <class T> DEVICE void scatter(const Arguments& args, int operand, Place at, i64 pick, T value) {
  if (in_extent(args.operands[operand], pick)) *picked<T>(args, operand, at, pick) = value;
}

// A Patch is HEIGHT rows by WIDTH elements of one operand, as RUNS accesses of RUN elements.
template <int OPERAND, class T, Stride ALONG, Stride ACROSS, int WIDTH, int HEIGHT> struct Patch {
  static constexpr int COLUMNS = ALONG == Zero ? 1 : WIDTH, LINES = ACROSS == Zero ? 1 : HEIGHT;
  static constexpr int RUN = COLUMNS == 1 && ACROSS == Unit ? LINES : ALONG == Unit ? COLUMNS : 1;
  static constexpr int RUNS = LINES * COLUMNS / RUN;

  static DEVICE int slot(int r, int i) { return r % LINES * COLUMNS + i % COLUMNS; }

  static DEVICE char* address(const Arguments& args, Place at, int run) {
    return at.moved(run * RUN % COLUMNS, run * RUN / COLUMNS).template address<sizeof(T), ALONG, ACROSS>(args, OPERAND);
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
    UNROLL for (int run = 0; run < P::RUNS; run++) {
      const Cell* from = (const Cell*)P::address(args, at, run);
      if constexpr (READ_ONCE >> OPERAND & 1) runs[run] = load_once<CELLS>(from);
      else runs[run] = load<CELLS>(from);
    }
  }

  // Gathers with one pick for each row.
  template <class I> DEVICE void fetch(const Arguments& args, Place at, const I* picks) {
    const Operand& operand = args.operands[OPERAND];
    UNROLL for (int run = 0; run < P::RUNS; run++) {
      const i64 pick = picks[run * P::RUN / P::COLUMNS];
      runs[run] = {};
      if (in_extent(operand, pick)) runs[run] = load<CELLS>((const Cell*)(P::address(args, at, run) + i64(index_t(pick)) * operand.stride));
    }
  }
};

// An Output collects a patch of From values, and casts them together as it stores them.
template <int OPERAND, class T, Stride ALONG, Stride ACROSS, int WIDTH, class From> struct Output {
  using P = Patch<OPERAND, T, ALONG, ACROSS, WIDTH, ROWS>;

  Vector<From, P::RUN> runs[P::RUNS];

  DEVICE void set(int r, int i, From value) { runs[P::slot(r, i) / P::RUN][P::slot(r, i) % P::RUN] = value; }

  DEVICE void flush(const Arguments& args, Place at) const {
    UNROLL for (int run = 0; run < P::RUNS; run++) store((T*)P::address(args, at, run), cast<T>(runs[run]));
  }

  // Stores the first few elements of a patch of one row.
  DEVICE void flush_first(const Arguments& args, Place at, index_t count) const {
    UNROLL for (int i = 0; i < WIDTH - 1; i++) {
      if (i < count) *(T*)at.moved(i).address(args, OPERAND) = cast<T>(runs[i / P::RUN][i % P::RUN]);
    }
  }
};

// A Pooled output stands in for a dense Output whose single elements would each fill a small part of
// a sector. The block collects them in shared memory, where each lies at its address modulo the size.
template <int OPERAND, class T> struct Pooled {
  static constexpr u32 BYTES = THREADS * CHUNKS * sizeof(T), VECTOR = 16;
  T value;

  static DEVICE char* pool() {
    __shared__ Vector<u32, 4> vectors[BYTES / VECTOR];
    return (char*)vectors;
  }
  template <class Part> static DEVICE Part& pooled(char* address) { return *(Part*)(pool() + u64(address) % BYTES); }

  template <class From> DEVICE void set(int, int, From x) { value = cast<T>(x); }
  DEVICE void flush(const Arguments& args, Place at) const { pooled<T>(at.address<sizeof(T), Unit>(args, OPERAND)) = value; }

  // The block stores the count elements that it has collected, which follow the output's first.
  static DEVICE void drain(const Arguments& args, i64 first, int count) {
    char* start = args.operands[OPERAND].origin + first * sizeof(T);
    const int bytes = count * sizeof(T), head = op_min(int(-u64(start) % VECTOR), bytes);
    const int tail = bytes - (bytes - head) % VECTOR;
    ROLLED for (int at = head + threadIdx.x * VECTOR; at < tail; at += blockDim.x * VECTOR) {
      store((u32*)(start + at), pooled<Vector<u32, 4>>(start + at));
    }
    const int own = threadIdx.x * sizeof(T), at = own < head ? own : own - head + tail;
    if (at < bytes) *(T*)(start + at) = pooled<T>(start + at);
  }
};

// Pass<N> picks the overload for the Nth pass over a row.
template <int N> struct Pass {};

// Totals<N> is what pass N reduces. The last pass may only store.
template <int N> struct Totals {};

template <class...> struct List {};
