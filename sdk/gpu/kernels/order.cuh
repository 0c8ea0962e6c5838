// The order of op.Sort, as unsigned keys that ascend.

template <class T> using KeyOf = Word<(sizeof(T) < 4 ? 4 : sizeof(T))>;

// key_of puts NaN after infinity and gives both zeros one key. Wide is T's dtype with arithmetic.
template <class Wide, class T> DEVICE KeyOf<T> key_of(T element, bool descending) {
  using Key = KeyOf<T>;
  constexpr Key TOP = Key(1) << (8 * sizeof(Key) - 1);
  const Wide x = cast<Wide>(element);
  Key key;
  if constexpr (IS_SAME<Wide, boolean>) {
    key = x;
  } else if constexpr (Wide(1) / 2 == 0) {
    key = Wide(-1) > 0 ? Key(x) : Key(x) ^ TOP;
  } else {
    const Key bits = bit_cast<Key>(x);
    key = x != x ? ~Key(0) : x < 0 ? ~bits : bits | TOP;
  }
  return descending ? ~key : key;
}

// An Entry stands for an element of a row. No two are equal, so any sort of them is stable.
template <class Key, class Place> struct alignas(2 * (sizeof(Key) > sizeof(Place) ? sizeof(Key) : sizeof(Place))) Entry {
  Place place;
  Key key;

  // last follows every element.
  static DEVICE Entry last() { return {~Place(0), ~Key(0)}; }

  DEVICE bool operator<(const Entry& other) const {
    if constexpr (sizeof(Entry) == 8) return (u64(key) << 32 | place) < (u64(other.key) << 32 | other.place);
    else return key < other.key || (key == other.key && place < other.place);
  }
};
