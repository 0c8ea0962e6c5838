// A Window is the BYTES bytes from which a thread's gathers pick, in each row of an operand: a block
// of packed weights, say. The host has shown that they are in range, and start at a multiple of ALIGNMENT.
// They come as the aligned words that cover them.
template <int OPERAND, Stride ACROSS, int BYTES, int ALIGNMENT> struct Window {
  static constexpr int LINES = ACROSS == Zero ? 1 : ROWS;
  static constexpr int ACCESS = ALIGNMENT < 4 ? 4 : ALIGNMENT, MOST_SKEW = ACCESS - ALIGNMENT;
  static constexpr int WORDS = ACCESS / 4, ACCESSES = (MOST_SKEW + BYTES + ACCESS - 1) / ACCESS;

  Vector<u32, WORDS> parts[LINES][ACCESSES];
  u32 skews[LINES];

  DEVICE void fetch(const Arguments& args, Place at, int first) {
    UNROLL for (int r = 0; r < LINES; r++) {
      const char* start = at.moved(0, r).address<1, Zero, ACROSS>(args, OPERAND) + first;
      skews[r] = u64(start) & MOST_SKEW;
      UNROLL for (int n = 0; n < ACCESSES; n++) {
        parts[r][n] = {};
        if (n * ACCESS < skews[r] + BYTES) parts[r][n] = load<WORDS>((const u32*)(start - skews[r]) + n * WORDS);
      }
    }
  }

  DEVICE u32 word(int r, int n) const {
    const Vector<u32, WORDS>* line = parts[r % LINES];
    if constexpr (MOST_SKEW == 0) return line[n / WORDS][n % WORDS];
    else return (u64(n + 1 < ACCESSES ? line[n + 1][0] : 0) << 32 | line[n][0]) >> 8 * skews[r % LINES];
  }

  DEVICE u8 get(int r, int byte) const { return word(r, byte / 4) >> byte % 4 * 8; }
};
