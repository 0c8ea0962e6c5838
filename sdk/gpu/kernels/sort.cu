// A merge sort. sort_runs orders runs that fit in a block, several to a block if rows
// are short, and each pass of merge_runs then doubles their span.
//
// Every merge is shared out by its output: a search finds where in the two inputs
// a thread's TILE entries begin, and the thread merges those in registers.

#include "sort.cuh"

// crossing returns how many of the first count entries of a merge come from a.
template <class Index, class A, class B> DEVICE Index crossing(A a, Index a_length, B b, Index b_length, Index count) {
  Index low = max(Index(0), count - b_length), high = min(count, a_length);
  while (low < high) {
    const Index middle = (low + high) / 2;
    if (b(count - 1 - middle) < a(middle)) high = middle;
    else low = middle + 1;
  }
  return low;
}

// A Board is a block's entries in shared memory. A gap after each thread's spreads them over the banks.
template <class E, int THREADS, int TILE> struct Board {
  E cells[THREADS * (TILE + 1)];

  DEVICE E& operator[](int i) { return cells[i + u32(i) / TILE]; }

  // Replaces the board with the threads' entries.
  DEVICE void publish(const E (&own)[TILE]) {
    __syncthreads();
    UNROLL for (int i = 0; i < TILE; i++) cells[threadIdx.x * (TILE + 1) + i] = own[i];
    __syncthreads();
  }

  // Reads the TILE entries that follow the first skip in the merge of [start, middle) and [middle, end).
  DEVICE void merge(int start, int middle, int end, int skip, E (&own)[TILE]) {
    const auto below = [&](int i, int limit) { return i < limit ? (*this)[i] : E::last(); };
    const int from_a = crossing([&](int i) { return (*this)[start + i]; }, middle - start,
                                [&](int i) { return (*this)[middle + i]; }, end - middle, skip);
    int i = start + from_a, j = middle + skip - from_a;
    E a = below(i, middle), b = below(j, end);
    UNROLL for (E& entry : own) {
      const bool take_b = b < a;
      entry = take_b ? b : a;
      const E next = below(take_b ? ++j : ++i, take_b ? end : middle);
      a = take_b ? a : next, b = take_b ? next : b;
    }
  }
};

template <class E, int TILE> DEVICE void sort_registers(E (&own)[TILE]) {
  UNROLL for (int round = 0; round < TILE; round++) {
    UNROLL for (int i = round % 2; i + 1 < TILE; i += 2) {
      const E x = own[i], y = own[i + 1];
      own[i] = y < x ? y : x, own[i + 1] = y < x ? x : y;
    }
  }
}

// The span is TILE times a power of two.
template <class T, class Wide, class Place, int THREADS, int TILE> DEVICE void sort_runs(const Sorting& s) {
  using E = Entry<KeyOf<T>, Place>;
  __shared__ Board<E, THREADS, TILE> board;
  const int team = s.span / TILE, teams = THREADS / team, member = threadIdx.x & (team - 1);

  for (i64 first = i64(blockIdx.x) * teams; first < s.rows * s.runs; first += i64(gridDim.x) * teams) {
    const i64 slot = first + threadIdx.x / team;
    const Row<T> row(s, min(slot / s.runs, s.rows - 1));
    const i64 run = slot - row.index * s.runs;  // past the row's end for a team that has no row

    E own[TILE];
    UNROLL for (int i = 0; i < TILE; i++) {
      const i64 place = run * s.span + i * team + member;
      own[i] = place < s.length ? E{Place(place), key_of<Wide>(row[place], s.descending)} : E::last();
    }
    sort_registers(own);
    board.publish(own);
    ROLLED for (int half = TILE; half < s.span; half *= 2) {
      const int at = threadIdx.x * TILE, start = at & -(2 * half);
      board.merge(start, start + half, start + 2 * half, at - start, own);
      board.publish(own);
    }
    const int kept = row.kept(run, s.span);
    for (int rank = member; rank < kept; rank += team) row.write(run, rank, board[(threadIdx.x - member) * TILE + rank]);
  }
}

template <class T, class Wide, class Place, int THREADS, int TILE> DEVICE void merge_runs(const Sorting& s) {
  using E = Entry<KeyOf<T>, Place>;
  __shared__ Board<E, THREADS, TILE> board;
  __shared__ i64 crossings[2];

  for (i64 block = blockIdx.x; block < s.rows * s.runs * s.run_blocks; block += gridDim.x) {
    const i64 slot = block / s.run_blocks, half = s.span / 2;
    const Row<T> row(s, slot / s.runs);
    const i64 run = slot - row.index * s.runs, first = (block - slot * s.run_blocks) * (THREADS * TILE);
    const int count = max(i64(0), min(i64(THREADS * TILE), row.kept(run, s.span) - first));
    if (count == 0) continue;

    const E* a = (const E*)s.unmerged + row.index * s.length + 2 * run * min(half, s.k);
    const E* b = a + min(half, s.k);
    if (threadIdx.x < 2) {
      crossings[threadIdx.x] = crossing([&](i64 i) { return a[i]; }, row.kept(2 * run, half),
                                        [&](i64 i) { return b[i]; }, row.kept(2 * run + 1, half), first + threadIdx.x * count);
    }
    __syncthreads();
    const int from_a = crossings[1] - crossings[0];
    a += crossings[0], b += first - crossings[0];
    UNROLL for (int i = 0; i < TILE; i++) {
      const int at = i * THREADS + threadIdx.x;
      if (at < count) board[at] = *(at < from_a ? a + at : b + (at - from_a));
    }
    __syncthreads();

    E own[TILE];
    board.merge(0, from_a, count, min(int(threadIdx.x) * TILE, count), own);
    board.publish(own);
    for (int rank = threadIdx.x; rank < count; rank += THREADS) row.write(run, first + rank, board[rank]);
  }
}
