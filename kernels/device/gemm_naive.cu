// One thread for each output, reading both operands straight from global memory. Threads run along n.
#include "epilogue.cuh"
#include "gemm_block.cuh"

extern "C" __global__ void __launch_bounds__(THREADS, MIN_BLOCKS) gemm_naive(GemmArguments gemm) {
  const GemmBlock block = locate_block(gemm);
  const int row = threadIdx.x / TILE_N, column = threadIdx.x % TILE_N;
  if (row >= block.rows_left || column >= block.columns_left) return;
  const u32 a_outer = a_depth_in_rows ? gemm.a_pitch : 1, a_depth = a_depth_in_rows ? 1 : gemm.a_pitch;
  const u32 b_outer = b_depth_in_rows ? gemm.b_pitch : 1, b_depth = b_depth_in_rows ? 1 : gemm.b_pitch;
  const float* a = reinterpret_cast<const float*>(block.a.view.corner) + u64{a_outer} * row;
  const float* b = reinterpret_cast<const float*>(block.b.view.corner) + u64{b_outer} * column;
  float sum = 0;
#pragma unroll 8
  for (int depth = 0; depth < gemm.k; ++depth, a += a_depth, b += b_depth) sum += __ldg(a) * __ldg(b);
  const float bias = bias_of<out_type>(gemm.bias, gemm.n - block.columns_left + column, gemm.n);
  *reinterpret_cast<float*>(block.c_at(row, column, gemm.c_pitch)) = before_pool(sum, bias);
}
