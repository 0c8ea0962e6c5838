// The running state of each reduction. All have the same methods:
//
//   add(x, index)      takes an element; a thread's come in order of index
//   merge(other)       takes another state, and is commutative
//   fold(batch, lost)  merges the next of a thread's many batches
//   result()

template <class T> DEVICE T highest() {
  if constexpr (IS_FLOAT<T>) return T(from_bits<float>(0x7f800000));
  else return T(~Bits<T>(0) >> int(IS_SIGNED<T>));
}

template <class T> DEVICE T lowest() {
  if constexpr (IS_FLOAT<T>) return -highest<T>();
  else return ~highest<T>();
}

template <class T> struct reduce_sum {
  T value = 0;

  DEVICE void add(T x, index_t) { value = op_add(value, x); }
  DEVICE void merge(reduce_sum other) { add(other.value, 0); }
  // Kahan's summation keeps the error from growing with the number of batches.
  DEVICE void fold(reduce_sum batch, reduce_sum& lost) {
    const T before = value, term = op_add(batch.value, lost.value);
    add(term, 0);
    if constexpr (IS_FLOAT<T>) lost.value = op_abs(value) < highest<T>() ? term - (value - before) : 0;
  }
  DEVICE T result() const { return value; }
};

#define PLAIN_REDUCER(name, operation, identity)                               \
  template <class T> struct name {                                             \
    T value = identity;                                                        \
    DEVICE void add(T x, index_t) { value = operation(value, x); }             \
    DEVICE void merge(name other) { add(other.value, 0); }                     \
    DEVICE void fold(name batch, name&) { merge(batch); }                      \
    DEVICE T result() const { return value; }                                  \
  };
PLAIN_REDUCER(reduce_prod, op_mul, 1)
PLAIN_REDUCER(reduce_max, op_max, lowest<T>())
PLAIN_REDUCER(reduce_min, op_min, highest<T>())

// An Extreme starts as the worst value at index 0, which is the answer for a row that has nothing better.
template <class T, bool LARGEST> struct Extreme {
  T value = LARGEST ? lowest<T>() : highest<T>();
  index_t index = 0;

  static DEVICE bool beats(T a, T b) { return !(LARGEST ? a <= b : a >= b) && b == b; }

  DEVICE void add(T x, index_t at) {
    const bool better = beats(x, value);
    value = better ? x : value;
    index = better ? at : index;
  }
  DEVICE void merge(Extreme other) {
    if (beats(other.value, value) || (!beats(value, other.value) && other.index < index)) *this = other;
  }
  DEVICE void fold(Extreme batch, Extreme&) { add(batch.value, batch.index); }
  DEVICE i64 result() const { return index; }
};

template <class T> using arg_max = Extreme<T, true>;
template <class T> using arg_min = Extreme<T, false>;
