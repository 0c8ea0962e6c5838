// How the blocks that share a piece of work find each other.

// Counts this block among the splits that share a counter, and returns whether it is the last.
// What each wrote earlier is visible to the last, and with wait to all of them.
// Every thread of the block calls it. The counters come from Device.arrivalCounters.
//
// The blocks add up to exactly the counter's top bit, so the last one flips that
// and leaves the rest zero for the next use. Waiting is safe because blocks start
// in order, and the policy splits work no further than the device runs at once.
DEVICE bool arrive(u32* counter, int split, int splits, bool wait) {
  constexpr u32 FLIP = 1u << 31;
  __shared__ bool last;
  __syncthreads();
  if (threadIdx.x == 0) {
    const u32 share = split == 0 ? FLIP - (splits - 1) : 1;
    const u32 seen = add_in_order(counter, share);
    last = (seen ^ (seen + share)) & FLIP;
    while (wait && !last && !((seen ^ load_in_order(counter)) & FLIP)) backoff();
  }
  __syncthreads();
  return last;
}
