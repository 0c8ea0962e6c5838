// Sums of exponentials, kept relative to their largest term so that they cannot overflow.

constexpr f32 LOG2_E = 1.44269504f;

DEVICE f32 minus_infinity() { return bit_cast<f32>(0xff800000u); }

// Returns exp(from - to), for to >= from.
DEVICE f32 decay(f32 from, f32 to) { return fast_exp2((from - (to == minus_infinity() ? 0 : to)) * LOG2_E); }

// A Weight is the sum of exp(score - peak) over some scores. It is zero if they are all -inf.
struct alignas(8) Weight {
  f32 peak, sum;

  DEVICE f32 inverse() const { return sum == 0 ? 0 : fast_div(1.0f, sum); }
};
