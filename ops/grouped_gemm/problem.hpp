#pragma once

#include <optional>

#include "ops/gemm/problem.hpp"

namespace tilecast {

namespace ops {
inline constexpr Kernel grouped_gemm{"grouped_gemm"};
}  // namespace ops

/// Each token's row of `k` elements times the `k` by `n` weights of each of its experts.
struct GroupedGemmProblem {
  Kernel kernel = ops::grouped_gemm;
  DType dtype = DType::bf16;
  std::optional<DType> weight_dtype;  ///< `dtype` if left out
  Count n = 1;
  Count k = 1;
  Count experts = 1;
  Count top_k = 1;
  Count tokens = 1;
};

constexpr DType output_type(const GroupedGemmProblem& problem) { return facts(problem.dtype).product; }

/// A batch of equal GEMMs that stands in for the experts.
constexpr GemmProblem as_gemm(const GroupedGemmProblem& problem, Count matrices = 1, Count rows = 1) {
  return {.dtype = problem.dtype,
          .weight_dtype = problem.weight_dtype,
          .batch = matrices,
          .m = rows,
          .n = problem.n,
          .k = problem.k};
}

}  // namespace tilecast
