// Adds up the partial sums of split-K, and applies the epilogue.
// Parameters: TYPE (of the operands), OUT_TYPE, ELEMENTS (for each thread).
#include "epilogue.cuh"

using Sum = SumOf<DType{TYPE}>::type;

constexpr DType out_type = DType{OUT_TYPE};
constexpr int window = pools ? pool_window : 1;  // neighbouring rows of sums that make one of results
constexpr int results = ELEMENTS / window;

/// `count` is the sums of one split.
extern "C" __global__ void gemm_reduce(const Sum* __restrict__ partials, void* out, i64 count, int splits,
                                       const void* bias, int columns) {
  const i64 first = i64{blockIdx.x} * blockDim.x * results + threadIdx.x;
  const u32 first_column = chain_length > 0 ? first % columns : 0;
  Sum sums[results][window] = {};
#pragma unroll 4
  for (int split = 0; split < splits; ++split) {
#pragma unroll
    for (int i = 0; i < results; ++i) {
      const i64 at = first + i * blockDim.x;
      const i64 from = at + (window - 1) * (at - (first_column + i * blockDim.x) % columns);
#pragma unroll
      for (int row = 0; row < window; ++row)
        sums[i][row] += at < count / window ? partials[split * count + from + i64{row} * columns] : 0;
    }
  }
#pragma unroll
  for (int i = 0; i < results; ++i) {
    const i64 at = first + i * blockDim.x;
    Sum result = sums[i][0];
    if constexpr (chain_length > 0) {
      const float my_bias = bias_of<out_type>(bias, (first_column + i * blockDim.x) % columns, columns);
      float largest = before_pool(sums[i][0], my_bias);
#pragma unroll
      for (int row = 1; row < window; ++row) largest = fmaxf(largest, before_pool(sums[i][row], my_bias));
      result = after_pool(largest, my_bias);
    }
    if (at < count / window) write_element<out_type>(out, at, result);
  }
}
