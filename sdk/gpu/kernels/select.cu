// Finds the first k of a row without sorting it.
//
// Deal a row into 2k piles or more, and the k-th of the piles' first entries is a bound
// that at least k entries meet, and seldom many more. Those go to a pool in shared memory,
// where counting ranks them. If they are too many, the pool gives a tighter bound in the
// same way. A long row's groups are dealt whole, so most are never read a second time.

#include "group.cuh"
#include "sort.cuh"

template <class T, class Wide, int WIDTH> DEVICE void find_first_keys(const Sorting& s) {
  summarize_groups((KeyOf<T>*)s.first_keys, s.rows, s.runs, [&](i64 row, int number) {
    const Group<T, WIDTH> group(&Row<T>(s, row)[0], s.in.stride, s.length, number);
    KeyOf<T> first = ~KeyOf<T>(0);
    UNROLL for (int i = 0; i < GROUP_TILE; i++) first = min(first, key_of<Wide>(group[i], s.descending));
    return across<GROUP_LANES>(first, Smaller());
  });
}

// Calls visit(rank, entry) for each of some entries in shared memory. Threads to spare share the counting.
template <class E, class Visit> DEVICE void rank_entries(const E* entries, int count, Visit visit) {
  const int spare = min(max(__clz(count - 1) - __clz(blockDim.x - 1), 0), 3), lanes = 1 << spare, member = threadIdx.x & (lanes - 1);
  __syncthreads();
  ROLLED for (int first = 0; first < count; first += blockDim.x >> spare) {
    const int own = first + (threadIdx.x >> spare);
    const E entry = entries[min(own, count - 1)];
    int rank = 0;
    _Pragma("unroll 8") for (int i = own < count ? member : count; i < count; i += lanes) rank += entries[i] < entry;
    for (int mask = 1; mask < lanes; mask *= 2) rank += shuffle_xor(rank, mask);
    if (own < count && member == 0) visit(rank, entry);
  }
  __syncthreads();
}

// Returns an entry that at least k of some entries come no later than. They and the threads are at least as many as the piles.
template <class E, int THREADS, class EntryAt> DEVICE E find_bound(E (&firsts)[THREADS], int k, int piles, int count, EntryAt entry_at) {
  __shared__ E bound;
  E first = E::last();
  read_each(threadIdx.x, THREADS, count, entry_at, [&](E entry) { first = Smaller()(first, entry); });
  firsts[threadIdx.x] = first;
  __syncthreads();
  if (threadIdx.x < piles) {
    _Pragma("unroll 4") for (int i = threadIdx.x + piles; i < THREADS; i += piles) first = Smaller()(first, firsts[i]);
    firsts[threadIdx.x] = first;
  }
  rank_entries(firsts, piles, [&](int rank, E entry) {
    if (rank == k - 1) bound = entry;
  });
  return bound;
}

// A Pool collects items in any order, and counts those that it has no room for.
template <class Item, int ROOM> struct Pool {
  Item items[ROOM];
  int count;

  DEVICE void clear() {
    __syncthreads();
    if (threadIdx.x == 0) count = 0;
    __syncthreads();
  }

  DEVICE void add(Item item) {
    const int at = atomicAdd(&count, 1);
    if (at < ROOM) items[at] = item;
  }
};

// If GROUPED, find_first_keys has run.
template <class T, class Wide, int THREADS, bool GROUPED, int WIDTH> DEVICE void select_first(const Sorting& s) {
  using E = Entry<KeyOf<T>, u32>;
  constexpr int ROOM = 2 * THREADS;
  __shared__ E firsts[THREADS];
  __shared__ Pool<E, ROOM> pool;
  __shared__ Pool<int, GROUPED ? THREADS : 1> wanted;
  const int k = s.k, piles = s.piles, length = s.length, parts = GROUPED ? s.runs : length;

  for (i64 index = blockIdx.x; index < s.rows; index += gridDim.x) {
    const Row<T> row(s, index);
    const auto entry = [&](int place, T element) { return E{u32(place), key_of<Wide>(element, s.descending)}; };
    // A group stands for its first key at its last place, which the entry with that key comes no later than.
    const auto part = [&](int i) {
      return GROUPED ? E{u32(i + 1) * GROUP_SIZE - 1, ((const KeyOf<T>*)s.first_keys)[index * parts + i]} : entry(i, row[i]);
    };

    for (E bound = find_bound(firsts, k, piles, parts, part);;) {
      pool.clear();
      if constexpr (GROUPED) {
        ROLLED for (int first = 0; first < parts; first += THREADS) {
          wanted.clear();
          const int own = first + threadIdx.x;
          if (own < parts && !(bound < E{u32(own) * GROUP_SIZE, part(own).key})) wanted.add(own);
          __syncthreads();
          ROLLED for (int at = threadIdx.x / GROUP_LANES; at < wanted.count; at += THREADS / GROUP_LANES) {
            const Group<T, WIDTH> group(&row[0], s.in.stride, length, wanted.items[at]);
            u32 met = 0;
            UNROLL for (int i = 0; i < GROUP_TILE; i++) met |= u32(key_of<Wide>(group[i], s.descending) <= bound.key) << i;
            for (; met != 0; met &= met - 1) {
              const int place = group.place(__ffs(met) - 1);
              if (place < length && !(bound < entry(place, row[place]))) pool.add(entry(place, row[place]));
            }
          }
        }
      } else {
        read_each(threadIdx.x, THREADS, length, part, [&](E own) {
          if (!(bound < own)) pool.add(own);
        });
      }
      __syncthreads();
      if (pool.count <= 2 * piles) break;
      bound = find_bound(firsts, k, piles, min(pool.count, ROOM), [&](int i) { return pool.items[i]; });
    }
    rank_entries(pool.items, pool.count, [&](int rank, E first) {
      if (rank < k) row.write(0, rank, first);
    });
  }
}
