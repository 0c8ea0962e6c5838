// ScatterAdd without atomics. The indices come sorted, so the updates to one slice
// are a stretch of that order, and the thread at its head adds them up.
//
// A long stretch would leave one thread with all the work. So the order is cut into
// pieces, sum_pieces adds up what each piece holds of a stretch that began before
// it, and the head adds those sums.

struct Slices {
  void* data;
  i64 outer, slice, inner;  // strides

  template <class T> DEVICE T& at(i64 o, i64 j, i64 i) const { return ((T*)data)[o * outer + j * slice + i * inner]; }
};

struct Scattering {
  Slices updates, into;
  Slices piece_sums;
  const void* targets;  // the indices in order
  const i64* sources;   // where each came from
  i64 outer, count, inner, limit;
  i64 piece, pieces;
};

// Calls visit(o, j, i) over [outer, length, inner], spread over the grid.
template <class Visit> DEVICE void for_each_element(const Scattering& s, i64 length, Visit visit) {
  for (i64 at = i64(blockIdx.x) * blockDim.x + threadIdx.x; at < s.outer * length * s.inner; at += i64(gridDim.x) * blockDim.x) {
    const i64 slice = at / s.inner, o = slice / length;
    visit(o, slice - o * length, at - slice * s.inner);
  }
}

// Adds the updates from j to the end of its stretch or piece.
template <class Index, class Update, class Sum> DEVICE Sum add_updates(const Scattering& s, i64 o, i64 j, i64 i, Sum sum) {
  const Index* targets = (const Index*)s.targets;
  const i64 end = min((j | (s.piece - 1)) + 1, s.count);
  for (const Index target = targets[j]; j < end && targets[j] == target; j++) {
    sum += cast<Sum>(s.updates.at<Update>(o, s.sources[j], i));
  }
  return sum;
}

template <class Index, class Update, class Sum> DEVICE void sum_pieces(const Scattering& s) {
  const Index* targets = (const Index*)s.targets;
  for_each_element(s, s.pieces, [&](i64 o, i64 piece, i64 i) {
    const i64 j = piece * s.piece;
    if (j == 0 || targets[j - 1] != targets[j]) return;
    s.piece_sums.at<Sum>(o, piece, i) = add_updates<Index, Update>(s, o, j, i, -Sum(0));
  });
}

template <class Index, class Update, class Sum> DEVICE void add_stretches(const Scattering& s) {
  const Index* targets = (const Index*)s.targets;
  for_each_element(s, s.count, [&](i64 o, i64 j, i64 i) {
    const i64 target = targets[j];
    if (target < 0 || target >= s.limit || (j > 0 && targets[j - 1] == target)) return;
    Sum& into = s.into.at<Sum>(o, target, i);
    Sum sum = add_updates<Index, Update>(s, o, j, i, into);
    for (i64 piece = j / s.piece + 1; piece < s.pieces && targets[piece * s.piece] == target; piece++) {
      sum += s.piece_sums.at<Sum>(o, piece, i);
    }
    into = sum;
  });
}
