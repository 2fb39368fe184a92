#pragma once

#include <optional>

#include "base/dtype.hpp"
#include "base/units.hpp"
#include "ops/chain.hpp"
#include "ops/kernel.hpp"

namespace tilecast {

namespace ops {
inline constexpr Kernel gemm{"gemm"};
}  // namespace ops

/// A letter each for A and B of a row-major GEMM: `n` stored as written, `t` transposed.
enum class Layout { nn, nt, tn, tt };

/// C[m,n] = A[m,k] B[k,n], for each of a batch.
struct GemmProblem {
  Kernel kernel = ops::gemm;
  DType dtype = DType::bf16;
  std::optional<DType> out_dtype;     ///< `facts(dtype).product` if left out
  std::optional<DType> weight_dtype;  ///< of B; `dtype` if left out
  Count batch = 1;
  Chain chain;  ///< the epilogue
  Count m = 1;
  Count n = 1;
  Count k = 1;
  Layout layout = Layout::nt;
  bool sparse = false;  ///< two of every four elements of A are zero
};

constexpr DType output_type(const GemmProblem& problem) {
  return problem.out_dtype.value_or(facts(problem.dtype).product);
}

}  // namespace tilecast
