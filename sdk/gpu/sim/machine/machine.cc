// The simulated chip. A block's threads are fibers, which run until they end or
// have to wait. A warp runs as far as it can before the next one starts, and
// every other launch takes warps and lanes in reverse, so a missing barrier
// changes the result. Blocks start in order, and each runs to its end unless it
// waits for another, in which case up to one block for each processor take turns.

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

// switch_fiber saves the callee's registers and stack at *from, and resumes the fiber saved as to.
extern "C" __attribute__((visibility("hidden"))) void switch_fiber(void** from, void* to);

#if defined(__x86_64__)
constexpr int FRAME_WORDS = 8, FRAME_RETURN = 6;
asm(R"(.text
switch_fiber:
  push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
  ret)");
#elif defined(__aarch64__)
constexpr int FRAME_WORDS = 20, FRAME_RETURN = 1;
asm(R"(.text
switch_fiber:
  stp x29, x30, [sp, -160]!
  stp x19, x20, [sp, 16]; stp x21, x22, [sp, 32]; stp x23, x24, [sp, 48]; stp x25, x26, [sp, 64]; stp x27, x28, [sp, 80]
  stp d8, d9, [sp, 96]; stp d10, d11, [sp, 112]; stp d12, d13, [sp, 128]; stp d14, d15, [sp, 144]
  mov x2, sp; str x2, [x0]
  mov sp, x1
  ldp x19, x20, [sp, 16]; ldp x21, x22, [sp, 32]; ldp x23, x24, [sp, 48]; ldp x25, x26, [sp, 64]; ldp x27, x28, [sp, 80]
  ldp d8, d9, [sp, 96]; ldp d10, d11, [sp, 112]; ldp d12, d13, [sp, 128]; ldp d14, d15, [sp, 144]
  ldp x29, x30, [sp], 160
  ret)");
#else
#error "the simulator runs on amd64 and arm64"
#endif

struct Launch {
  Index grid;
  long threads, shared_bytes, warp_width, processors;
};

