// Attention for many queries on Hopper.
//
// A block stays on its processor and takes one job after another: 64 queries of a head
// for each of its consuming warpgroups. One more thread draws the jobs and keeps tensor
// copies running ahead. The softmax is as long as the products, so with TURNS it is hidden
// twice: a warpgroup computes one tile's while the last tile's values are multiplied, and the
// warpgroups take turns at the tensor cores.

struct HopperAttention {
  TensorMap q, k, v;
  Attention a;
  i32 head_jobs, jobs;
  i32 band_heads;  // as many as have their keys and values in the cache together
};

// tickets counts the jobs drawn. A launch draws exactly as many as it has, which leaves it at zero.
__device__ u32 tickets;

struct Job {
  int batch, head, first_query;
  int tiles;  // of keys; 0 ends the block

  // Within a band of heads the latest queries come first, since under a causal mask they take longest.
  static DEVICE Job numbered(const HopperAttention& h, u32 number, int rows, int keys) {
    const u32 heads = h.a.kv_heads * h.a.group, band_jobs = h.band_heads * h.head_jobs;
    const u32 first_head = number / band_jobs * h.band_heads, within = number % band_jobs;
    const u32 width = min(h.band_heads, h.a.batch * heads - first_head), head = first_head + within % width;
    const int first_query = (h.head_jobs - 1 - within / width) * rows;
    const int seen = h.a.visible(first_query + rows - 1, h.a.keys);
    return {int(head / heads), int(head % heads), first_query, max(1, (seen + keys - 1) / keys)};
  }
};

