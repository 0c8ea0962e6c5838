// What attention kernels share: their argument, how the work is cut up, and the masks.
//
// The queries of all the heads that share a KV head are the rows of one problem, so a
// block reads keys and values once for the group. Kernels keep a running softmax, and
// never store scores. Blocks that split a row take its keys in turns, a step each, and
// the last to finish joins their results. A sequence that is too short for all the
// splits uses fewer, so its cost follows its length and not the cache's capacity.

#include "arrive.cuh"
#include "divisor.cuh"
#include "lanes.cuh"


constexpr f32 LOG2_E = 1.44269504f;

DEVICE f32 minus_infinity() { return bit_cast<f32>(0xff800000u); }

// Returns exp(from - to), for to >= from.
DEVICE f32 decay(f32 from, f32 to) { return fast_exp2((from - (to == minus_infinity() ? 0 : to)) * LOG2_E); }

// A Weight is the sum of exp(score - peak) over some scores. It is zero if they are all -inf.
struct alignas(8) Weight {
  f32 peak, sum;

  DEVICE f32 inverse() const { return sum == 0 ? 0 : fast_div(1.0f, sum); }
};

struct NoMask;
template <class Mask> constexpr bool IS_BIAS = !IS_SAME<Mask, NoMask> && !IS_SAME<Mask, boolean>;

template <class Mask> DEVICE f32 under_mask(Mask mask, f32 score) {
  if constexpr (IS_BIAS<Mask>) return score + cast<f32>(mask);
  else return mask ? score : minus_infinity();
}

struct Heads {
  const void* data;
  i64 batch, head, place, channel;  // strides

  template <class T> DEVICE const T* at(int b, int h, int p) const { return (const T*)data + b * batch + h * head + p * place; }
};

// guess may precede await_inputs. It may then return anything, but it leaves no stale line in a cache.
DEVICE u32 guess(const i32* at) { return *(const volatile i32*)at; }

struct Attention {
  Heads q, k, v;
  Heads mask;  // its channels are the keys
  Heads pages;  // i32; its channels are the batch entries of k and v that hold a sequence's keys, 2^page_bits in each
  const i32* lengths;
  i64 length_stride;  // in words, of which a wide length has two
  Divisor by_group, by_tiles, by_splits, by_kv_heads;
  void* out;
  f32* split_totals;      // [rows of out, splits, value_dim]
  Weight* split_weights;  // [rows of out, splits]
  u32* arrivals;
  i32* fault;
  i32 fault_code;
  i32 batch, kv_heads, group, queries, keys, dim, value_dim;
  i32 page_bits, page_count;
  i32 splits;
  f32 scale;
  bool causal, wide_lengths;

  // Reports a number that is not within [0, most], if the operator can fail, and returns the nearest that is.
  DEVICE int checked(i64 number, int most) const {
    const bool within = u64(number) <= u64(most);
    if (!within && fault) *fault = fault_code;
    return within ? number : number < 0 ? 0 : most;
  }

  // Returns how many of a sequence's keys a query sees.
  DEVICE int visible(int place, int length) const { return causal ? max(0, min(length, place + length - queries + 1)) : length; }
};

// A Query is one row of scores, which sees the keys before end.
struct Query {
  int batch, head, place, end;

  DEVICE i64 out_row(const Attention& a) const { return (i64(batch) * a.kv_heads * a.group + head) * a.queries + place; }

  template <class Mask> DEVICE const Mask* mask_row(const Attention& a) const { return a.mask.at<Mask>(batch, head, place); }

  template <class Mask> DEVICE f32 masked(const Attention& a, int key, f32 score) const {
    if constexpr (!IS_SAME<Mask, NoMask>) score = under_mask(key < end ? mask_row<Mask>(a)[key * a.mask.channel] : Mask(), score);
    return key < end ? score : minus_infinity();
  }
};

// A Running is N channels of one row's softmax over some of its keys.
template <int N> struct Running {
  Weight weight;
  Vector<f32, N> totals;

  static DEVICE Running empty() { return {{minus_infinity(), 0}, {}}; }

  DEVICE void raise_peak(f32 peak) {
    const f32 kept = decay(weight.peak, peak);
    weight = {peak, weight.sum * kept};
    UNROLL for (f32& total : totals.at) total *= kept;
  }

  // Adds keys whose peak is no higher than this one's.
  DEVICE void add(Weight of, const Vector<f32, N>& more) {
    const f32 share = decay(of.peak, weight.peak);
    weight.sum += share * of.sum;
    UNROLL for (int i = 0; i < N; i++) totals[i] += share * more[i];
  }

  template <class T> DEVICE Vector<T, N> means() const {
    const f32 inverse = weight.inverse();
    Vector<f32, N> mean;
    UNROLL for (int i = 0; i < N; i++) mean[i] = weight.sum == 0 ? 0 : totals[i] * inverse;
    return cast<T>(mean);
  }
};

