#pragma once

#include <optional>
#include <string_view>

#include "base/refusal.hpp"
#include "ops/gemm/problem.hpp"

// How the operands of a GEMM are stored: scales, weights that are narrower than the math, and 2:4 sparsity.
namespace tilecast {

/// The most that an implementation can read.
enum class Storage {
  plain,           ///< dense operands of one type, and in fp8 one scale for each
  scaled,          ///< also 8-bit operands with scales for their rows or blocks
  narrow_weights,  ///< also a B that is widened on its way to the matrix unit
  sparse,          ///< a 2:4 A, and nothing else
};

constexpr DType weight_type(const GemmProblem& problem) { return problem.weight_dtype.value_or(problem.dtype); }
constexpr bool has_narrow_weights(const GemmProblem& problem) { return weight_type(problem) != problem.dtype; }

/// Narrow weights along k that share a 16-bit scale. It is 0 where a whole column does, or the type has its own scales.
Count weight_group(const GemmProblem& problem);

/// The longest step in which a Triton kernel meets only one scale for each row, if it has such a limit.
std::optional<Count> longest_scaled_step(const GemmProblem& problem);

/// Whether each column of results is scaled once, at the end.
bool has_column_scales(const GemmProblem& problem);

/// The bytes for each element of the dense A, with its share of scales and of the indices of a 2:4 operand.
double a_element_bytes(const GemmProblem& problem);

/// The same for B.
double b_element_bytes(const GemmProblem& problem);

/// Instructions of single threads that turn one element of B into the type of the math.
double widening_ops(const GemmProblem& problem);

/// Refuses operands that an implementation cannot read, or that make no sense together.
std::optional<Refusal> require_storage(std::string_view impl, Storage storage, const GemmProblem& problem);

}  // namespace tilecast
