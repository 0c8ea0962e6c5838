// Kernels that exercise the prelude.

template <class From, class To> struct CastArguments {
  const From* in;
  To* out;
};

template <class From, class To, int N> DEVICE void cast_all(const CastArguments<From, To>& a) {
  const int i = (blockIdx.x * blockDim.x + threadIdx.x) * N;
  store(a.out + i, cast<To>(load<N>(a.in + i)));
}

struct Observation {
  i64 mirrored, above, below, across, odd_lanes_below, from_static, from_dynamic;
};
struct ObserveArguments {
  Observation* out;
};

// Each thread offers a 64-bit value, and notes what it sees of the others'.
DEVICE void observe(const ObserveArguments& a) {
  __shared__ i64 fixed[256];
  i64* sized = dynamic_shared<i64>();
  const i64 mine = i64(threadIdx.x) << 32 | blockIdx.x;
  fixed[threadIdx.x] = sized[threadIdx.x] = mine;
  __syncthreads();
  a.out[blockIdx.x * blockDim.x + threadIdx.x] = {
      shuffle(mine, WARP - 1 - lane_id()),
      shuffle_up(mine, 3),
      shuffle_down(mine, 3),
      shuffle_xor(mine, WARP / 2),
      count_lanes(ballot(lane_id() % 2) & lanes_below()),
      fixed[blockDim.x - 1 - threadIdx.x],
      sized[(threadIdx.x + WARP) % blockDim.x],
  };
}
