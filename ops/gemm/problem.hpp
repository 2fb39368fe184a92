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

/// What shares a scale in 8-bit operands: all of one, each row of A and each column of B, or `scaled_block` elements
/// along k in A and a square of that side in B.
enum class Scaling { tensor, row, block };

inline constexpr int scaled_block = 128;

/// C[m,n] = A[m,k] B[k,n], for each of a batch.
struct GemmProblem {
  Kernel kernel = ops::gemm;
  DType dtype = DType::bf16;
  std::optional<DType> out_dtype;     ///< if left out, bf16 with scales and else `facts(dtype).product`
  std::optional<DType> weight_dtype;  ///< of B; `dtype` if left out
  Count batch = 1;
  Chain chain;  ///< the epilogue
  Count m = 1;
  Count n = 1;
  Count k = 1;
  Layout layout = Layout::nt;
  bool sparse = false;  ///< two of every four elements of A are zero
  std::optional<Scaling> scaling;
  std::optional<Count> group_size;  ///< narrow weights along k that share a scale; 0 for all of them
  bool quantize = false;            ///< A comes in bf16, and a launch first casts it
};

constexpr DType output_type(const GemmProblem& problem) {
  return problem.out_dtype.value_or(problem.scaling ? DType::bf16 : facts(problem.dtype).product);
}

}  // namespace tilecast
