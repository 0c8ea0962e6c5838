// Kernels that show what the simulator allows, and what it catches.

struct Arguments {
  u32* words;
};

// Each group of blocks meets at its counter. A block's shared memory must survive the wait.
template <int GROUP> DEVICE void meet(const Arguments& a) {
  __shared__ u32 fixed;
  u32* counter = a.words + blockIdx.x / GROUP;
  if (threadIdx.x == 0) {
    fixed = *dynamic_shared<u32>() = blockIdx.x;
    atomicAdd(counter, 1u);
  }
  while (*(volatile u32*)counter < GROUP) backoff();
  __syncthreads();
  a.words[8 + blockIdx.x] = 100 * fixed + *dynamic_shared<u32>();
}

DEVICE void read_unwritten(const Arguments& a) {
  __shared__ u32 fixed;
  a.words[1] = fixed;
  a.words[2] = *dynamic_shared<u32>();
}

DEVICE void race(const Arguments& a) {
  __shared__ u32 word;
  if (threadIdx.x == 0) word = 7;
  if (threadIdx.x == WARP) a.words[0] = word;
}

DEVICE void misalign(const Arguments& a) { store(a.words + 1, load<4>(a.words)); }

DEVICE void diverge(const Arguments&) {
  if (lane_id() == 0) sync_warp();
  __syncthreads();
}
