// The formats of package quant whose weights are a scaled integer, read four codes to a word.
//
// A format's read returns one of the groups of a block.

// A Group is 32 weights. Weight i is scales[i * SCALES / 32] * (code i - CENTRE) + minimum, and each code is a signed byte.
struct Group {
  Vector<u32, 8> codes;
  f32 scales[2], minimum;
};

// A Layout sizes a format's block, and says what of a Group it uses.
template <int ELEMENTS, int SIZE, int MIDDLE, bool HAS_MINIMUM, int SCALE_COUNT = 1> struct Layout {
  static constexpr int LENGTH = ELEMENTS, BYTES = SIZE, CENTRE = MIDDLE, SCALES = SCALE_COUNT;
  static constexpr bool AFFINE = HAS_MINIMUM;
};

// A Block lies in shared memory, at an address that is as aligned as its size.
template <int BYTES> struct Block {
  const u8* base;  // is aligned to a vector
  int start;

  template <class T> DEVICE T at(int offset) const { return *(const T*)(base + start + offset); }
  DEVICE f32 half(int offset) const { return cast<f32>(at<f16>(offset)); }

  // Where blocks are not whole words, this reads up to a word more than it returns.
  template <int N> DEVICE Vector<u32, N> words(int offset) const {
    if constexpr (BYTES % 16 == 0) return load<N>((const u32*)(base + start + offset));
    const u32 first = start + offset, skew = first % 4 * 8;
    const u32* from = (const u32*)base + first / 4;
    Vector<u32, N> result;
    UNROLL for (int i = 0; i < N; i++) result[i] = BYTES % 4 == 0 ? from[i] : (u64(from[i + 1]) << 32 | from[i]) >> skew;
    return result;
  }
};

constexpr u32 EACH_BYTE = 0x01010101;

// Returns a field of each byte.
DEVICE u32 fields(u32 word, int shift, int bits) { return word >> shift & ((1 << bits) - 1) * EACH_BYTE; }

// A block of 32 has an f16 scale, an f16 minimum if AFFINE, a fifth bit for each code if it has one, and two halves of nibbles.
template <int BITS, bool AFFINE, int BYTES = 2 + 2 * AFFINE + 4 * BITS>
struct Nibbles : Layout<32, BYTES, AFFINE ? 0 : 1 << (BITS - 1), AFFINE> {
  static DEVICE Group read(Block<BYTES> block, int) {
    Group group = {{}, {block.half(0)}, AFFINE ? block.half(2) : 0};
    const auto nibbles = block.template words<4>(BYTES - 16);
    const u32 fifths = BITS == 5 ? block.template words<1>(BYTES - 20)[0] : 0;
    UNROLL for (int i = 0; i < 8; i++) {
      // The product puts four neighbouring bits at bit 4 of four bytes.
      group.codes[i] = fields(nibbles[i % 4], i / 4 * 4, 4) | ((fifths >> 4 * i & 15) * 0x02040810 & 16 * EACH_BYTE);
    }
    return group;
  }
};

template <bool SCALED, int BYTES = 2 * SCALED + 32> struct Bytes : Layout<32, BYTES, 0, false> {
  static DEVICE Group read(Block<BYTES> block, int) { return {block.template words<8>(BYTES - 32), {SCALED ? block.half(0) : 1}}; }
};

template <int BITS, int BYTES = 16 + 32 * BITS> struct AffineK : Layout<256, BYTES, 0, true> {
  static DEVICE Group read(Block<BYTES> block, int index) {
    const auto header = block.template words<4>(0);
    const auto factors = cast<f32>(bit_cast<Vector<f16, 2>>(header[0]));
    const auto six_bits = [&](u32 own, int nibble) {
      const u32 four = index < 4 ? fields(own, 0, 6) : fields(header[3], nibble, 4) | fields(own, 6, 2) << 4;
      return f32(four >> index % 4 * 8 & 0xff);
    };
    const f32 scale = six_bits(header[1], 0) * factors[0];
    Group group = {block.template words<8>(BYTES - 128 + index / 2 * 32), {scale}, -six_bits(header[2], 4) * factors[1]};
    const auto fifths = BITS == 5 ? block.template words<8>(16) : Vector<u32, 8>{};
    UNROLL for (int i = 0; i < 8; i++) group.codes[i] = fields(group.codes[i], index % 2 * 4, 4) | fields(fifths[i], index, 1) << 4;
    return group;
  }
};

namespace formats {

using q4_0 = Nibbles<4, false>;
using q4_1 = Nibbles<4, true>;
using q5_0 = Nibbles<5, false>;
using q5_1 = Nibbles<5, true>;
using q8_0 = Bytes<true>;
using int8 = Bytes<false>;
using q4_k = AffineK<4>;
using q5_k = AffineK<5>;

struct q6_k : Layout<256, 210, 32, false, 2> {
  static DEVICE Group read(Block<BYTES> block, int index) {
    const auto scales = block.at<Vector<i8, 2>>(192 + 2 * index);
    const auto low = block.words<8>(index / 4 * 64 + index % 2 * 32), high = block.words<8>(128 + index / 4 * 32);
    Group group = {{}, {scales[0] * block.half(208), scales[1] * block.half(208)}, 0};
    UNROLL for (int i = 0; i < 8; i++) group.codes[i] = fields(low[i], index / 2 % 2 * 4, 4) | fields(high[i], index % 4 * 2, 2) << 4;
    return group;
  }
};

}  // namespace formats
