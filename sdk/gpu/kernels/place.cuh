// Where the operands of a Map or a Scan lie.
//
// Axis 0 runs along a row, axis 1 across rows, and the rest are further out. What is
// known of an operand's strides on the first two is compiled in. The strides themselves,
// and all lengths, are arguments. Addresses have 64 bits, and index_t holds an index or a stride.
//
// The host defines index_t, AXES, OPERANDS, PARAMS, CHUNKS and WIDTH.

#include "divisor.cuh"

// The host gives every argument a word. Reading only the half that counts keeps products of indices narrow.
#define WORD alignas(8)

struct Axis {
  WORD index_t length;
  Divisor steps;  // the patches or tiles that cover the length
};

// Strides are in bytes, or for a counter in its own units.
struct Operand {
  char* origin;         // the address of element zero, or a counter's start
  i64 extent;           // of the extra axis that a gather or an indexed store picks from
  WORD index_t stride;  // of that axis
  WORD int ahead;       // the bytes of each row to prefetch
  struct { WORD index_t stride; } axes[AXES];

  DEVICE i64 offset(int axis, index_t index) const { return i64(index) * axes[axis].stride; }
};

// The host packs Arguments in map_launch.go.
struct Arguments {
  WORD index_t first_block;  // a grid that is too large comes as several launches
  u32* arrivals;
  char* partials;
  WORD index_t places;  // the product of the axes' steps
  WORD index_t wave;    // how many of them run at once
  WORD u32 cache_bytes;
  Divisor block_width, splits;
  Axis axes[AXES];
  Operand operands[OPERANDS];
  u64 params[PARAMS + 1];  // an array may not be empty

  DEVICE index_t length(int axis) const { return axes[axis].length; }
  DEVICE index_t block() const { return first_block + index_t(blockIdx.x); }
};

// Awaits the inputs. A kernel of one element for each thread is brief.
DEVICE void await_operands(const Arguments& args) {
  if constexpr (CHUNKS * WIDTH == 1) prefetch_argument(&args, sizeof args);
  await_inputs();
}

// What is known of a stride. Unit also promises that vectors on that axis are aligned.
// Dense is for an operand whose elements lie in the order in which places are counted.
enum Stride { Any, Zero, Unit, Dense };

// A Place is an index into the map, as each operand's address nearby and the steps from there.
// Where the steps are constants, they cost nothing: an access has room for an offset.
struct Place {
  char* origins[OPERANDS];
  index_t settled_along, along, across, number;

  DEVICE index_t index() const { return settled_along + along; }

  DEVICE Place moved(index_t more_along, index_t more_across = 0) const {
    Place to = *this;
    to.along += more_along, to.across += more_across;
    return to;
  }

  template <int SIZE = 0, Stride ALONG = Any, Stride ACROSS = Any> DEVICE char* address(const Arguments& args, int operand) const {
    const Operand& of = args.operands[operand];
    if constexpr (ALONG == Dense) return of.origin + i64(number) * SIZE;
    char* at = origins[operand];
    if constexpr (AXES > 1 && ACROSS != Zero) at += ACROSS == Unit ? i64(across) * SIZE : of.offset(1, across);
    if constexpr (ALONG != Zero) at += ALONG == Unit ? i64(along) * SIZE : of.offset(0, along);
    return at;
  }

  // Returns the same place, with the steps added to the addresses.
  DEVICE Place settled(const Arguments& args) const {
    Place to = {{}, index()};
    UNROLL for (int i = 0; i < OPERANDS; i++) to.origins[i] = address(args, i);
    return to;
  }
};

// Returns the corner of the nth patch of rows by width elements. Patches are counted from FIRST_AXIS outwards.
template <int FIRST_AXIS> DEVICE Place locate(const Arguments& args, index_t n, int rows, int width) {
  Place at = {};
  at.number = n;
  UNROLL for (int i = 0; i < OPERANDS; i++) at.origins[i] = args.operands[i].origin;
  UNROLL for (int axis = FIRST_AXIS; axis < AXES; axis++) {
    const index_t step = axis + 1 < AXES ? args.axes[axis].steps.take(n) : n;
    if (axis == 0) at.along = step * width;
    if (axis == 1) at.across = step * rows;
    UNROLL for (int i = 0; axis > 1 && i < OPERANDS; i++) at.origins[i] += args.operands[i].offset(axis, step);
  }
  return at;
}