// A Task is a block's work: some rows of a KV head, over a step of keys from begin and then one every stride, until end.
template <class T, bool PAGED> struct Task {
  const Attention& a;
  int number, batch, kv_head, first_row, rows;
  int split, splits;
  int step, begin, stride;
  int length = 0, end;

  // Later rows come first, since under a causal mask they take longest.
  DEVICE Task(const Attention& a, int block_rows, int step) : a(a), step(step) {
    int rest = blockIdx.x;
    const int tiles = a.by_tiles.value, tile = a.by_tiles.take(rest);
    split = a.by_splits.take(rest), number = rest * tiles + tile;
    kv_head = a.by_kv_heads.take(rest), batch = rest;
    first_row = (tiles - 1 - tile) * block_rows, rows = min(block_rows, a.group * a.queries - first_row);
    begin = split * step, stride = a.splits * step;
    if (tiles == 1) prefetch_keys();
    await_inputs();
  }

  // Sets length, end and splits. Loads that come before this call overlap its own.
  DEVICE void read_length() {
    const i32* own = a.lengths + batch * a.length_stride;
    length = a.lengths ? a.checked(a.wide_lengths ? *(const i64*)own : *own, a.keys) : a.keys;
    end = query(rows - 1).end;
    splits = max(1, min(a.splits, (end + step - 1) / step));
  }

  // A decoding step finds its keys cold, so the first are asked for while the previous kernel still runs.
  DEVICE void prefetch_keys() const {
    constexpr int LINE = 128 / sizeof(T);
    const int key = begin + threadIdx.x / 2;
    if (key >= min(begin + step, a.keys)) return;
    const u32 length = a.lengths ? guess(a.lengths + batch * a.length_stride) : a.keys;
    const u32 page = PAGED ? guess(page_entry(key)) : batch;
    if (key >= length || page >= a.page_count) return;
    const bool is_value = threadIdx.x % 2;
    const Heads& heads = is_value ? a.v : a.k;
    const T* first = heads.at<T>(page, kv_head, place_of(key));
    ROLLED for (int channel = 0; channel < (is_value ? a.value_dim : a.dim); channel += LINE) prefetch(first + channel * heads.channel);
  }

  DEVICE bool idle() const { return split >= splits; }

  // A row past the last repeats it, and must not be written.
  DEVICE Query query(int row) const {
    int place = first_row + min(row, rows - 1);
    const int head = kv_head * a.group + a.by_group.take(place);
    return {batch, head, place, a.visible(place, length)};
  }

  DEVICE const T* data_of(const Query& query) const { return a.q.at<T>(batch, query.head, query.place); }

  DEVICE const i32* page_entry(int key) const { return a.pages.at<i32>(batch, 0, 0) + (key >> a.page_bits) * a.pages.channel; }

  // Past the length, page_of returns anything.
  DEVICE int page_of(int key) const { return PAGED ? *page_entry(min(key, a.keys - 1)) : batch; }
  DEVICE int place_of(int key) const { return PAGED ? key & ((1 << a.page_bits) - 1) : key; }

  struct Slot { const T *key, *value; };

  // Returns where a key before the end lies.
  DEVICE Slot locate(int page, int key) const {
    const int entry = PAGED ? a.checked(page, a.page_count - 1) : batch;
    return {a.k.at<T>(entry, kv_head, place_of(key)), a.v.at<T>(entry, kv_head, place_of(key))};
  }

  // Writes channels of a row, over this block's keys. With N above one, value_dim is a multiple of it.
  template <int N> DEVICE void write(const Query& query, int channel, const Running<N>& part) const {
    if (channel >= a.value_dim) return;
    if (splits == 1) return store((T*)a.out + query.out_row(a) * a.value_dim + channel, part.template means<T>());
    const i64 row = query.out_row(a) * a.splits + split;
    store(a.split_totals + row * a.value_dim + channel, part.totals);
    if (channel == 0) a.split_weights[row] = part.weight;
  }

  // Writes the rows from the parts that each warp has left in shared memory.
  template <int N, int WARPS, int DIM> DEVICE void write_parts(const Running<DIM> (*parts)[WARPS]) const {
    __syncthreads();
    ROLLED for (u32 at = threadIdx.x; at < rows * (DIM / N); at += WARPS * WARP) {
      const int row = at / (DIM / N), channel = at % (DIM / N) * N;
      auto whole = Running<N>::empty();
      UNROLL for (int warp = 0; warp < WARPS; warp++) whole.weight.peak = fmaxf(whole.weight.peak, parts[row][warp].weight.peak);
      UNROLL for (int warp = 0; warp < WARPS; warp++) whole.add(parts[row][warp].weight, load<N>(&parts[row][warp].totals[channel]));
      write(query(row), channel, whole);
    }
  }

  // The whole block calls this once it has written.
  template <int N> DEVICE void join_splits() const {
    if (splits == 1 || !arrive(a.arrivals + number, split, splits, false)) return;
    constexpr int AT_ONCE = 8;
    const int vectors = a.value_dim / N;
    ROLLED for (int at = threadIdx.x; at < rows * vectors; at += blockDim.x) {
      const i64 out_row = query(at / vectors).out_row(a);
      const int channel = at % vectors * N;
      auto whole = Running<N>::empty();
      ROLLED for (int first = 0; first < splits; first += AT_ONCE) {
        Running<N> parts[AT_ONCE];
        UNROLL for (int i = 0; i < AT_ONCE; i++) {
          const i64 row = out_row * a.splits + first + i;
          parts[i] = Running<N>::empty();
          if (first + i < splits) parts[i] = {a.split_weights[row], load<N>(a.split_totals + row * a.value_dim + channel)};
        }
        f32 peak = whole.weight.peak;
        UNROLL for (int i = 0; i < AT_ONCE; i++) peak = fmaxf(peak, parts[i].weight.peak);
        whole.raise_peak(peak);
        UNROLL for (int i = 0; i < AT_ONCE; i++) whole.add(parts[i].weight, parts[i].totals);
      }
      store((T*)a.out + out_row * a.value_dim + channel, whole.template means<T>());
    }
  }
};
