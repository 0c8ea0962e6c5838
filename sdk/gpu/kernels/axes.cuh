// Axes are the leading axes of up to four operands, which a kernel numbers as one.
struct Axes {
  static constexpr int OPERANDS = 4;
  struct Axis { i64 length, strides[OPERANDS]; };

  i64 rank;
  Axis axes[16];

  // Returns each operand's offset, in elements, at a row-major index.
  DEVICE Vector<i64, OPERANDS> offsets(i64 index) const {
    Vector<i64, OPERANDS> offset = {};
    ROLLED for (int axis = rank - 1; axis >= 0; axis--) {
      const i64 outer = axis == 0 ? 0 : index / axes[axis].length;
      UNROLL for (int i = 0; i < OPERANDS; i++) offset[i] += (index - outer * axes[axis].length) * axes[axis].strides[i];
      index = outer;
    }
    return offset;
  }
};
