#pragma once

#include <optional>

#include "ops/grouped_gemm/problem.hpp"

namespace tilecast {

namespace ops {
inline constexpr Kernel moe{"moe"};
}  // namespace ops

inline constexpr Count most_experts = 4096;
inline constexpr double most_skew = 8;

/// A layer of gated MLPs, from the router's logits to each token's weighted sum over its experts.
struct MoeProblem {
  Kernel kernel = ops::moe;
  DType dtype = DType::bf16;
  std::optional<DType> weight_dtype;  ///< `dtype` if left out
  std::optional<Scaling> scaling;
  std::optional<Count> group_size;
  Count tokens = 1;
  Count hidden = 1;
  Count intermediate = 1;  ///< of one expert
  Count experts = 1;
  Count top_k = 1;
  double skew = 0;
};

/// Integers cannot do without scales here, and have them for each row unless the problem says otherwise.
constexpr GroupedGemmProblem gate_and_up(const MoeProblem& layer) {
  const bool integers = facts(layer.dtype).product == DType::int32;
  return {.dtype = layer.dtype,
          .weight_dtype = layer.weight_dtype,
          .n = 2 * layer.intermediate,
          .k = layer.hidden,
          .experts = layer.experts,
          .top_k = layer.top_k,
          .tokens = layer.tokens,
          .skew = layer.skew,
          .scaling = integers ? layer.scaling.value_or(Scaling::row) : layer.scaling,
          .group_size = layer.group_size};
}

constexpr GroupedGemmProblem down_projection(const MoeProblem& layer) {
  GroupedGemmProblem down = gate_and_up(layer);
  down.n = layer.hidden;
  down.k = layer.intermediate;
  down.routed_input = true;
  return down;
}

/// Of the layer's input and output, and of what lies between its launches.
constexpr DType output_type(const MoeProblem& layer) { return output_type(gate_and_up(layer)); }

}  // namespace tilecast
