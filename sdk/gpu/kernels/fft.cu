// The Fourier transform of rows that fit in shared memory.
//
// A block takes a few rows at a time. Each stage does the butterflies of one factor from one
// buffer to the other, in an order that leaves the terms sorted (Stockham's method). The first
// reads the input, and the last may write the output.

#include "divisor.cuh"

using Point = Complex<f32>;

DEVICE Point operator+(Point a, Point b) { return {a.re + b.re, a.im + b.im}; }
DEVICE Point operator-(Point a, Point b) { return {a.re - b.re, a.im - b.im}; }
DEVICE Point operator*(Point a, Point b) { return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re}; }
DEVICE Point operator*(Point a, f32 b) { return {a.re * b, a.im * b}; }
DEVICE Point conjugate(Point a) { return {a.re, -a.im}; }
DEVICE Point times_minus_i(Point a) { return {a.im, -a.re}; }

enum Method {
  DIRECT,
  PAIRED,   // a real row at half its length, with even and odd samples as the parts of one number
  CHIRPED,  // a length with a large factor, as a longer convolution between two products with a chirp (Bluestein's method)
};

struct Stage {
  i64 radix;
  Divisor butterflies;  // in a row
  Divisor done;         // the product of the earlier factors
};

struct Fourier {
  const f32* in;
  Point* out;
  i64 rows, rows_at_once;
  i64 row_stride, point_stride, part_stride;  // of the input, in floats
  Divisor points, terms;                      // of a row: transformed, and stored
  i32 length, buffer_points;                  // of an input row, and of a buffer
  f32 conjugation, scale;                     // -1 and 1/length for an inverse
  i32 stage_count, scramble;
  Point units[9][8];  // the roots of unity for each radix
  Stage stages[16];
};

// Returns e to the -2πi·turn/length. Quarter turns are exact.
DEVICE Point root_of_unity(int turn, int length) {
  const int quarters = f32(4 * turn) * fast_reciprocal(f32(length)) + 0.5f;
  const f32 angle = f32(4 * turn - quarters * length) * (1.57079632679489662f / f32(length));
  Point root = {cosf(angle), -sinf(angle)};
  if (quarters & 1) root = times_minus_i(root);
  return quarters & 2 ? Point{-root.re, -root.im} : root;
}

