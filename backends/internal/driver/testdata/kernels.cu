struct Step {
  const u32* in;
  u32* out;
  i64 length;
};

// Each element depends on one that another block wrote in the last launch, so a launch that starts too early shows.
DEVICE void advance(const Step& step) {
  const i64 i = i64(blockIdx.x) * blockDim.x + threadIdx.x;
  step.out[i] = step.in[step.length - 1 - i] * 3 + 1;
}