template <class T, class Mask, int CONSUMERS, int KEYS, int DIM, int Q_STAGES, int STAGES, bool TURNS> struct Pipeline {
  static constexpr int ROWS = 64 * CONSUMERS, VALUE_WIDTH = DIM % 128 == 0 ? 128 : 64;
  using Rows = Strip<T, Mask, KEYS, DIM>;

  struct Shared {
    Panels<ROWS, DIM> q[Q_STAGES];
    Panels<KEYS, DIM> k[STAGES], v[STAGES];
    Barrier full[Q_STAGES + 2 * STAGES], empty[Q_STAGES + 2 * STAGES];
    Job jobs[Q_STAGES];
  };

  Shared& shared;
  Ring<Panels<ROWS, DIM>, Q_STAGES> q = {shared.q, shared.full, shared.empty};
  Ring<Panels<KEYS, DIM>, STAGES> k = {shared.k, q.full + Q_STAGES, q.empty + Q_STAGES};
  Ring<Panels<KEYS, DIM>, STAGES> v = {shared.v, k.full + STAGES, k.empty + STAGES};

  DEVICE void produce(const HopperAttention& h) {
    u32 number = blockIdx.x, turn = 0, tile = 0;
    for (; number < h.jobs; turn++) {
      const Job job = Job::numbered(h, number, ROWS, KEYS);
      const int kv_head = job.head / h.a.group;
      number = gridDim.x + atomicInc(&tickets, h.jobs - 1);

      k[tile].fetch(h.k, job.batch, kv_head, 0, k.acquire(tile));
      Barrier& full = q.acquire(turn);
      shared.jobs[turn % Q_STAGES] = job;
      q[turn].fetch(h.q, job.batch, job.head, job.first_query, full);
      // Keys are used a tile ahead of values.
      ROLLED for (int i = 0; i < job.tiles; i++, tile++) {
        if (i + 1 < job.tiles) k[tile + 1].fetch(h.k, job.batch, kv_head, (i + 1) * KEYS, k.acquire(tile + 1));
        v[tile].fetch(h.v, job.batch, kv_head, i * KEYS, v.acquire(tile));
      }
    }
    Barrier& full = q.acquire(turn);
    shared.jobs[turn % Q_STAGES].tiles = 0;
    full.arrive();
  }

  // A consumer's turn at the tensor cores is a named barrier, at which the one before it arrives.
  static DEVICE void await_turn(int consumer) {
    if (TURNS) asm volatile("bar.sync %0, %1;" :: "r"(1 + consumer), "n"(2 * WARPGROUP) : "memory");
  }
  static DEVICE void pass_turn(int consumer) {
    if (TURNS) asm volatile("bar.arrive %0, %1;" :: "r"(consumer + 1 == CONSUMERS ? 1 : 2 + consumer), "n"(2 * WARPGROUP) : "memory");
  }

  DEVICE void start_scores(Rows& strip, int consumer, u32 turn, u32 tile) {
    pin(strip.scores);
    begin_products();
    multiply_shared<T, KEYS, false>(strip.scores, q[turn].descriptor(64 * consumer, 0), k[tile].descriptor(0, 0));
    UNROLL for (int channel = 16; channel < DIM; channel += 16) {
      multiply_shared<T, KEYS, true>(strip.scores, q[turn].descriptor(64 * consumer, channel), k[tile].descriptor(0, channel));
    }
    commit_products();
  }

  DEVICE void start_totals(Rows& strip, u32 tile) {
    v.await(tile);
    pin(strip.totals), pin(strip.probabilities);
    begin_products();
    UNROLL for (int key = 0; key < KEYS; key += 16) {
      UNROLL for (int channel = 0; channel < DIM; channel += VALUE_WIDTH) {
        multiply_held<T, VALUE_WIDTH>(strip.totals + channel / 2, strip.probabilities + key / 4, v[tile].descriptor(key, channel));
      }
    }
    commit_products();
  }

  DEVICE void finish_totals(Rows& strip, u32 tile) {
    await_products<0>();
    pin(strip.totals), pin(strip.probabilities);
    v.release(tile);
  }

  template <int PENDING> DEVICE void finish_scores(Rows& strip, u32 tile) {
    await_products<PENDING>();
    pin(strip.scores);
    k.release(tile);
  }

  // A consumer that a job has no queries for only keeps the tiles and the turns moving.
  DEVICE void sit_out(int consumer, u32 turn, u32 first_tile, int tiles) {
    ROLLED for (u32 tile = first_tile; tile != first_tile + tiles; tile++) {
      k.await(tile), sync_warp(), k.release(tile);
      await_turn(consumer), pass_turn(consumer);
      v.await(tile), sync_warp(), v.release(tile);
    }
    q.release(turn);
  }

  DEVICE void consume(const Attention& a, int consumer) {
    if (consumer == CONSUMERS - 1) pass_turn(consumer);
    for (u32 turn = 0, tile = 0;; turn++, tile++) {
      q.await(turn);
      const Job job = shared.jobs[turn % Q_STAGES];
      if (job.tiles == 0) return;
      if (job.first_query + 64 * consumer >= a.queries) {
        sit_out(consumer, turn, tile, job.tiles);
        tile += job.tiles - 1;
        continue;
      }
      const int first_query = job.first_query + 64 * consumer + warp_id() % 4 * 16, all_see = a.visible(first_query, a.keys);
      Rows strip;
      UNROLL for (int half = 0; half < 2; half++) {
        const int place = min(first_query + strip.row(half), a.queries - 1);
        strip.queries[half] = {job.batch, job.head, place, a.visible(place, a.keys)};
      }

      k.await(tile);
      await_turn(consumer);
      start_scores(strip, consumer, turn, tile);
      pass_turn(consumer);
      finish_scores<0>(strip, tile);
      strip.exponentiate(a, 0, all_see);
      strip.advance();
      ROLLED for (int i = 1; i < job.tiles; i++, tile++) {
        k.await(tile + 1);
        await_turn(consumer);
        start_scores(strip, consumer, turn, tile + 1);
        start_totals(strip, tile);
        pass_turn(consumer);
        finish_scores<1>(strip, tile + 1);
        strip.exponentiate(a, i * KEYS, all_see);
        pin(strip.scores);
        // This wait is long over, but its branch keeps the assembler from moving the next one above the softmax.
        if (TURNS) v.await(tile);
        finish_totals(strip, tile);
        strip.advance();
      }
      q.release(turn);
      start_totals(strip, tile);
      finish_totals(strip, tile);
      strip.write(a, a.queries - first_query);
    }
  }
};

template <class T, class Mask, int CONSUMERS, int KEYS, int DIM, int Q_STAGES, int STAGES, bool TURNS>
DEVICE void attend_hopper(const HopperAttention& h) {
  using Stages = Pipeline<T, Mask, CONSUMERS, KEYS, DIM, Q_STAGES, STAGES, TURNS>;
  u8* memory = dynamic_shared<u8>();
  Stages pipeline = {*(typename Stages::Shared*)(memory + (-shared_address(memory) & 1023))};
  if (threadIdx.x == 0) {
    for (Barrier& full : pipeline.shared.full) full.init(1);
    for (Barrier& empty : pipeline.shared.empty) empty.init(CONSUMERS * WARPGROUP / WARP);
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
  }
  __syncthreads();

  // The shuffle shows the compiler that a warp is of one mind. The producer gives up its registers to the consumers.
  const int warpgroup = shuffle_word(threadIdx.x / WARPGROUP, 0);
  if (warpgroup == 0) {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" :: "n"(CONSUMERS == 2 ? 40 : 32));
    if (threadIdx.x == 0) pipeline.produce(h);
  } else {
    asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" :: "n"(CONSUMERS == 2 ? 232 : 160));
    pipeline.consume(h.a, warpgroup - 1);
  }
}
