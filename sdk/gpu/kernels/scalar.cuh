// The scalar operations of a Map: op_NAME computes the op.Code of that name.


template <class T> constexpr bool IS_FLOAT = T(0.5f) != T(0);
template <class T> constexpr bool IS_SIGNED = T(-1) < T(0);

template <class T> using Bits = Word<sizeof(T)>;

template <class T> DEVICE T from_bits(u64 bits) { return bit_cast<T>(Bits<T>(bits)); }

// Signed overflow is undefined in C++, so integers are computed unsigned.
#define WRAPPING(name, SIGN)                                               \
  template <class T> DEVICE T op_##name(T a, T b) {                            \
    if constexpr (IS_FLOAT<T>) return a SIGN b;                            \
    else return T(Bits<T>(a) SIGN Bits<T>(b));                             \
  }
WRAPPING(add, +) WRAPPING(sub, -) WRAPPING(mul, *)

#define INFIX(name, Result, SIGN)                                          \
  template <class T> DEVICE Result op_##name(T a, T b) { return a SIGN b; }
INFIX(eq, bool, ==) INFIX(ne, bool, !=) INFIX(lt, bool, <) INFIX(le, bool, <=)
INFIX(and, T, &) INFIX(or, T, |) INFIX(xor, T, ^)

#define LIBRARY(name, function)                                                \
  template <class T, class... More> DEVICE T op_##name(T x, More... more) {    \
    if constexpr (sizeof(T) == 4) return function##f(x, more...);              \
    else return function(x, more...);                                          \
  }
LIBRARY(floor, floor) LIBRARY(ceil, ceil) LIBRARY(round, rint) LIBRARY(trunc, trunc)
LIBRARY(sqrt, sqrt) LIBRARY(hypot, hypot) LIBRARY(pow, pow)
LIBRARY(exp, exp) LIBRARY(exp2, exp2) LIBRARY(expm1, expm1)
LIBRARY(log, log) LIBRARY(log2, log2) LIBRARY(log10, log10) LIBRARY(log1p, log1p)
LIBRARY(erf, erf) LIBRARY(erfc, erfc)
LIBRARY(sin, sin) LIBRARY(cos, cos) LIBRARY(tan, tan)
LIBRARY(asin, asin) LIBRARY(acos, acos) LIBRARY(atan, atan) LIBRARY(atan2, atan2)
LIBRARY(sinh, sinh) LIBRARY(cosh, cosh) LIBRARY(tanh, tanh)
LIBRARY(asinh, asinh) LIBRARY(acosh, acosh) LIBRARY(atanh, atanh)
LIBRARY(fabs, fabs) LIBRARY(fmod, fmod)

template <class T> DEVICE T op_select(bool condition, T a, T b) { return condition ? a : b; }

template <class T> DEVICE T op_neg(T x) {
  if constexpr (IS_FLOAT<T>) return -x;
  else return op_sub(T(0), x);
}

template <class T> DEVICE T op_abs(T x) {
  if constexpr (IS_FLOAT<T>) return op_fabs(x);
  else return x < T(0) ? op_neg(x) : x;
}

template <class T> DEVICE T op_div(T a, T b) {
  if constexpr (IS_FLOAT<T>) return a / b;
  else return b == 0 ? 0 : IS_SIGNED<T> && b == T(-1) ? op_neg(a) : a / b;
}

template <class T> DEVICE T op_rem(T a, T b) {
  if constexpr (IS_FLOAT<T>) return op_fmod(a, b);
  else return b == 0 || (IS_SIGNED<T> && b == T(-1)) ? 0 : a % b;
}

template <class T> DEVICE T op_max(T a, T b) {
  if constexpr (IS_FLOAT<T>) return max_nan(a, b);
  else return a > b ? a : b;
}

template <class T> DEVICE T op_min(T a, T b) {
  if constexpr (IS_FLOAT<T>) return min_nan(a, b);
  else return a < b ? a : b;
}

DEVICE bool op_not(bool x) { return !x; }
template <class T> DEVICE T op_not(T x) { return ~x; }

template <class T> DEVICE T op_shl(T x, T count) { return T(Bits<T>(x) << (count & (8 * sizeof(T) - 1))); }
template <class T> DEVICE T op_shr(T x, T count) { return x >> (count & (8 * sizeof(T) - 1)); }

template <class C> DEVICE auto op_real(C z) { return z.re; }
template <class C> DEVICE auto op_imag(C z) { return z.im; }

// For results that end in a narrow float. Squaring gives the subnormals that fast_exp2 may flush.
DEVICE f32 fast_exp(f32 x) {
  const f32 root = fast_exp2(x * 0.72134752f);
  return root * root;
}

// The polynomial is a minimax fit of exp(x²) erfc(x) from 0 to where erfc underflows, with a relative error under 5e-7.
DEVICE f32 fast_erfc(f32 x) {
  const f32 t = fast_reciprocal(1 + 0.4f * op_abs(x));
  const f32 high = ((0.0505825082f * t - 0.289350893f) * t + 0.489697778f) * t - 0.179567427f;
  const f32 tail = ((((high * t + 0.295910855f) * t + 0.177711345f) * t + 0.229547185f) * t + 0.225468203f) * t * fast_exp(-x * x);
  return x < 0 ? 2 - tail : tail;
}
