// Finds the first k of a run without sorting it, for k up to half the threads.
//
// A block holds its run in registers, so memory is read once. It deals the run into
// groups, and the k-th of the groups' first entries is a bound that at least k entries
// meet, and seldom many more. Those go to a pool in shared memory, where counting
// ranks them. If the pool overflows, its own k-th entry is a tighter bound.

#include "sort.cuh"

// Sets bound, for the whole block, to the k-th of some entries.
template <class E> DEVICE void find_kth(const E* entries, int count, int k, E& bound) {
  __syncthreads();
  for (int i = threadIdx.x; i < count; i += blockDim.x) {
    if (rank_among(entries, count, entries[i]) == k - 1) bound = entries[i];
  }
  __syncthreads();
}

template <class T, class Wide, int THREADS, int TILE> DEVICE void select_runs(const Sorting& s) {
  using Key = KeyOf<T>;
  using E = Entry<Key, u32>;  // places count from the run's start
  constexpr int POOL = 4 * THREADS;
  __shared__ E pool[POOL], bound;
  __shared__ int pooled;
  const int k = s.k, groups = 2 << (32 - __clz(k - 1));

  for (i64 block = blockIdx.x; block < s.rows * s.runs; block += gridDim.x) {
    const Row<T> row(s, block / s.runs);
    const i64 run = block - row.index * s.runs, start = run * s.span;
    const int length = min(s.span, s.length - start);

    // Places past the end have the last key, so they follow every element.
    T elements[TILE];
    Key keys[TILE];
    const auto place = [](int i) { return i * THREADS + int(threadIdx.x); };
    const T* next = &row[start + threadIdx.x];
    UNROLL for (int i = 0; i < TILE; i++, next += THREADS * s.in.stride) elements[i] = place(i) < length ? *next : T();
    E first = {threadIdx.x, ~Key(0)};
    UNROLL for (int i = 0; i < TILE; i++) {
      keys[i] = place(i) < length ? key_of<Wide>(elements[i], s.descending) : ~Key(0);
      if (keys[i] < first.key) first = {u32(place(i)), keys[i]};
    }

    pool[threadIdx.x] = first;
    __syncthreads();
    if (threadIdx.x < groups) {
      for (int i = threadIdx.x + groups; i < THREADS; i += groups) first = pool[i] < first ? pool[i] : first;
      pool[threadIdx.x] = first;
    }

    int count = groups;
    do {
      find_kth(pool, min(count, POOL), k, bound);
      if (threadIdx.x == 0) pooled = 0;
      __syncthreads();
      const E last = bound;
      UNROLL for (int i = 0; i < TILE; i++) {
        const E entry = {u32(place(i)), keys[i]};
        if (last < entry) continue;
        const int at = atomicAdd(&pooled, 1);
        if (at < POOL) pool[at] = entry;
      }
      __syncthreads();
      count = pooled;
    } while (count > POOL);

    for (int i = threadIdx.x; i < count; i += THREADS) {
      const int rank = rank_among(pool, count, pool[i]);
      if (rank < min(k, length)) row.write(run, rank, Entry<Key, u64>{u64(start + pool[i].place), pool[i].key});
    }
    __syncthreads();
  }
}
