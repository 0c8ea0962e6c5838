// Conversions for a Caster to name. They need no special instruction, and give
// the bits that package dtype gives. Kernels reach them only through cast.

template <class To, class From> DEVICE To plain_cast(From x) { return static_cast<To>(x); }

// saturate truncates a float, holds it within the range of To, and gives 0 for NaN.
template <class To, class From> DEVICE To saturate(From x) {
  constexpr bool SIGNED = To(-1) < To(0);
  constexpr To LARGEST = To(Word<sizeof(To)>(-1) >> SIGNED), SMALLEST = ~LARGEST;
  if (x != x) return 0;
  if (x >= From(LARGEST)) return LARGEST;
  if (x <= From(SMALLEST)) return SMALLEST;
  return static_cast<To>(x);
}

// A NarrowFloat holds the bits of a float of 8 or 16 bits. LARGEST and OVERFLOWED are
// magnitudes: the largest finite one, and what anything beyond it rounds to.
template <int BYTES, int FRACTION, int BIAS, unsigned LARGEST, unsigned OVERFLOWED> struct NarrowFloat {
  Word<BYTES> bits;

  static constexpr int SIGN_BIT = 8 * BYTES - 1;
  static constexpr unsigned NOT_A_NUMBER = (1u << SIGN_BIT) - 1;
  static constexpr int DROPPED = 23 - FRACTION;  // the bits of a float's fraction that do not fit
  static constexpr int REBIAS = 127 - BIAS;

  // narrow rounds to nearest even, and returns the bits as a To.
  template <class To> static DEVICE To narrow(float x) {
    const unsigned bits = bit_cast<unsigned>(x), magnitude = bits & 0x7fffffff;
    if (magnitude > 0x7f800000) return bit_cast<To>(Word<BYTES>(NOT_A_NUMBER));
    const int exponent = magnitude >> 23;
    unsigned units = magnitude - (REBIAS << 23);
    int shift = DROPPED;
    if (REBIAS > 0 && exponent <= REBIAS) {  // a subnormal result, whose leading one is explicit
      units = (magnitude & 0x7fffff) | 0x800000;
      shift = DROPPED + REBIAS + 1 - exponent;
      shift = shift < 31 ? shift : 31;
    }
    // A carry out of the fraction flows into the exponent.
    const unsigned rounded = (units + (1u << (shift - 1)) - 1 + (units >> shift & 1)) >> shift;
    return bit_cast<To>(Word<BYTES>(bits >> 31 << SIGN_BIT | (rounded > LARGEST ? OVERFLOWED : rounded)));
  }

  template <class From> static DEVICE float widen(From x) {
    const unsigned bits = bit_cast<Word<BYTES>>(x), magnitude = bits & NOT_A_NUMBER;
    if (REBIAS == 0) return bit_cast<float>(bits << DROPPED);
    // Scaling by a power of two moves the exponent, and makes a subnormal normal.
    unsigned wide = bit_cast<unsigned>(bit_cast<float>(magnitude << DROPPED) * bit_cast<float>((127 + REBIAS) << 23));
    if (magnitude > LARGEST) wide = 0x7f800000 | magnitude << DROPPED;  // infinity or NaN, by the fraction
    return bit_cast<float>(bits >> SIGN_BIT << 31 | wide);
  }
};

using Float16 = NarrowFloat<2, 10, 15, 0x7bff, 0x7c00>;
using BFloat16 = NarrowFloat<2, 7, 127, 0x7f7f, 0x7f80>;
using Float8E4M3 = NarrowFloat<1, 3, 7, 0x7e, 0x7e>;
using Float8E5M2 = NarrowFloat<1, 2, 15, 0x7b, 0x7b>;
