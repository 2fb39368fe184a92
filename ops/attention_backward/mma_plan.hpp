#pragma once

#include "model/plan/plan.hpp"
#include "ops/attention_backward/geometry.hpp"
#include "ops/fitted/counted.hpp"

namespace tilecast {

/// What our fused backward pass does with a legal schedule. The main launch is the second.
Plan mma_backward_plan(const AttentionProblem& problem, const BackwardTiling& tiling, int sms,
                       const InstructionCounts& counts);

}  // namespace tilecast
