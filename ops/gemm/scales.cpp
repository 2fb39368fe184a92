#include "ops/gemm/scales.hpp"

#include <fmt/core.h>

#include <array>

#include "base/errors.hpp"
#include "ops/options/access.hpp"

namespace tilecast {
namespace {

constexpr std::array<std::string_view, 3> scaling_names{"tensor", "row", "block"};
constexpr Count smallest_group = 16;  // the depth of one tensor instruction

}  // namespace

Scaling parse_scaling(std::string_view text) {
  return static_cast<Scaling>(choice_among("scaling", text, scaling_names));
}

std::string_view name(Scaling scaling) { return scaling_names[static_cast<std::size_t>(scaling)]; }

void check_scales(const GemmProblem& problem, std::string_view depth) {
  if (problem.scaling && !takes_scaling(problem.dtype)) {
    throw InputError(fmt::format("--scaling is for fp8, int8 and int4, and {} {}", name(problem.dtype),
                                 facts(problem.dtype).scale_block > 0 ? "has scales of its own"
                                 : has_narrow_weights(problem)        ? "math takes --group-size for its weights"
                                                                      : "has no scales"));
  }
  const Count group = problem.group_size.value_or(0);
  const DTypeFacts& weights = facts(weight_type(problem));
  if (!problem.group_size || (group == 0 && weights.scale_block == 0)) return;
  if (!has_narrow_weights(problem))
    throw InputError("--group-size is for weights that are narrower than the math; add --weight-dtype");
  if (weights.scale_block > 0 && group != weights.scale_block)
    throw InputError(
        fmt::format("{} has a scale for every {} weights, not {}", weights.name, weights.scale_block, group));
  if (problem.k % group != 0)
    throw InputError(fmt::format("group-size ({}) must divide {} ({})", group, depth, problem.k));
  if (group < smallest_group)
    throw InputError(
        fmt::format("group-size ({}) must be at least {}, or 0 for whole channels", group, smallest_group));
}

void add_scales(const GemmProblem& problem, CaseKind& kind) {
  add_stored_type(problem.weight_dtype, kind);
  if (problem.scaling > Scaling::tensor)
    kind.form += fmt::format("{}{} scales", kind.form.empty() ? "" : " with ", name(*problem.scaling));
}

}  // namespace tilecast
