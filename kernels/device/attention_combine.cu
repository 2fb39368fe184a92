// Merges the outputs of split-KV attention, each weighted by its share of the softmax denominator.
// Parameters: TYPE, HEAD_DIM.
#include "common.cuh"

extern "C" __global__ void attention_combine(const float4* __restrict__ partials, const float* __restrict__ log_sums,
                                             uint2* out, i64 rows, int splits) {
  constexpr int threads_per_row = HEAD_DIM / 4;
  const i64 mine = i64{blockIdx.x} * blockDim.x + threadIdx.x, row = mine / threads_per_row;
  if (row >= rows) return;
  float top = -infinity();
#pragma unroll 8
  for (int split = 0; split < splits; ++split) top = fmaxf(top, log_sums[split * rows + row]);
  if (top == -infinity()) top = 0;  // the row sees no key

  float total = 0;
  float4 sum{};
#pragma unroll 8
  for (int split = 0; split < splits; ++split) {
    const float weight = fast_exp2(log_sums[split * rows + row] - top);
    const float4 part = partials[split * rows * threads_per_row + mine];
    total += weight;
    sum = {sum.x + weight * part.x, sum.y + weight * part.y, sum.z + weight * part.z, sum.w + weight * part.w};
  }
  const float share = total > 0 ? __fdividef(1, total) : 0;
  write_four<DType{TYPE}>(out + mine, {sum.x * share, sum.y * share, sum.z * share, sum.w * share});
}
