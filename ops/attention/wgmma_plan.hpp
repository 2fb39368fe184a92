#pragma once

#include "model/plan/plan.hpp"
#include "ops/attention/wgmma_geometry.hpp"
#include "ops/fitted/counted.hpp"

namespace tilecast {

/// What our `wgmma` attention does with a legal schedule. The main launch is the last.
Plan wgmma_attention_plan(const AttentionProblem& problem, const WgmmaAttentionTiling& tiling, int sm_count,
                          const InstructionCounts& counts);

}  // namespace tilecast
