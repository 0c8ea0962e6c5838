// The Fourier transform of rows that fit in shared memory, and whose length has only small factors.
//
// A block takes a few rows at a time. Each stage does the butterflies of one factor from one
// buffer to the other, in an order that leaves the terms sorted (Stockham's method). A real row
// goes through at half its length, with even and odd samples as the parts of one number.

#include "divisor.cuh"

using Point = Complex<f32>;

DEVICE Point operator+(Point a, Point b) { return {a.re + b.re, a.im + b.im}; }
DEVICE Point operator-(Point a, Point b) { return {a.re - b.re, a.im - b.im}; }
DEVICE Point operator*(Point a, Point b) { return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re}; }
DEVICE Point times_minus_i(Point a) { return {a.im, -a.re}; }

struct Stage {
  i64 radix;
  Divisor butterflies;  // in a row
  Divisor done;         // the product of the earlier factors
  i64 root_step;
};

struct Fourier {
  const f32* in;
  Point* out;
  i64 rows, rows_at_once;
  i64 row_stride, point_stride, part_stride;  // of the input, in floats
  Divisor points, terms;                      // of a row: transformed, and stored
  i64 length;                                 // twice the points, if the row is real
  f32 conjugation, scale;                     // -1 and 1/length for an inverse
  i64 stage_count;
  Stage stages[16];
};

// Returns e to the -2πi·turn/length. Quarter turns are exact.
DEVICE Point root_of_unity(int turn, int length) {
  const int quarters = (4 * turn + length / 2) / length;
  const f32 angle = f32(4 * turn - quarters * length) * (1.57079632679489662f / f32(length));
  Point root = {cosf(angle), -sinf(angle)};
  for (int i = 0; i < quarters; i++) root = times_minus_i(root);
  return root;
}

// Transforms a few values in place. Unit has the roots of unity for that many.
template <int RADIX> DEVICE void butterfly(Point (&v)[RADIX], const Point (&unit)[RADIX]) {
  if constexpr (RADIX == 2) {
    const Point sum = v[0] + v[1];
    v[1] = v[0] - v[1], v[0] = sum;
  } else if constexpr (RADIX == 4) {
    const Point a = v[0] + v[2], b = v[0] - v[2], c = v[1] + v[3], d = times_minus_i(v[1] - v[3]);
    v[0] = a + c, v[1] = b + d, v[2] = a - c, v[3] = b - d;
  } else if constexpr (RADIX == 8) {
    Point even[] = {v[0], v[2], v[4], v[6]}, odd[] = {v[1], v[3], v[5], v[7]};
    butterfly(even, even), butterfly(odd, odd);  // which need no roots
    odd[1] = odd[1] * unit[1], odd[2] = times_minus_i(odd[2]), odd[3] = times_minus_i(odd[3] * unit[1]);
    UNROLL for (int k = 0; k < 4; k++) v[k] = even[k] + odd[k], v[k + 4] = even[k] - odd[k];
  } else {
    // Values and terms pair up with their mirror images, which share cosines and sines.
    Point sums[RADIX / 2], differences[RADIX / 2];
    const Point first = v[0];
    UNROLL for (int j = 1; j <= RADIX / 2; j++) {
      sums[j - 1] = v[j] + v[RADIX - j], differences[j - 1] = v[j] - v[RADIX - j];
      v[0] = v[0] + sums[j - 1];
    }
    UNROLL for (int k = 1; k <= RADIX / 2; k++) {
      Point even = first, odd = {0, 0};
      UNROLL for (int j = 1; j <= RADIX / 2; j++) {
        const Point w = unit[j * k % RADIX], sum = sums[j - 1], difference = differences[j - 1];
        even = even + Point{w.re * sum.re, w.re * sum.im};
        odd = odd + Point{-w.im * difference.im, w.im * difference.re};
      }
      v[k] = even + odd, v[RADIX - k] = even - odd;
    }
  }
}

template <int RADIX> DEVICE void run_stage(const Fourier& f, const Stage& s, const Point* roots, const Point* from, Point* to, int rows) {
  const int butterflies = s.butterflies.value, done = s.done.value;
  Point unit[RADIX];
  UNROLL for (int i = 0; i < RADIX; i++) unit[i] = roots[i * (int(f.length) / RADIX)];
  for (int task = threadIdx.x; task < rows * butterflies; task += blockDim.x) {
    int row = task;
    const int j = s.butterflies.take(row);
    int group = j;
    const int k = s.done.take(group), start = row * butterflies * RADIX;
    Point v[RADIX];
    UNROLL for (int i = 0; i < RADIX; i++) {
      v[i] = from[start + j + i * butterflies];
      if (i > 0 && done > 1) v[i] = v[i] * roots[i * k * int(s.root_step)];
    }
    butterfly(v, unit);
    UNROLL for (int i = 0; i < RADIX; i++) to[start + (j - k) * RADIX + k + i * done] = v[i];
  }
}

// Returns term k of a real row, from the transform of its pairs.
DEVICE Point unpack(const Point* z, int points, int k, Point root) {
  const Point term = z[k == points ? 0 : k], other = z[k == 0 ? 0 : points - k], mirrored = {other.re, -other.im};
  const Point twice = term + mirrored + times_minus_i((term - mirrored) * root);
  return {0.5f * twice.re, 0.5f * twice.im};
}

template <bool REAL> DEVICE void fourier(const Fourier& f) {
  const int points = f.points.value, terms = f.terms.value;
  Point* const roots = dynamic_shared<Point>();
  for (int i = threadIdx.x; i < f.length; i += blockDim.x) roots[i] = root_of_unity(i, f.length);

  for (i64 first = blockIdx.x * f.rows_at_once; first < f.rows; first += gridDim.x * f.rows_at_once) {
    const int rows = min(f.rows_at_once, f.rows - first);
    int from = f.length, to = from + f.rows_at_once * points;
    _Pragma("unroll 4") for (int at = threadIdx.x; at < rows * points; at += blockDim.x) {
      int row = at;
      const int j = f.points.take(row);
      const f32* parts = f.in + (first + row) * f.row_stride + j * f.point_stride;
      roots[from + at] = {parts[0], parts[f.part_stride] * f.conjugation};
    }
    __syncthreads();
    for (int i = 0; i < f.stage_count; i++) {
      const Stage& s = f.stages[i];
      if (s.radix == 8) run_stage<8>(f, s, roots, roots + from, roots + to, rows);
      else if (s.radix == 4) run_stage<4>(f, s, roots, roots + from, roots + to, rows);
      else if (s.radix == 2) run_stage<2>(f, s, roots, roots + from, roots + to, rows);
      else if (s.radix == 3) run_stage<3>(f, s, roots, roots + from, roots + to, rows);
      else if (s.radix == 5) run_stage<5>(f, s, roots, roots + from, roots + to, rows);
      else run_stage<7>(f, s, roots, roots + from, roots + to, rows);
      __syncthreads();
      const int written = to;
      to = from, from = written;
    }
    for (int at = threadIdx.x; at < rows * terms; at += blockDim.x) {
      int row = at;
      const int k = f.terms.take(row);
      const Point z = REAL ? unpack(roots + from + row * points, points, k, roots[k]) : roots[from + at];
      f.out[first * terms + at] = {z.re * f.scale, z.im * f.scale * f.conjugation};
    }
    __syncthreads();
  }
}
