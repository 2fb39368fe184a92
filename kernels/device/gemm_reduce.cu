// Adds up the partial sums of split-K. Parameters: TYPE (of the operands), OUT_TYPE, ELEMENTS (for each thread).
#include "common.cuh"

using Sum = SumOf<DType{TYPE}>::type;

extern "C" __global__ void gemm_reduce(const Sum* __restrict__ partials, void* out, i64 count, int splits) {
  const i64 first = i64{blockIdx.x} * blockDim.x * ELEMENTS + threadIdx.x;
  Sum sums[ELEMENTS] = {};
#pragma unroll 4
  for (int split = 0; split < splits; ++split) {
#pragma unroll
    for (int i = 0; i < ELEMENTS; ++i) {
      const i64 at = first + i * blockDim.x;
      sums[i] += at < count ? partials[split * count + at] : 0;
    }
  }
#pragma unroll
  for (int i = 0; i < ELEMENTS; ++i) {
    const i64 at = first + i * blockDim.x;
    if (at < count) write_element<DType{OUT_TYPE}>(out, at, sums[i]);
  }
}
