// Reductions over neighbouring lanes of a warp.

struct Add {
  template <class T> DEVICE T operator()(T x, T y) const { return x + y; }
};

// Larger and Smaller pass over NaN.
struct Larger {
  DEVICE f32 operator()(f32 x, f32 y) const { return fmaxf(x, y); }
  template <class T> DEVICE T operator()(T x, T y) const { return x < y ? y : x; }
};
struct Smaller {
  template <class T> DEVICE T operator()(T x, T y) const { return y < x ? y : x; }
};

// Combines the values in each run of LANES lanes, of those that are STRIDE apart. Every lane of the warp calls it.
template <int LANES, int STRIDE = 1, class T, class Combine> DEVICE T across(T x, Combine combine) {
  UNROLL for (int mask = STRIDE; mask < LANES; mask *= 2) x = combine(x, shuffle_xor(x, mask));
  return x;
}
