// A convolution over two axes in which each filter reads one channel.
//
// Neighbouring threads take neighbouring columns, and each a strip of TILE outputs down its column. A
// thread goes down the kernel WINDOW taps at a time. The outputs of a strip then read mostly the same
// elements, each STRIDE of them after the last, so those are loaded once. The cache serves the reuse
// between columns. With a WINDOW of 1 nothing is shared, and any stride and dilation will do.

#include "divisor.cuh"

// At output i, tap k is on element i * stride + k * dilation - padding. Strides of memory are in bytes.
struct Slide {
  i32 inputs, outputs, taps;
  i32 stride, dilation, padding;
  i32 x_stride, weight_stride;
};

struct Depthwise {
  const char *x, *weight, *bias;
  char* out;
  i64 image_stride, channel_stride, filter_stride, bias_stride;
  i64 load_stride, store_stride;  // between a strip's elements, and between its outputs
  Divisor columns, strips, filters, filters_per_channel;
  Divisor spacing;  // of a strip's outputs; that many strips are interleaved
  Slide down, across;
  i32 threads;
  i32 load_rows;   // between the elements that a window loads
  i32 block_taps;  // the rows of taps that are summed apart, since a long chain of sums loses accuracy
};

template <class T, int TILE, int WINDOW, int STRIDE> struct Strip {
  static constexpr int LOADS = (TILE - 1) * STRIDE + WINDOW;

  const char *x, *weight;  // of the strip's channel and filter
  int row, column;         // under the first tap of the first output

  // Adds the terms of WINDOW whole rows of taps. Padding has terms too, which are NaN if a weight is not finite.
  DEVICE void add_window(const Depthwise& c, int first_tap, Vector<f32, TILE>& sums) const {
    const int top = row + first_tap * c.down.dilation;
    const char* corner = x + (top * c.down.x_stride + column * c.across.x_stride);
    const char* taps = weight + first_tap * c.down.weight_stride;
    int at = column, left = c.across.taps;
    ROLLED do {
      const u32 rows = u32(at) < u32(c.across.inputs) ? c.down.inputs : 0;  // of this column that are not padding
      f32 elements[LOADS], weights[WINDOW];
      const char* from = corner;
      UNROLL for (int i = 0; i < LOADS; i++, from += c.load_stride) {
        elements[i] = cast<f32>(u32(top + i * c.load_rows) < rows ? *(const T*)from : T());
      }
      UNROLL for (int k = 0; k < WINDOW; k++) weights[k] = cast<f32>(*(const T*)(taps + i64(k) * c.down.weight_stride));
      UNROLL for (int k = 0; k < WINDOW; k++) {
        UNROLL for (int i = 0; i < TILE; i++) sums[i] += elements[i * STRIDE + k] * weights[k];
      }
      at += c.across.dilation, corner += c.across.dilation * c.across.x_stride, taps += c.across.weight_stride;
    } while (--left > 0);
  }
};

template <class T, int TILE, int WINDOW, int STRIDE> DEVICE void depthwise(const Depthwise& c) {
  for (u32 thread = blockIdx.x * blockDim.x + threadIdx.x; thread < u32(c.threads); thread += gridDim.x * blockDim.x) {
    u32 plane = thread;
    const int column = c.columns.take(plane), spacing = c.spacing.value;
    u32 band = c.strips.take(plane), image = plane;
    const int offset = c.spacing.take(band), row = band * spacing * TILE + offset;
    const u32 filter = c.filters.take(image);
    u32 channel = filter;
    c.filters_per_channel.take(channel);

    const Strip<T, TILE, WINDOW, STRIDE> strip = {c.x + image * c.image_stride + channel * c.channel_stride, c.weight + filter * c.filter_stride,
                                                  row * c.down.stride - c.down.padding, column * c.across.stride - c.across.padding};
    const f32 bias = c.bias ? cast<f32>(*(const T*)(c.bias + filter * c.bias_stride)) : 0;
    Vector<f32, TILE> totals = {};
    int tap = 0;
    ROLLED do {
      Vector<f32, TILE> sums = {};
      const int end = min(tap + c.block_taps, c.down.taps);
      ROLLED do strip.add_window(c, tap, sums);
      while ((tap += WINDOW) < end);
      UNROLL for (int i = 0; i < TILE; i++) totals[i] += sums[i];
    } while (tap < c.down.taps);

    char* out = c.out + ((i64(plane) * c.down.outputs + row) * c.across.outputs + column) * sizeof(T);
    UNROLL for (int i = 0; i < TILE; i++, out += c.store_stride) {
      if (row + i * spacing < c.down.outputs) *(T*)out = cast<T>(totals[i] + bias);
    }
  }
}
