// Recomputes sampled outputs of a GEMM in fp64. It shares no indexing with the kernels that it checks.
#include "chain.cuh"
#include "gemm_arguments.cuh"

/// One warp for each sample, which it writes as (found, expected). Small outputs are covered whole.
extern "C" __global__ void gemm_reference(tilecast::GemmArguments gemm, DType type, DType out_type, bool a_transposed,
                                          bool b_transposed, tilecast::ChainCode chain, double2* samples) {
  const i64 m = gemm.m, n = gemm.n, k = gemm.k, outputs = gemm.batch * m * n;
  const u32 sample = blockIdx.x;
  const bool whole = outputs <= gridDim.x;
  const i64 pick = whole ? sample : scramble(sample) % outputs;
  // Mistakes gather at ragged edges, so some samples are moved there.
  const i64 matrix = pick / (m * n);
  const i64 row = !whole && sample % 8 == 0 ? m - 1 : pick / n % m;
  const i64 column = !whole && sample % 7 == 0 ? n - 1 : pick % n;

  double sum = 0;
  for (i64 depth = threadIdx.x; depth < k; depth += 32) {
    sum += read_element(gemm.a, type, matrix * m * k + (a_transposed ? depth * m + row : row * k + depth)) *
           read_element(gemm.b, type, matrix * k * n + (b_transposed ? column * k + depth : depth * n + column));
  }
  const auto bias = [&](Op, int) { return read_element(gemm.bias, out_type, column); };
  sum = exact_chain(chain, 0, chain.length(), lane_sum(sum), bias);
  if (threadIdx.x == 0) samples[sample] = {read_element(gemm.c, out_type, (matrix * m + row) * n + column), sum};
}
