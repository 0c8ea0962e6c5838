// What kernels build on. Here the dtypes have their aliases: boolean, i8 to u64,
// f8e4m3, f8e5m2, f16, bf16, f32, f64, c64 and c128, less those that the device
// lacks. A narrow float is opaque: it is loaded, stored, cast and bit_cast.

template <class T> using Accumulator = typename Traits<T>::Accumulator;
template <class T> constexpr int VECTOR_WIDTH = Traits<T>::VECTOR_WIDTH;

// Casts. The Caster has only the pairs of op.DirectCast.

template <class To, class From> DEVICE To cast(From x) {
  if constexpr (IS_SAME<To, From>) return x;
  else return Caster<From, To>::convert(x);
}

template <class From, class To, class = Vector<To, 2>> constexpr bool CASTS_PAIRS = false;
template <class From, class To>
constexpr bool CASTS_PAIRS<From, To, decltype(Caster<From, To>::convert(From(), From()))> = true;

template <class To, class From, int N> DEVICE Vector<To, N> cast(Vector<From, N> x) {
  if constexpr (IS_SAME<To, From>) {
    return x;
  } else if constexpr (N % 2 == 0 && CASTS_PAIRS<From, To>) {
    Vector<Vector<To, 2>, N / 2> pairs;
#pragma unroll
    for (int i = 0; i < N / 2; i++) pairs[i] = Caster<From, To>::convert(x[2 * i], x[2 * i + 1]);
    return bit_cast<Vector<To, N>>(pairs);
  } else {
    Vector<To, N> y;
#pragma unroll
    for (int i = 0; i < N; i++) y[i] = Caster<From, To>::convert(x[i]);
    return y;
  }
}

// Memory. A vector moves as whole words, which keeps a compiler from splitting the access by element.

template <class V, int UNIT = (alignof(V) < 4 ? alignof(V) : 4)> using WordsOf = Vector<Word<UNIT>, sizeof(V) / UNIT>;

// load reads N elements from an address that is aligned as their Vector.
template <int N, class T> DEVICE Vector<T, N> load(const T* from) {
  check_access(from, alignof(Vector<T, N>));
  const WordsOf<Vector<T, N>> words = *reinterpret_cast<const WordsOf<Vector<T, N>>*>(from);
  return bit_cast<Vector<T, N>>(words);
}

// load_once is load for what will not be read again soon.
template <int N, class T> DEVICE Vector<T, N> load_once(const T* from) {
  check_access(from, alignof(Vector<T, N>));
  return bit_cast<Vector<T, N>>(read_once(reinterpret_cast<const WordsOf<Vector<T, N>>*>(from)));
}

template <int N, class T> DEVICE void store(T* to, const Vector<T, N>& values) {
  check_access(to, alignof(Vector<T, N>));
  *reinterpret_cast<WordsOf<Vector<T, N>>*>(to) = bit_cast<WordsOf<Vector<T, N>>>(values);
}

// dynamic_shared returns the launch's SharedBytes, aligned to 16 bytes.
#ifndef DYNAMIC_SHARED
extern __shared__ Vector<u32, 4> shared_vectors[];
#define DYNAMIC_SHARED shared_vectors
#endif
template <class T> DEVICE T* dynamic_shared() { return reinterpret_cast<T*>(DYNAMIC_SHARED); }

// Warps. Every running lane of the warp makes each of these calls together.

// shuffle returns the value of another lane. T is any plain type.
template <class T> DEVICE T shuffle(T value, int lane) {
  constexpr int WORDS = (sizeof(T) + 3) / 4;
  union { u32 words[WORDS]; T value; } both = {};
  both.value = value;
#pragma unroll
  for (int i = 0; i < WORDS; i++) both.words[i] = shuffle_word(both.words[i], lane);
  return both.value;
}

template <class T> DEVICE T shuffle_xor(T value, int mask) { return shuffle(value, lane_id() ^ mask); }

// A lane that has no neighbour at that distance gets its own value.
template <class T> DEVICE T shuffle_up(T value, int distance) {
  return shuffle(value, lane_id() >= distance ? lane_id() - distance : lane_id());
}
template <class T> DEVICE T shuffle_down(T value, int distance) {
  return shuffle(value, lane_id() + distance < WARP ? lane_id() + distance : lane_id());
}

// lanes_below is the mask of the lanes before this one.
DEVICE LaneMask lanes_below() { return (LaneMask(1) << lane_id()) - 1; }

template <class Mask> DEVICE int count_lanes(Mask mask) {
  int count = 0;
#pragma unroll
  for (int first = 0; first < WARP; first += 32) count += __popc(u32(mask >> first));
  return count;
}
