// The matrix product for a device without a BLAS, at any strides.
//
// A block computes a tile of the output, and each thread TILE_M x TILE_N elements
// of it in registers. The inner axis passes through shared memory a slab at a time,
// already widened, while the next slab is on its way from global memory. When the
// tiles are too few to fill the device, blocks share the inner axis and write
// partial sums, which add_splits adds in order.

#include "axes.cuh"

struct Matrix {
  void* data;
  i64 row, column;  // strides

  template <class T> DEVICE T& at(i64 offset, i64 i, i64 j) const { return ((T*)data)[offset + i * row + j * column]; }
};

struct Product {
  Matrix a, b, c, out;  // b is transposed, so that columns are the inner axis of both factors
  void* partials;       // [splits, batches, m, n]
  i64 batches, m, n, k;
  i64 splits, split_depth;
  i64 tiles_m, tiles_n;
  u64 alpha, beta;  // the bits of a Sum
  Axes batch;
};

enum Operand { A, B, C, OUT };

template <class Sum, class Addend, class Out>
DEVICE void finish(const Product& p, const Vector<i64, 4>& offsets, i64 i, i64 j, Sum sum) {
  sum *= bit_cast<Sum>(Word<sizeof(Sum)>(p.alpha));
  if (p.c.data) sum += bit_cast<Sum>(Word<sizeof(Sum)>(p.beta)) * cast<Sum>(p.c.at<Addend>(offsets[C], i, j));
  p.out.at<Out>(offsets[OUT], i, j) = cast<Out>(sum);
}

// A Slab is DEPTH places of the inner axis, for a tile's rows of one factor.
// SIDE threads share those rows, TILE each, in runs that are one access wide.
template <class T, class Sum, int THREADS, int SIDE, int TILE, int DEPTH> struct Slab {
  static constexpr int ROWS = SIDE * TILE, RUN = TILE < 4 ? TILE : 4;
  static constexpr int LOADS = (ROWS * DEPTH + THREADS - 1) / THREADS;

  // The padding spreads a row's places over the banks.
  struct alignas(16) Shared { Sum at[DEPTH][ROWS + RUN]; };
  struct Cell { int row, depth; };

  Cell own, step;  // this thread's first cell, and the way to its next
  const T* next;
  i64 cell_stride, slab_stride;
  int rows;
  T fetched[LOADS];

  // Neighbouring threads take neighbouring addresses, whichever way the factor lies.
  DEVICE Slab(const Matrix& factor, i64 offset, i64 first_row, i64 all_rows, i64 start) : rows(min(all_rows - first_row, i64(ROWS))) {
    static_assert(THREADS % ROWS == 0 && THREADS % DEPTH == 0);
    const int thread = threadIdx.x;
    const bool rows_adjacent = max(factor.row, -factor.row) < max(factor.column, -factor.column);
    own = rows_adjacent ? Cell{thread % ROWS, thread / ROWS} : Cell{thread / DEPTH, thread % DEPTH};
    step = rows_adjacent ? Cell{0, THREADS / ROWS} : Cell{THREADS / DEPTH, 0};
    next = &factor.at<T>(offset, first_row + own.row, start + own.depth);
    cell_stride = step.row * factor.row + step.depth * factor.column, slab_stride = DEPTH * factor.column;
  }

  static DEVICE int row_of(int thread, int i) { return (i / RUN * SIDE + thread) * RUN + i % RUN; }
  DEVICE Cell cell(int i) const { return {own.row + i * step.row, own.depth + i * step.depth}; }

  // Fetches the next slab, of which only some places may be left.
  DEVICE void fetch(int left) {
    const T* from = next;
    if (ROWS * DEPTH % THREADS == 0 && rows == ROWS && left == DEPTH) {
      UNROLL for (int i = 0; i < LOADS; i++, from += cell_stride) fetched[i] = *from;
    } else {
      UNROLL for (int i = 0; i < LOADS; i++, from += cell_stride) fetched[i] = cell(i).row < rows && cell(i).depth < left ? *from : T();
    }
    next += slab_stride;
  }

  DEVICE void publish(Shared& shared) const {
    UNROLL for (int i = 0; i < LOADS; i++) {
      const auto [row, depth] = cell(i);
      if (ROWS * DEPTH % THREADS == 0 || (row < ROWS && depth < DEPTH)) shared.at[depth][row] = cast<Sum>(fetched[i]);
    }
  }

  static DEVICE Vector<Sum, TILE> read(const Shared& shared, int depth, int thread) {
    Vector<Vector<Sum, RUN>, TILE / RUN> runs;
    UNROLL for (int i = 0; i < TILE / RUN; i++) runs[i] = load<RUN>(&shared.at[depth][row_of(thread, i * RUN)]);
    return bit_cast<Vector<Sum, TILE>>(runs);
  }
};

