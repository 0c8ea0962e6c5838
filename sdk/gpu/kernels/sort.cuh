// What the sorting kernels share. Each cuts a row into runs of span places,
// and writes the first k of each run in order, one run after another.

#include "axes.cuh"
#include "order.cuh"

struct Line {
  void* data;
  i64 stride;

  template <class T> DEVICE T& at(i64 offset, i64 i) const { return ((T*)data)[offset + i * stride]; }
};

struct Sorting {
  Line in, values, indices;
  void *unmerged, *merged;   // entries, [rows, length]; without merged, the results go to values and indices
  void* first_keys;          // of a selection's groups, [rows, runs]
  i64 rows, length, k, piles;
  i64 span, runs;            // of what this pass writes, in each row
  i64 run_blocks;            // how many blocks write a run
  bool descending;
  Axes row_axes;
};

// A Row is one row of each operand.
template <class T> struct Row {
  enum Operand { IN, VALUES, INDICES };

  const Sorting& s;
  i64 index;
  Vector<i64, 4> offsets;

  DEVICE Row(const Sorting& s, i64 index) : s(s), index(index), offsets(s.row_axes.offsets(index)) {}

  DEVICE const T& operator[](i64 place) const { return s.in.at<T>(offsets[IN], place); }

  // kept returns how many entries a run of some span keeps: none if it starts past the row's end.
  DEVICE i64 kept(i64 run, i64 span) const { return max(i64(0), min(min(span, s.k), s.length - run * span)); }

  // A value is read again rather than decoded from its key, which has lost a zero's sign and a NaN's bits.
  template <class E> DEVICE void write(i64 run, i64 rank, E entry) const {
    const i64 at = run * min(s.span, s.k) + rank;
    if (s.merged) {
      ((E*)s.merged)[index * s.length + at] = entry;
    } else {
      s.values.at<T>(offsets[VALUES], at) = (*this)[entry.place];
      s.indices.at<i64>(offsets[INDICES], at) = entry.place;
    }
  }
};
