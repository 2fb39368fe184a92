#pragma once

#include <string>
#include <string_view>

#include "ops/gemm/storage.hpp"
#include "ops/operator.hpp"

// The options that say how operands are scaled, for every operator that multiplies by weights.
namespace tilecast {

Scaling parse_scaling(std::string_view text);
std::string_view name(Scaling scaling);

/// Whether `--scaling` says anything of the type.
constexpr bool takes_scaling(DType type) { return facts(type).bits <= 8 && facts(type).scale_block == 0; }

template <typename Typed>
Option::Access scaling_access() {
  return {OptionType::word,
          [](Case& request, std::string_view text) { request.problem.as<Typed>().scaling = parse_scaling(text); },
          [](const Case& request) {
            const auto& scaling = request.problem.as<Typed>().scaling;
            return scaling ? Value(std::string(name(*scaling))) : Value();
          }};
}

/// Whether the option was given for all the cases of a table or a sweep whose types vary.
inline bool is_for_all_types(std::string_view option, const Given& given) {
  return given(option) == Source::fallback && (given("dtype") == Source::own || given("weight_dtype") == Source::own);
}

/// Such an option holds only for the cases whose types can have it.
template <typename Typed>
void drop_scales_that_do_not_apply(Typed& problem, const Given& given) {
  if (is_for_all_types("scaling", given) && !takes_scaling(problem.dtype)) problem.scaling.reset();
  const DType weights = problem.weight_dtype.value_or(problem.dtype);
  if (is_for_all_types("group_size", given) && (weights == problem.dtype || facts(weights).scale_block > 0))
    problem.group_size.reset();
}

/// Throws an InputError for scales that the types cannot have, or a group that does not divide k, which the user knows
/// as `depth`.
void check_scales(const GemmProblem& problem, std::string_view depth = "k");

/// Adds the scales to a kind of evidence.
void add_scales(const GemmProblem& problem, CaseKind& kind);

}  // namespace tilecast
