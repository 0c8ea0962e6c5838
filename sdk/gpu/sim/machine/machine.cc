// The simulated chip. Blocks run one after another, and a block's threads are
// fibers that run until they end or meet a barrier. A warp runs as far as it
// can before the next one starts, and every other launch takes warps and lanes
// in reverse, so a missing barrier changes the result.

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

namespace {

constexpr int MAX_THREADS = 2048, MAX_WARP = 128;
// The odd cache lines keep the stacks' tops out of each other's cache sets.
constexpr size_t STACK_BYTES = 256 * 1024 + 5 * 64;
constexpr size_t SHARED_BYTES = 256 * 1024;
// This byte makes a NaN of every float, and a wild index.
constexpr int POISON = 0xff;

enum State { NEW, AT_WARP_BARRIER, AT_BLOCK_BARRIER, ENDED };

struct Fiber {
  void* saved;
  State state;
};

// What the lanes of a warp gave at one barrier. Two take turns, since a lane
// can reach the next barrier before the others have read this one.
struct Exchange {
  unsigned words[MAX_WARP];
  unsigned __int128 votes;
};

Machine machine;
const Module* module;
const void* argument;
int warp_width;
bool reversed;
char *stacks, *shared_end;
int stacks_used;
Fiber fibers[MAX_THREADS];
void* scheduler;
Exchange exchanges[2];
int turn;
char failure[256];

void yield(State state) {
  Fiber& self = fibers[machine.thread.x];
  self.state = state;
  switch_fiber(&self.saved, scheduler);
}

void describe_failure(const char* what, const void* address) {
  int length = snprintf(failure, sizeof failure, "thread %u of block (%u, %u, %u): %s", machine.thread.x,
                        machine.block.x, machine.block.y, machine.block.z, what);
  if (address) snprintf(failure + length, sizeof failure - length, " %p", address);
}

void fail(const char* what, const void* address) {
  describe_failure(what, address);
  yield(ENDED);
}

void sync_block() { yield(AT_BLOCK_BARRIER); }

const unsigned* exchange(unsigned word) {
  Exchange& shared = exchanges[turn];
  shared.words[machine.thread.x % warp_width] = word;
  yield(AT_WARP_BARRIER);
  return shared.words;
}

unsigned __int128 ballot(bool vote) {
  Exchange& shared = exchanges[turn];
  shared.votes |= (unsigned __int128)vote << machine.thread.x % warp_width;
  yield(AT_WARP_BARRIER);
  return shared.votes;
}

void run_thread() {
  module->run(argument);
  yield(ENDED);
}

void resume(int thread) {
  Fiber& fiber = fibers[thread];
  const bool starts = fiber.state == NEW;
  if (starts) {
    void** frame = (void**)(stacks + ++stacks_used * STACK_BYTES) - FRAME_WORDS;
    frame[FRAME_RETURN] = (void*)run_thread;
    fiber.saved = frame;
  }
  machine.thread.x = thread;
  switch_fiber(&scheduler, fiber.saved);
  if (starts && fiber.state == ENDED) stacks_used--;  // the next thread finds this stack in the cache
}

// run_warp runs lanes until each has ended or is at the block's barrier, and reports whether any is.
bool run_warp(int first, int lanes) {
  for (;;) {
    turn ^= 1;
    memset(exchanges[turn].words, POISON, warp_width * sizeof(unsigned));
    exchanges[turn].votes = 0;
    int in_state[ENDED + 1] = {};
    for (int i = 0; i < lanes && !*failure; i++) {
      const int thread = first + (reversed ? lanes - 1 - i : i);
      if (fibers[thread].state != ENDED) resume(thread);
      in_state[fibers[thread].state]++;
    }
    if (!*failure && in_state[AT_WARP_BARRIER] && in_state[AT_BLOCK_BARRIER])
      describe_failure("some lanes wait for their warp while others wait for the block", nullptr);
    if (*failure) return false;
    if (!in_state[AT_WARP_BARRIER]) return in_state[AT_BLOCK_BARRIER];
  }
}

void run_block() {
  const int threads = machine.block_size.x, warps = (threads + warp_width - 1) / warp_width;
  memset(machine.shared, POISON, shared_end - machine.shared);
  memset(module->statics, POISON, module->statics_end - module->statics);
  for (int thread = 0; thread < threads; thread++) fibers[thread].state = NEW;
  stacks_used = 0;
  for (bool waiting = true; waiting && !*failure;) {
    waiting = false;
    for (int i = 0; i < warps; i++) {
      const int first = (reversed ? warps - 1 - i : i) * warp_width;
      waiting |= run_warp(first, threads - first < warp_width ? threads - first : warp_width);
    }
  }
}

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
const char* sim_launch(const Module* kernel, const void* bytes, size_t size, unsigned blocks_x, unsigned blocks_y,
                       unsigned blocks_z, unsigned threads, size_t shared_bytes, int warp) {
  static char* const shared = map_guarded(SHARED_BYTES, 16);
  if (!stacks) stacks = map_guarded(MAX_THREADS * STACK_BYTES, 64);
  if (!stacks || !shared) return "no memory for the threads";
  if (threads > MAX_THREADS || warp > MAX_WARP || shared_bytes > SHARED_BYTES) return "the launch is beyond the simulator";
  if (size != kernel->argument_bytes) {
    snprintf(failure, sizeof failure, "the argument has %zu bytes, and the kernel takes %lu", size, kernel->argument_bytes);
    return failure;
  }

  module = kernel, argument = bytes, warp_width = warp, reversed = !reversed, *failure = 0;
  shared_end = shared + SHARED_BYTES;
  machine = {{}, {}, {threads, 1, 1}, {blocks_x, blocks_y, blocks_z}, shared_end - round_up(shared_bytes, 16),
             sync_block, exchange, ballot, fail};
  *module->machine = &machine;
  for (Index& block = machine.block; block.z < blocks_z; block.z++)
    for (block.y = 0; block.y < blocks_y; block.y++)
      for (block.x = 0; block.x < blocks_x && !*failure; block.x++) run_block();
  return failure;
}

}  // extern "C"
