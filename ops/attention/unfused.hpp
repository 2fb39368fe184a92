#pragma once

#include "ops/attention/geometry.hpp"
#include "ops/shared/facts.hpp"

// What the forward and the backward pass of unfused attention share.
namespace tilecast {

/// The names that a plan gives to a GEMM's operands and its result.
struct GemmArrays {
  const char* a = nullptr;
  const char* b = nullptr;
  const char* c = nullptr;
};

/// Scores, weights or their gradients, in padded rows.
Array score_array(const char* name, const UnfusedAttention& parts);

/// One of the matmuls, which is our `mma` GEMM. Its name ends in that of its result.
Launch unfused_gemm(const GemmProblem& part, const GemmTiling& tiling, const GemmArrays& arrays,
                    const InstructionCounts& counts);

/// The matmul that writes scores or their gradients, padding included.
Launch score_gemm(const UnfusedAttention& parts, const GemmArrays& arrays, const InstructionCounts& counts);

/// The softmax of `weights` in place, or in the backward pass its gradient in `weight_gradients`. A block for each row
/// reads the visible part twice, and writes the whole row.
Launch unfused_softmax(const UnfusedAttention& parts, const AttentionProblem& problem, const InstructionCounts& counts);

/// An answer describes the `score_gemm`, which is that launch of the plan.
PlanNotes unfused_notes(const UnfusedAttention& parts, int score_launch);

}  // namespace tilecast