template <class T, class Sum, class Addend, class Out, int THREADS, int ROW_THREADS, int TILE_M, int TILE_N, int DEPTH>
DEVICE void multiply(const Product& p) {
  using SlabA = Slab<T, Sum, THREADS, THREADS / ROW_THREADS, TILE_M, DEPTH>;
  using SlabB = Slab<T, Sum, THREADS, ROW_THREADS, TILE_N, DEPTH>;
  // Where registers allow, a few terms are summed apart, since the error of one long chain grows with its length.
  constexpr bool IN_PARTS = TILE_M * TILE_N <= 16;
  constexpr int TERMS = DEPTH < 16 ? DEPTH : 16;
  __shared__ typename SlabA::Shared shared_a;
  __shared__ typename SlabB::Shared shared_b;
  const int thread_m = threadIdx.x / ROW_THREADS, thread_n = threadIdx.x % ROW_THREADS;

  for (i64 block = blockIdx.x; block < p.splits * p.batches * p.tiles_m * p.tiles_n; block += gridDim.x) {
    const i64 band = block / p.tiles_n, matrix = band / p.tiles_m, split = matrix / p.batches;
    const i64 first_m = (band - matrix * p.tiles_m) * SlabA::ROWS, first_n = (block - band * p.tiles_n) * SlabB::ROWS;
    const i64 start = split * p.split_depth, end = min(start + p.split_depth, p.k);
    const auto offsets = p.batch.offsets(matrix - split * p.batches);

    SlabA a(p.a, offsets[A], first_m, p.m, start);
    SlabB b(p.b, offsets[B], first_n, p.n, start);
    if constexpr (TILE_M * TILE_N == 1) prefetch_argument(&p, sizeof p - sizeof p.batch);
    await_inputs();
    Sum sums[TILE_M][TILE_N] = {};
    const auto fetch = [&](i64 left) { a.fetch(min(left, i64(DEPTH))), b.fetch(min(left, i64(DEPTH))); };
    fetch(end - start);
    ROLLED for (i64 left = end - start; left > 0; left -= DEPTH) {
      a.publish(shared_a), b.publish(shared_b);
      __syncthreads();
      if (left > DEPTH) fetch(left - DEPTH);
      ROLLED for (int first = 0; first < DEPTH; first += TERMS) {
        Sum parts[TILE_M][TILE_N] = {};
        UNROLL for (int term = 0; term < TERMS; term++) {
          const auto x = SlabA::read(shared_a, first + term, thread_m);
          const auto y = SlabB::read(shared_b, first + term, thread_n);
          UNROLL for (int i = 0; i < TILE_M; i++) {
            UNROLL for (int j = 0; j < TILE_N; j++) (IN_PARTS ? parts : sums)[i][j] += x[i] * y[j];
          }
        }
        UNROLL for (int i = 0; IN_PARTS && i < TILE_M * TILE_N; i++) sums[i / TILE_N][i % TILE_N] += parts[i / TILE_N][i % TILE_N];
        if (first + TERMS >= left) break;
      }
      __syncthreads();
    }

    // A rolled loop over the rows keeps the code small, so they move up a place each time.
    ROLLED for (int i = 0; i < TILE_M; i++) {
      const i64 row = first_m + SlabA::row_of(thread_m, i);
      UNROLL for (int j = 0; j < TILE_N; j++) {
        const i64 column = first_n + SlabB::row_of(thread_n, j);
        if (row < p.m && column < p.n) {
          if (p.splits > 1) ((Sum*)p.partials)[(matrix * p.m + row) * p.n + column] = sums[0][j];
          else finish<Sum, Addend, Out>(p, offsets, row, column, sums[0][j]);
        }
        UNROLL for (int below = 1; below < TILE_M; below++) sums[below - 1][j] = sums[below][j];
      }
    }
  }
}

template <class Sum, class Addend, class Out> DEVICE void add_splits(const Product& p) {
  const i64 outputs = p.batches * p.m * p.n;
  for (i64 at = i64(blockIdx.x) * blockDim.x + threadIdx.x; at < outputs; at += i64(gridDim.x) * blockDim.x) {
    Sum sum = 0;
    for (i64 split = 0; split < p.splits; split++) sum += ((const Sum*)p.partials)[split * outputs + at];
    const i64 row = at / p.n, batch = row / p.m;
    finish<Sum, Addend, Out>(p, p.batch.offsets(batch), row - batch * p.m, at - row * p.n, sum);
  }
}
