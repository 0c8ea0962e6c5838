// What a simulated kernel and the machine that runs it share. The machine passes
// this struct to a kernel's module, so the two need no linking.

struct Index { unsigned x, y, z; };

struct Machine {
  Index thread, block, block_size, grid_size;
  char* shared;
  void (*sync_block)();
  // exchange waits for the warp, and returns the word that each lane gave.
  const unsigned* (*exchange)(unsigned word);
  unsigned __int128 (*ballot)(bool vote);
  // backoff lets other threads and blocks run.
  void (*backoff)();
  // fail ends the launch.
  void (*fail)(const char* what, const void* address);
};

// A Module describes the one kernel of a shared object.
struct Module {
  Machine** machine;
  void (*run)(const void* argument);
  unsigned long argument_bytes;
  // Its __shared__ variables lie between these.
  char *statics, *statics_end;
};
