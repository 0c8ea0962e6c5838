// A Divisor divides by multiplying, where indices have 31 bits.
struct Divisor {
  i64 value;
  u32 multiplier, shift;

  // Divides n, and returns the remainder.
  template <class Index> DEVICE Index take(Index& n) const {
    const Index whole = n;
    if constexpr (sizeof(Index) == 4) n = (__umulhi(u32(n), multiplier) + u32(n)) >> shift;
    else n = value == 1 ? n : Index(u64(n) / u64(value));
    return whole - n * Index(value);
  }
};
