// The simulated chip's dialect.

using LaneMask = unsigned __int128;

DEVICE LaneMask ballot(bool vote) { return __sim_ballot(vote); }
DEVICE unsigned shuffle_word(unsigned word, int lane) { return __sim_exchange(word)[lane & (WARP - 1)]; }
DEVICE void sync_warp() { __sim_exchange(0); }
DEVICE void backoff() { __sim_backoff(); }
DEVICE void check_access(const void* address, int alignment) { __sim_check_alignment(address, alignment); }

// The chip's own bf16 instructions, which share no code with the prelude's emulation.

DEVICE BFloat16 sim_round_bf16(float x) {
  const unsigned bits = bit_cast<unsigned>(x), dropped = bits & 0xffff;
  const bool up = dropped > 0x8000 || (dropped == 0x8000 && bits & 0x10000);
  return {Word<2>(x != x ? 0x7fff : (bits >> 16) + up)};
}
DEVICE Vector<BFloat16, 2> sim_round_bf16(float x, float y) { return {sim_round_bf16(x), sim_round_bf16(y)}; }
DEVICE float sim_widen_bf16(BFloat16 x) { return bit_cast<float>(unsigned(x.bits) << 16); }
