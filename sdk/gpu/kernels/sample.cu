// Draws a token from each row of logits without sorting it.
//
// Top-p keeps a prefix of the sorted row. So a token is drawn from the whole row, first its
// group and then its place, and it stands if little enough mass comes before it. One pass
// judges several draws. If none stands, the next are drawn from the tokens that come before
// them all, which still include the whole prefix. A pass skips the groups whose peak is
// below every draw, and in a model's logits that is nearly all of them.

#include "axes.cuh"
#include "group.cuh"

constexpr f32 LARGEST = 3.40282347e38f;
DEVICE f32 impossible() { return bit_cast<f32>(0xff800000u); }
constexpr int DRAWS = 3;

// Tokens are in order of falling logit, and then of rising place.
struct Token {
  f32 logit;
  i32 place;

  DEVICE bool operator<(Token other) const { return logit > other.logit || (logit == other.logit && place < other.place); }
};

// A Draw is a token, with the mass of the ties that come before it in its group, in units of the group's peak.
struct Draw {
  Token token;
  f32 ties;
};

// A Mass is the weight of a group's tokens that can still be drawn, in units of that of its peak.
struct alignas(8) Mass { f32 peak, sum; };

struct Sampling {
  const void* logits;
  const i64* origins;  // if present, the token for each place, [rows, length]
  i64* out;
  Mass* masses;  // [rows, groups]
  i64 rows, stride;
  u64 seed;
  i32 length, groups;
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

template <class Combine> DEVICE f32 across_block(f32 x, f32 identity, Combine combine) {
  __shared__ f32 of_warps[WARP];
  x = across<WARP>(x, combine);
  __syncthreads();
  if (lane_id() == 0) of_warps[warp_id()] = x;
  __syncthreads();
  return across<WARP>(lane_id() < blockDim.x / WARP ? of_warps[lane_id()] : identity, combine);
}

// A warp draws one of count items in proportion to their masses, or the first if they have none.
// It draws the lane that holds it, and then shares out that lane's items, until each lane has one.
template <class MassOf> DEVICE int draw_item(int count, u64& random, MassOf mass_of) {
  int first = 0;
  ROLLED for (int step = 1; first + step < count; step *= WARP) {
    f32 own = 0;
    read_each(first + lane_id() * step, min(WARP * step, count), count, mass_of, [&](f32 mass) { own += mass; });
    f32 through = own;
    UNROLL for (int distance = 1; distance < WARP; distance *= 2) {
      const f32 before = shuffle_up(through, distance);
      through += lane_id() >= distance ? before : 0;
    }
    random = scramble(random);
    const f32 level = shuffle(through, WARP - 1) * (f32(u32(random >> 40)) * 0x1p-24f), before = shuffle_up(through, 1);
    first += step * across<WARP>(own > 0 && before <= level ? lane_id() : 0, Larger());
  }
  return first;
}

template <class T, int WIDTH> struct Logits {
  const Sampling& s;
  const T* row;

  DEVICE Logits(const Sampling& s, i64 index) : s(s), row((const T*)s.logits + s.row_axes.offsets(index)[0]) {}

  DEVICE f32 weight(f32 logit, f32 peak) const { return fast_exp2((logit - peak) * s.sharpness); }

  // NaN and +inf become the largest float, so they share all the mass.
  DEVICE Token at(int place) const { return {fminf(cast<f32>(row[place * s.stride]), LARGEST), place}; }
  DEVICE Token at(const Group<T, WIDTH>& group, int i) const {
    return {fminf(cast<f32>(group[i]), group.within(i, s.length) ? LARGEST : impossible()), group.place(i)};
  }

  // A group's lanes call this together.
  DEVICE Mass weigh(int number) const {
    const Group<T, WIDTH> group(row, s.stride, s.length, number);
    Mass mass = {-LARGEST, 0};
    UNROLL for (int i = 0; i < GROUP_TILE; i++) mass.peak = fmaxf(mass.peak, at(group, i).logit);
    mass.peak = across<GROUP_LANES>(mass.peak, Larger());
    UNROLL for (int i = 0; i < GROUP_TILE; i++) mass.sum += weight(at(group, i).logit, mass.peak);
    return {mass.peak, across<GROUP_LANES>(mass.sum, Add())};
  }

  // Adds up a lane's part of a group's mass before each of some draws. A warp calls this together.
  DEVICE void weigh_before(const Draw (&draws)[DRAWS], int number, f32 peak, f32 (&sums)[DRAWS]) const {
    const Group<T, WIDTH> group(row, s.stride, s.length, number);
    sync_warp();  // keeps a compiler from putting loads off to save registers
    // Outside a token's own group, its ties all come before it or all after.
    f32 floors[DRAWS];
    UNROLL for (int d = 0; d < DRAWS; d++) {
      const Token token = draws[d].token;
      floors[d] = number < token.place / GROUP_SIZE ? token.logit : next_up(token.logit);
    }
    UNROLL for (int i = 0; i < GROUP_TILE; i++) {
      const f32 logit = at(group, i).logit, mass = weight(logit, peak);
      UNROLL for (int d = 0; d < DRAWS; d++) {
        if (logit >= floors[d]) sums[d] += mass;
      }
    }
  }

  static DEVICE f32 next_up(f32 x) { return bit_cast<f32>(bit_cast<i32>(x + 0.0f) + (x < 0 ? -1 : 1)); }
};

template <class T, int WIDTH> DEVICE void weigh_groups(const Sampling& s) {
  summarize_groups(s.masses, s.rows, s.groups, [&](i64 row, int group) { return Logits<T, WIDTH>(s, row).weigh(group); });
}

template <class T, int WIDTH> struct Sampler : Logits<T, WIDTH> {
  using Logits<T, WIDTH>::s, Logits<T, WIDTH>::at, Logits<T, WIDTH>::weight;

  Mass* masses;
  f32 peak = -LARGEST;

  DEVICE Sampler(const Sampling& s, i64 row) : Logits<T, WIDTH>(s, row), masses(s.masses + row * s.groups) {}

  DEVICE f32 mass_of(int group) const { return masses[group].sum * weight(masses[group].peak, peak); }

  // Calls visit(group, real) for each group, from all of its lanes. Whole warps take part, so some groups are not real.
  template <class Visit> DEVICE void each_group(Visit visit) const {
    ROLLED for (int first = warp_id() * (WARP / GROUP_LANES); first < s.groups; first += blockDim.x / GROUP_LANES) {
      const int group = first + lane_id() / GROUP_LANES;
      visit(min(group, s.groups - 1), group < s.groups);
    }
  }

  // A warp draws from the tokens before a bound.
  DEVICE Draw draw(Token bound, u64 random) const {
    const int group = draw_item(s.groups, random, [&](int i) { return mass_of(i); });
    const int first = group * GROUP_SIZE, count = min(GROUP_SIZE, s.length - first);
    const f32 top = masses[group].peak;
    const Token token = at(first + draw_item(count, random, [&](int i) {
      const Token own = at(first + i);
      return weight(own < bound ? own.logit : impossible(), top);
    }));
    f32 ties = 0;
    read_each(first + lane_id(), WARP, token.place, [&](int place) { return at(place).logit; }, [&](f32 logit) { ties += logit == token.logit; });
    return {token, across<WARP>(ties, Add()) * weight(token.logit, top)};
  }

  // Finds the mass before each draw, and leaves in each group its mass before the given one.
  DEVICE void judge(const Draw (&draws)[DRAWS], int best, f32 (&before)[DRAWS]) const {
    f32 lowest = LARGEST;
    UNROLL for (int d = 0; d < DRAWS; d++) lowest = fminf(lowest, draws[d].token.logit), before[d] = 0;
    each_group([&](int group, bool real) {
      const f32 top = masses[group].peak, share = real ? weight(top, peak) : 0;
      const bool leads = real && threadIdx.x % GROUP_LANES == 0;
      f32 sums[DRAWS], left = 0;
      UNROLL for (int d = 0; d < DRAWS; d++) sums[d] = leads && draws[d].token.place / GROUP_SIZE == group ? draws[d].ties : 0;
      if (ballot(top >= lowest) != 0) this->weigh_before(draws, group, top, sums);
      UNROLL for (int d = 0; d < DRAWS; d++) before[d] += sums[d] * share, left += (d == best) * sums[d];
      left = across<GROUP_LANES>(left, Add());
      if (leads) masses[group].sum = left;
    });
  }

  DEVICE Token sample(u64 stream) {
    __shared__ Draw draws[DRAWS];
    f32 total = 0;
    ROLLED for (int group = threadIdx.x; group < s.groups; group += blockDim.x) peak = fmaxf(peak, masses[group].peak);
    peak = across_block(peak, -LARGEST, Larger());
    ROLLED for (int group = threadIdx.x; group < s.groups; group += blockDim.x) total += mass_of(group);
    const f32 kept = s.top_p * across_block(total, 0, Add());

    ROLLED for (Token bound = {impossible(), 0};; stream += DRAWS) {
      ROLLED for (int d = warp_id(); d < DRAWS; d += blockDim.x / WARP) {
        const Draw drawn = draw(bound, stream + d);
        if (lane_id() == 0) draws[d] = drawn;
      }
      __syncthreads();
      if (s.top_p >= 1) return draws[0].token;
      int best = 0;
      UNROLL for (int d = 1; d < DRAWS; d++) best = draws[d].token < draws[best].token ? d : best;
      bound = draws[best].token;
      if (bound.logit < -LARGEST) return bound;
      f32 before[DRAWS];
      judge(draws, best, before);
      UNROLL for (int d = 0; d < DRAWS; d++) {
        const Token token = draws[d].token;
        const f32 mass = across_block(before[d], 0, Add());
        if (mass < kept || mass == 0) return token;
      }
    }
  }
};

// Unless WEIGHED, weigh_groups has not run.
template <class T, int WIDTH, bool WEIGHED> DEVICE void sample(const Sampling& s) {
  for (i64 row = blockIdx.x; row < s.rows; row += gridDim.x) {
    Sampler<T, WIDTH> sampler(s, row);
    if constexpr (!WEIGHED) {
      sampler.each_group([&](int group, bool real) {
        const Mass mass = sampler.weigh(group);
        if (real && threadIdx.x % GROUP_LANES == 0) sampler.masses[group] = mass;
      });
      __syncthreads();
    }
    const int place = sampler.sample(scramble(scramble(s.seed) + row)).place;
    if (threadIdx.x == 0) s.out[row] = s.origins ? s.origins[row * s.length + place] : place;
  }
}
