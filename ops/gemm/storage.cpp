#include "ops/gemm/storage.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "ops/request.hpp"

namespace tilecast {
namespace {

constexpr double group_scale_bytes = 2;
constexpr double block_scale_bytes = 4;
constexpr Count usual_int4_group = 128;  // of GPTQ and AWQ checkpoints

// A pair of 16-bit values takes one instruction to unpack and one to shift into range, and one more for its scale.
constexpr double unpacking_ops = 1;  // hand-set
constexpr double scaling_ops = 0.5;  // hand-set

/// Four bits say which elements of a group are kept. A group is four elements, but two of tf32 and eight of int4.
double index_bytes(DType type) {
  const int group = type == DType::tf32 ? 2 : facts(type).bits == 4 ? 8 : 4;
  return 0.5 / group;
}

bool takes_weight_scales(const GemmProblem& problem) {
  return has_narrow_weights(problem) && facts(weight_type(problem)).scale_block == 0;
}

std::optional<Refusal> require_narrower(const GemmProblem& problem) {
  using enum DType;
  const DType math = problem.dtype;
  const DType weights = weight_type(problem);
  const bool widens = facts(weights).bits < facts(math).bits && facts(math).bits <= 16;
  if (widens && (math != int8 || weights == int4)) return std::nullopt;
  return unsupported(fmt::format(
      "{} weights do not go with {} math; --weight-dtype takes an 8- or 4-bit type under 16-bit math, a 4-bit type "
      "under fp8, or int4 under int8",
      name(weights), name(math)));
}

}  // namespace

Count weight_group(const GemmProblem& problem) {
  if (!takes_weight_scales(problem)) return 0;
  return problem.group_size.value_or(weight_type(problem) == DType::int4 ? usual_int4_group : 0);
}

std::optional<Count> longest_scaled_step(const GemmProblem& problem) {
  if (problem.scaling == Scaling::block) return scaled_block;
  const Count group = weight_group(problem);
  return group > 0 ? std::optional(std::max(group & -group, Count{32})) : std::nullopt;
}

bool has_column_scales(const GemmProblem& problem) {
  return problem.scaling == Scaling::row || (takes_weight_scales(problem) && weight_group(problem) == 0);
}

double a_element_bytes(const GemmProblem& problem) {
  const double dense =
      stored_bytes(problem.dtype) + (problem.scaling == Scaling::block ? block_scale_bytes / scaled_block : 0);
  return problem.sparse ? dense - element_bytes(problem.dtype) / 2 + index_bytes(problem.dtype) : dense;
}

double b_element_bytes(const GemmProblem& problem) {
  const Count group = weight_group(problem);
  return stored_bytes(weight_type(problem)) + (group > 0 ? group_scale_bytes / group : 0);
}

double widening_ops(const GemmProblem& problem) {
  if (!has_narrow_weights(problem)) return 0;
  const bool scaled = facts(weight_type(problem)).scale_block > 0;
  if (scaled && facts(problem.dtype).scale_block > 0) return 0;  // the tensor cores take the pair as it is
  return unpacking_ops + (scaled || weight_group(problem) > 0 ? scaling_ops : 0);
}

std::optional<Refusal> require_storage(std::string_view impl, Storage storage, const GemmProblem& problem) {
  if (problem.sparse && storage != Storage::sparse)
    return unsupported(fmt::format("{} has no kernel for 2:4 sparsity; use --impl cusparselt", impl));
  if (!problem.sparse && storage == Storage::sparse)
    return unsupported(fmt::format("{} multiplies only a sparse A; add --sparsity 2:4", impl));
  const bool one_scale = problem.scaling == Scaling::tensor && problem.dtype == DType::fp8;
  if (problem.scaling && !one_scale && (storage == Storage::plain || storage == Storage::sparse)) {
    return unsupported(fmt::format("{} has no kernel for {} with these scales; cutlass and triton have, if A is dense",
                                   impl, name(problem.dtype)));
  }
  if (!has_narrow_weights(problem)) return std::nullopt;
  if (storage != Storage::narrow_weights) {
    return unsupported(
        fmt::format("{} has no kernel for {} weights with {} math; cutlass and triton have, if A is dense", impl,
                    name(weight_type(problem)), name(problem.dtype)));
  }
  return require_narrower(problem);
}

}  // namespace tilecast
