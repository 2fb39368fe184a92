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

  // For the GEMMs of a whole layer.
  std::optional<double> skew;  ///< of the routing, which is random and even if this is left out
  std::optional<Scaling> scaling;
  std::optional<Count> group_size;
  bool routed_input =
      false;  ///< it has a row for each of a token's experts, and the router's weights scale the results
};

/// A batch of equal GEMMs that stands in for the experts.
constexpr GemmProblem as_gemm(const GroupedGemmProblem& problem, Count matrices = 1, Count rows = 1) {
  return {.dtype = problem.dtype,
          .weight_dtype = problem.weight_dtype,
          .batch = matrices,
          .m = rows,
          .n = problem.n,
          .k = problem.k,
          .scaling = problem.scaling,
          .group_size = problem.group_size};
}

constexpr DType output_type(const GroupedGemmProblem& problem) { return output_type(as_gemm(problem)); }

}  // namespace tilecast