namespace {

constexpr int MAX_THREADS = 2048, MIN_WARP = 32, MAX_WARP = 128, MAX_PROCESSORS = 16;
// The odd cache lines keep the stacks' tops out of each other's cache sets.
constexpr size_t STACK_BYTES = 256 * 1024 + 5 * 64;
constexpr long SHARED_BYTES = 256 * 1024;
// Blocks that take this many turns with none ending are waiting for each other.
constexpr int MAX_IDLE_TURNS = 100000;
// This byte makes a NaN of every float, and a wild index.
constexpr int POISON = 0xff;

enum State { NEW, READY, SPINNING, AT_WARP_BARRIER, AT_BLOCK_BARRIER, ENDED };
using StateSet = unsigned;

struct Fiber {
  void* saved;
  State state;
};

// An Exchange is what the lanes of a warp gave at one barrier.
struct Exchange {
  unsigned words[MAX_WARP];
  unsigned __int128 votes;
};

// Two exchanges take turns, since a lane can reach the next barrier before the others have read this one.
struct Warp {
  Exchange exchanges[2];
  int turn;
};

struct Processor {
  bool busy;
  Index block;
  Fiber fibers[MAX_THREADS];
  Warp warps[MAX_THREADS / MIN_WARP];
  char* stacks;
  int stacks_used;
  // A kernel finds shared memory at fixed addresses, so a block that waits keeps a copy here.
  char parked_dynamic[SHARED_BYTES], parked_statics[SHARED_BYTES];
};

Machine machine;
const Module* module;
const void* argument;
Launch launch;
bool reversed;
Processor processors[MAX_PROCESSORS];
Processor* current;
void* scheduler;
char failure[256];

size_t round_up(size_t bytes, size_t unit) { return (bytes + unit - 1) / unit * unit; }

// A mapping has a page at each end that faults, and its data ends as near the last as alignment allows.
char* map_guarded(size_t bytes, size_t alignment) {
  const size_t page = getpagesize(), inner = round_up(bytes, page);
  char* base = (char*)mmap(nullptr, inner + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (base == MAP_FAILED) return nullptr;
  if (mprotect(base + page, inner, PROT_READ | PROT_WRITE) != 0) {
    munmap(base, inner + 2 * page);
    return nullptr;
  }
  return base + page + inner - round_up(bytes, alignment);
}

// What a thread calls.

void yield(State state) {
  Fiber& self = current->fibers[machine.thread.x];
  self.state = state;
  switch_fiber(&self.saved, scheduler);
}

void describe_failure(const char* what, const void* address = nullptr) {
  int length = snprintf(failure, sizeof failure, "thread %u of block (%u, %u, %u): %s", machine.thread.x,
                        machine.block.x, machine.block.y, machine.block.z, what);
  if (address) snprintf(failure + length, sizeof failure - length, " %p", address);
}

void fail(const char* what, const void* address) {
  describe_failure(what, address);
  yield(ENDED);
}

void sync_block() { yield(AT_BLOCK_BARRIER); }
void backoff() { yield(SPINNING); }

int lane() { return machine.thread.x & (launch.warp_width - 1); }

Exchange& open_exchange() {
  Warp& warp = current->warps[machine.thread.x / unsigned(launch.warp_width)];
  return warp.exchanges[warp.turn];
}

const unsigned* exchange(unsigned word) {
  Exchange& shared = open_exchange();
  shared.words[lane()] = word;
  yield(AT_WARP_BARRIER);
  return shared.words;
}

unsigned __int128 ballot(bool vote) {
  Exchange& shared = open_exchange();
  shared.votes |= (unsigned __int128)vote << lane();
  yield(AT_WARP_BARRIER);
  return shared.votes;
}

void run_thread() {
  module->run(argument);
  yield(ENDED);
}

// The scheduler.

void resume(int thread) {
  Fiber& fiber = current->fibers[thread];
  const bool starts = fiber.state == NEW;
  if (starts) {
    void** frame = (void**)(current->stacks + ++current->stacks_used * STACK_BYTES) - FRAME_WORDS;
    frame[FRAME_RETURN] = (void*)run_thread;
    fiber.saved = frame;
  }
  machine.thread.x = thread;
  switch_fiber(&scheduler, fiber.saved);
  if (starts && fiber.state == ENDED) current->stacks_used--;  // the next thread finds this stack in the cache
}

void release(State waiting, int first, int count) {
  for (Fiber* fiber = current->fibers + first; count > 0; fiber++, count--)
    if (fiber->state == waiting) fiber->state = READY;
}

void next_exchange(Warp& warp) {
  Exchange& next = warp.exchanges[warp.turn ^= 1];
  memset(next.words, POISON, launch.warp_width * sizeof(unsigned));
  next.votes = 0;
}

// run_warp runs a warp until it needs another thread to move, and returns the states of its lanes.
StateSet run_warp(int index) {
  const int first = index * launch.warp_width;
  const int lanes = launch.threads - first < launch.warp_width ? launch.threads - first : launch.warp_width;
  for (;;) {
    StateSet states = 0;
    for (int i = 0; i < lanes && !*failure; i++) {
      const int thread = first + (reversed ? lanes - 1 - i : i);
      if (current->fibers[thread].state <= READY) resume(thread);
      states |= 1 << current->fibers[thread].state;
    }
    if (*failure || states & 1 << SPINNING || !(states & 1 << AT_WARP_BARRIER)) return states;
    if (states & 1 << AT_BLOCK_BARRIER) describe_failure("some lanes wait for their warp while others wait for the block");
    next_exchange(current->warps[index]);
    release(AT_WARP_BARRIER, first, lanes);
  }
}

int warp_count() { return (launch.threads + launch.warp_width - 1) / launch.warp_width; }

// run_block runs the current block until it ends, or waits for another.
void run_block() {
  machine.block = current->block;
  release(SPINNING, 0, launch.threads);
  for (const int warps = warp_count(); !*failure; release(AT_BLOCK_BARRIER, 0, launch.threads)) {
    StateSet states = 0;
    for (int i = 0; i < warps; i++) states |= run_warp(reversed ? warps - 1 - i : i);
    current->busy = states != 1 << ENDED;
    if (!current->busy || states & 1 << SPINNING) return;
  }
}

size_t static_bytes() { return module->statics_end - module->statics; }

void start_block(unsigned long number) {
  const Index& grid = launch.grid;
  current->block = {unsigned(number % grid.x), unsigned(number / grid.x % grid.y), unsigned(number / grid.x / grid.y)};
  current->stacks_used = 0;
  for (int thread = 0; thread < launch.threads; thread++) current->fibers[thread].state = NEW;
  for (int warp = 0; warp < warp_count(); warp++) next_exchange(current->warps[warp]);
  memset(machine.shared, POISON, launch.shared_bytes);
  memset(module->statics, POISON, static_bytes());
}

void park_block() {
  memcpy(current->parked_dynamic, machine.shared, launch.shared_bytes);
  memcpy(current->parked_statics, module->statics, static_bytes());
}

void unpark_block() {
  memcpy(machine.shared, current->parked_dynamic, launch.shared_bytes);
  memcpy(module->statics, current->parked_statics, static_bytes());
}

void run_grid() {
  const unsigned long blocks = 1ul * launch.grid.x * launch.grid.y * launch.grid.z;
  unsigned long started = 0, ended = 0;
  for (Processor& processor : processors) processor.busy = false;
  for (int turn = 0, idle_turns = 0; ended < blocks && !*failure;) {
    current = &processors[turn];
    if (current->busy || started < blocks) {
      if (!current->stacks) current->stacks = map_guarded(MAX_THREADS * STACK_BYTES, 64);
      if (!current->stacks) return describe_failure("no memory for the threads' stacks");
      current->busy ? unpark_block() : start_block(started++);
      run_block();
      if (!current->busy) {
        ended++, idle_turns = 0;
        continue;
      }
      park_block();
    }
    turn = (turn + 1) % launch.processors;
    if (++idle_turns > MAX_IDLE_TURNS) describe_failure("the running blocks wait for each other without end");
  }
}

}  // namespace

extern "C" {

void* sim_alloc(size_t bytes, size_t alignment) {
  char* block = map_guarded(bytes, alignment);
  return block ? memset(block, POISON, bytes) : nullptr;
}

void sim_free(char* block, size_t bytes) {
  const size_t page = getpagesize();
  munmap(block - (size_t)block % page - page, round_up(bytes, page) + 2 * page);
}

// sim_launch runs a kernel to its end, and returns what went wrong or "". One runs at a time.
const char* sim_launch(const Module* kernel, const void* bytes, size_t size, const Launch* shape) {
  static char* const shared = map_guarded(SHARED_BYTES, 16);
  module = kernel, argument = bytes, launch = *shape, reversed = !reversed, *failure = 0;
  if (!shared) return "no memory for the blocks to share";
  if (launch.threads > MAX_THREADS || launch.warp_width < MIN_WARP || launch.warp_width > MAX_WARP ||
      launch.warp_width & (launch.warp_width - 1) || launch.processors < 1 || launch.processors > MAX_PROCESSORS ||
      launch.shared_bytes + static_bytes() > SHARED_BYTES)
    return "the simulator has warps of 32, 64 or 128 lanes, up to 2048 threads, 16 processors and 256 KiB to share";
  if (size != module->argument_bytes) {
    snprintf(failure, sizeof failure, "the argument has %zu bytes, and the kernel takes %lu", size, module->argument_bytes);
    return failure;
  }
  machine = {{}, {}, {unsigned(launch.threads), 1, 1}, launch.grid, shared + SHARED_BYTES - round_up(launch.shared_bytes, 16),
             sync_block, exchange, ballot, backoff, fail};
  *module->machine = &machine;
  run_grid();
  return failure;
}

}  // extern "C"
