// Draws a token from each row of logits without sorting it.
//
// Top-p keeps a prefix of the sorted row. So a token is drawn from the whole row, and
// stands if little enough mass comes before it. If not, the next is drawn from those that
// do come before it, which still include the whole prefix. The pass that judges one token
// also draws the next, so a row takes about 2 - ln(p) passes.
//
// The blocks of a row keep it in registers, so memory is read once. A draw is a race:
// each thread's mass, over an exponential variate, is its priority, and the highest wins.

#include "arrive.cuh"
#include "axes.cuh"
#include "softmax.cuh"

constexpr f32 LARGEST = 3.40282347e38f;

// Tokens are in order of falling logit, and then of rising place.
struct Token {
  f32 logit;
  i32 place;
};

// A Tally sums up some tokens, and has drawn one of them. Its mass and priority are in units of the weight of peak.
struct alignas(8) Tally {
  f32 peak, mass, priority;
  i32 holder;  // the first place of the thread that won
  Token drawn;

  static DEVICE Tally empty() { return {-LARGEST, 0, 0, -1, {minus_infinity(), 0}}; }
};

struct Sampling {
  const void* logits;
  const i64* origins;  // if present, the token for each place, [rows, length]
  i64* out;
  Tally* tallies;  // [blocks, 2]
  u32* arrivals;
  i64 first_row, stride;
  u64 seed;
  i32 length, splits;
  f32 sharpness;  // log2(e) / temperature, which is positive and finite
  f32 top_p;
  Axes row_axes;
};

// scramble is the finalizer of SplitMix64.
DEVICE u64 scramble(u64 x) {
  x += 0x9e3779b97f4a7c15;
  x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
  x = (x ^ x >> 27) * 0x94d049bb133111eb;
  return x ^ x >> 31;
}

// Returns a number in (0, 1], which is finest near zero.
DEVICE f32 uniform(u32 bits) { return (f32(bits) + 0.5f) * 0x1p-32f; }

template <class T, class Combine> DEVICE T across_warp(T x, Combine combine) {
  UNROLL for (int mask = 1; mask < WARP; mask *= 2) x = combine(x, shuffle_xor(x, mask));
  return x;
}

template <class T, int THREADS, int TILE, int WIDTH> struct Sampler {
  const Sampling& s;
  const T* row;
  int split;
  u64 stream;
  int first;  // the place of this thread's first logit
  f32 logits[TILE], peak;

  static DEVICE int offset(int i) { return i / WIDTH * (THREADS * WIDTH) + i % WIDTH; }

  DEVICE f32 weight(f32 logit, f32 top) const { return fast_exp2((logit - top) * s.sharpness); }

  // NaN and +inf become the largest float, so they share all the mass.
  DEVICE void read(int start) {
    first = start + threadIdx.x * WIDTH, peak = -LARGEST;
    Vector<T, WIDTH> vectors[TILE / WIDTH];
    const i64 stride = WIDTH > 1 ? 1 : s.stride;
    UNROLL for (int i = 0; i < TILE; i += WIDTH) {
      vectors[i / WIDTH] = load<WIDTH>(row + min(first + offset(i), s.length - WIDTH) * stride);
    }
    UNROLL for (int i = 0; i < TILE; i++) {
      logits[i] = fminf(cast<f32>(vectors[i / WIDTH][i % WIDTH]), first + offset(i - i % WIDTH) < s.length ? LARGEST : minus_infinity());
      peak = fmaxf(peak, logits[i]);
    }
  }

  // Returns the weight of a held token, beside that of top, if it comes before the bound.
  DEVICE f32 mass_before(Token bound, int i, f32 top) const {
    const bool before = logits[i] > bound.logit || (logits[i] == bound.logit && offset(i) < bound.place - first);
    return before ? weight(logits[i], top) : 0;
  }

  // Returns the held token at which the mass before the bound passes a level.
  DEVICE Token pick(Token bound, f32 level, f32 top) const {
    Token token = {minus_infinity(), 0};
    UNROLL for (int i = 0; i < TILE; i++) {
      const f32 mass = mass_before(bound, i, top);
      if (level >= 0 && mass > 0) token = {logits[i], offset(i)};
      level -= mass;
    }
    return {token.logit, first + token.place};
  }

  // Leaves the sum of a warp's tallies in a cell.
  DEVICE void combine(Tally own, Tally& cell) const {
    const auto larger = [](f32 x, f32 y) { return fmaxf(x, y); };
    const f32 top = across_warp(own.peak, larger), share = weight(own.peak, top), priority = own.priority * share;
    const f32 mass = across_warp(own.mass * share, [](f32 x, f32 y) { return x + y; }), best = across_warp(priority, larger);
    const LaneMask winners = ballot(priority == best);
    sync_warp();
    if (priority == best && !(winners & lanes_below())) cell = {top, mass, best, own.holder, own.drawn};
  }

  DEVICE Tally tally_before(Token bound, int pass) {
    constexpr int WARPS = THREADS / WARP;
    __shared__ Tally of_warps[WARPS], of_block, of_row;
    const int lane = lane_id(), step = s.splits * THREADS * TILE;
    ROLLED for (int start = split * THREADS * TILE; start < s.length; start += step) {
      if (pass == 0 || s.length > step) read(start);
      const u64 random = scramble(stream + (u64(pass) << 32) + first);
      f32 mass = 0;
      UNROLL for (int i = 0; i < TILE; i++) mass += mass_before(bound, i, peak);
      const f32 variate = -log1pf(-fminf(uniform(random), 1 - 0x1p-24f));
      combine({peak, mass, fast_div(mass, variate), first}, of_warps[warp_id()]);
      __syncthreads();
      if (warp_id() == 0) combine(lane < WARPS ? of_warps[lane] : lane == WARPS && start >= step ? of_block : Tally::empty(), of_block);
      __syncthreads();
      // Weighing the tokens anew, by the block's peak, spares every thread the registers for their weights.
      if (of_block.holder == first) of_block.drawn = pick(bound, mass * weight(peak, of_block.peak) * uniform(random >> 32), of_block.peak);
    }
    __syncthreads();
    if (s.splits == 1) return of_block;

    // A block may run one pass ahead of another, so passes alternate cells.
    Tally* cells = s.tallies + 2 * (blockIdx.x - split) + pass % 2;
    if (threadIdx.x == 0) cells[2 * split] = of_block;
    arrive(s.arrivals + blockIdx.x / s.splits, split, s.splits, true);
    if (warp_id() == 0) combine(lane < s.splits ? cells[2 * lane] : Tally::empty(), of_row);
    __syncthreads();
    return of_row;
  }
};

template <class T, int THREADS, int TILE, int WIDTH> DEVICE void sample(const Sampling& s) {
  const i64 row = s.first_row + blockIdx.x / s.splits;
  const int split = blockIdx.x % s.splits;
  Sampler<T, THREADS, TILE, WIDTH> sampler = {s, (const T*)s.logits + s.row_axes.offsets(row)[0], split, scramble(scramble(s.seed) + row)};
  Token token = {minus_infinity(), 0};
  f32 kept_mass = 0;
  ROLLED for (int pass = 0;; pass++) {
    const Tally before = sampler.tally_before(token, pass);
    if (before.mass == 0 || before.mass < kept_mass) break;
    if (pass == 0) kept_mass = s.top_p * before.mass;
    token = before.drawn;
    if (s.top_p >= 1) break;
  }
  if (split == 0 && threadIdx.x == 0) s.out[row] = s.origins ? s.origins[row * s.length + token.place] : token.place;
}
