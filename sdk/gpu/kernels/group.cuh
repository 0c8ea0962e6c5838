// A long row is cut into groups. A first kernel sums each up, at the speed of memory,
// and a block for each row then reads again only the groups that matter.

#include "lanes.cuh"

constexpr int GROUP_LANES = 8, GROUP_TILE = 32, GROUP_SIZE = GROUP_LANES * GROUP_TILE;

// A Group is a lane's part of one. With WIDTH above one, the row is contiguous, aligned and of whole vectors.
template <class T, int WIDTH> struct Group {
  int first;
  Vector<T, WIDTH> vectors[GROUP_TILE / WIDTH];

  // Places past the row's end repeat its last vector.
  DEVICE Group(const T* row, i64 stride, int length, int number) : first(number * GROUP_SIZE + threadIdx.x % GROUP_LANES * WIDTH) {
    UNROLL for (int i = 0; i < GROUP_TILE; i += WIDTH) {
      vectors[i / WIDTH] = load<WIDTH>(row + min(place(i), length - WIDTH) * (WIDTH > 1 ? 1 : stride));
    }
  }

  DEVICE int place(int i) const { return first + i / WIDTH * (GROUP_LANES * WIDTH) + i % WIDTH; }
  DEVICE bool within(int i, int length) const { return place(i - i % WIDTH) < length; }
  DEVICE T operator[](int i) const { return vectors[i / WIDTH][i % WIDTH]; }
};

// Calls use(read(i)) for i from first in steps, below end. Several reads come before their uses, so that their waits overlap.
template <class Read, class Use> DEVICE void read_each(int first, int step, int end, Read read, Use use) {
  constexpr int AT_ONCE = 8;
  ROLLED for (; first < end; first += AT_ONCE * step) {
    decltype(read(0)) items[AT_ONCE];
    UNROLL for (int i = 0; i < AT_ONCE; i++) items[i] = read(min(first + i * step, end - 1));
    UNROLL for (int i = 0; i < AT_ONCE; i++) {
      if (first + i * step < end) use(items[i]);
    }
  }
}

// Sets each of summaries, [rows, groups], to summarize(row, group), which a group's lanes call together.
template <class Summary, class Summarize> DEVICE void summarize_groups(Summary* summaries, i64 rows, int groups, Summarize summarize) {
  const int teams = blockDim.x / GROUP_LANES, row_blocks = (groups + teams - 1) / teams;
  for (i64 block = blockIdx.x; block < rows * row_blocks; block += gridDim.x) {
    const i64 row = block / row_blocks;
    const int group = (block - row * row_blocks) * teams + threadIdx.x / GROUP_LANES;
    const Summary summary = summarize(row, min(group, groups - 1));
    if (group < groups && threadIdx.x % GROUP_LANES == 0) summaries[row * groups + group] = summary;
  }
}