// Transforms a few values in place. Unit has the roots of unity for that many.
template <int RADIX> DEVICE void butterfly(Point (&v)[RADIX], const Point* unit) {
  if constexpr (RADIX == 2) {
    const Point sum = v[0] + v[1];
    v[1] = v[0] - v[1], v[0] = sum;
  } else if constexpr (RADIX == 4) {
    const Point a = v[0] + v[2], b = v[0] - v[2], c = v[1] + v[3], d = times_minus_i(v[1] - v[3]);
    v[0] = a + c, v[1] = b + d, v[2] = a - c, v[3] = b - d;
  } else if constexpr (RADIX == 8) {
    Point even[] = {v[0], v[2], v[4], v[6]}, odd[] = {v[1], v[3], v[5], v[7]};
    butterfly(even, nullptr), butterfly(odd, nullptr);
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

template <bool REAL, Method METHOD> struct Transform {
  const Fourier& f;
  const int points, terms;
  // Input i of a stage's butterfly k is turned by roots[i * done + k], so neighbours read neighbours.
  Point* const roots;
  Point* const turns;   // the roots of a paired row's whole length, or the chirp
  Point* const filter;  // the transform of the chirp's conjugate
  Point *from, *to;
  i64 first_row;
  int rows;

  DEVICE explicit Transform(const Fourier& f)
      : f(f), points(f.points.value), terms(f.terms.value), roots(dynamic_shared<Point>()), turns(roots + points),
        filter(turns + (METHOD == CHIRPED ? f.length : METHOD == PAIRED ? terms : 0)),
        from(filter + (METHOD == CHIRPED ? points : 0)), to(from + f.buffer_points) {
    ROLLED for (int at = f.stages[0].radix + threadIdx.x, stage = 1; at < points; at += blockDim.x) {
      while (at >= f.stages[stage].done.value * f.stages[stage].radix) stage++;
      int i = at;
      const int k = f.stages[stage].done.take(i);
      roots[at] = root_of_unity(i * k, f.stages[stage].done.value * f.stages[stage].radix);
    }
    ROLLED for (int k = threadIdx.x; k < filter - turns; k += blockDim.x) {
      turns[k] = METHOD == PAIRED ? root_of_unity(k, f.length) : root_of_unity(k * k % (2 * f.length), 2 * f.length);
    }
    if constexpr (METHOD == CHIRPED) make_filter();
  }

  DEVICE void make_filter() {
    rows = 1;
    __syncthreads();
    fill([&](int, int j) { return j < terms ? conjugate(turns[j]) : points - j < f.length ? conjugate(turns[points - j]) : Point{}; });
    run_stages(false);
    const f32 scale = 1 / f32(points);
    ROLLED for (int j = threadIdx.x; j < points; j += blockDim.x) filter[j] = from[place(j)] * scale;
  }

  // Scrambling spreads places that are a power of two apart over the banks.
  DEVICE int place(int at) const { return at ^ (at >> 3 & f.scramble); }

  DEVICE const f32* input(int row, int j) const { return f.in + (first_row + row) * f.row_stride + j * f.point_stride; }

  DEVICE Point read(const f32* parts) const {
    if constexpr (REAL) return {parts[0], METHOD == PAIRED ? parts[f.part_stride] : 0};
    const auto z = load<2>(parts);
    return {z[0], z[1] * f.conjugation};
  }

  DEVICE void write(int at, Point z) const { f.out[first_row * terms + at] = {z.re * f.scale, z.im * f.scale * f.conjugation}; }

  // A step writes one buffer, and ends here. So the buffer that was read last is not written before another barrier.
  DEVICE void trade_buffers() {
    __syncthreads();
    Point* const written = to;
    to = from, from = written;
  }

  template <class Value> DEVICE void fill(Value value) {
    _Pragma("unroll 4") for (int at = threadIdx.x; at < rows * points; at += blockDim.x) {
      int row = at;
      const int j = f.points.take(row);
      to[place(at)] = value(row, j);
    }
    trade_buffers();
  }

  template <int RADIX> DEVICE void run_stage(const Stage& s, bool writes) const {
    const int butterflies = s.butterflies.value, done = s.done.value;
    ROLLED for (int task = threadIdx.x; task < rows * butterflies; task += blockDim.x) {
      int row = task;
      const int j = s.butterflies.take(row);
      int group = j;
      const int k = s.done.take(group), start = row * points, target = start + (j - k) * RADIX + k;
      Point v[RADIX];
      if (METHOD != CHIRPED && done == 1) {
        const f32* parts = input(row, j);
        UNROLL for (int i = 0; i < RADIX; i++, parts += butterflies * f.point_stride) v[i] = read(parts);
      } else {
        UNROLL for (int i = 0; i < RADIX; i++) v[i] = from[place(start + j + i * butterflies)];
        if (done > 1) UNROLL for (int i = 1; i < RADIX; i++) v[i] = v[i] * roots[i * done + k];
      }
      butterfly(v, f.units[RADIX]);
      if (writes) {
        UNROLL for (int i = 0; i < RADIX; i++) write(target + i * done, v[i]);
      } else {
        UNROLL for (int i = 0; i < RADIX; i++) to[place(target + i * done)] = v[i];
      }
    }
  }

  DEVICE void run_stages(bool last_writes) {
    ROLLED for (int i = 0; i < f.stage_count; i++) {
      const Stage& s = f.stages[i];
      const bool writes = last_writes && i + 1 == f.stage_count;
      if (s.radix == 8) run_stage<8>(s, writes);
      else if (s.radix == 4) run_stage<4>(s, writes);
      else if (s.radix == 2) run_stage<2>(s, writes);
      else if (s.radix == 3) run_stage<3>(s, writes);
      else if (s.radix == 5) run_stage<5>(s, writes);
      else run_stage<7>(s, writes);
      if (!writes) trade_buffers();
    }
  }

  // Returns term k of the row whose points start at some place.
  DEVICE Point term(int start, int k) const {
    if constexpr (METHOD == DIRECT) return from[place(start + k)];
    if constexpr (METHOD == CHIRPED) return conjugate(from[place(start + k)]) * turns[k];
    const Point own = from[place(start + (k == points ? 0 : k))], mirrored = conjugate(from[place(start + (k == 0 ? 0 : points - k))]);
    return (own + mirrored + times_minus_i((own - mirrored) * turns[k])) * 0.5f;
  }

  DEVICE void run() {
    if constexpr (METHOD == CHIRPED) {
      fill([&](int row, int j) { return j < f.length ? read(input(row, j)) * turns[j] : Point{}; });
      ROLLED for (bool back = false;; back = true) {
        run_stages(false);
        if (back) break;
        fill([&](int row, int j) { return conjugate(from[place(row * points + j)] * filter[j]); });
      }
    } else {
      // The last stage writes where its runs fill a sector.
      const bool last_writes = METHOD == DIRECT && terms == points && f.stages[f.stage_count - 1].done.value >= 4;
      run_stages(last_writes);
      if (last_writes) return;
    }
    _Pragma("unroll 2") for (int at = threadIdx.x; at < rows * terms; at += blockDim.x) {
      int row = at;
      const int k = f.terms.take(row);
      write(at, term(row * points, k));
    }
  }
};

template <bool REAL, Method METHOD> DEVICE void fourier(const Fourier& f) {
  Transform<REAL, METHOD> t(f);
  await_inputs();
  for (t.first_row = blockIdx.x * f.rows_at_once; t.first_row < f.rows; t.first_row += gridDim.x * f.rows_at_once) {
    t.rows = min(f.rows_at_once, f.rows - t.first_row);
    t.run();
  }
}
