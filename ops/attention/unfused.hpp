#pragma once

#include <string_view>

#include "ops/attention/geometry.hpp"
#include "ops/request.hpp"

// The launches that the forward and the backward pass of unfused attention share.
namespace tilecast {

/// One of the matmuls, with the schedule that attention reports.
PricedPlan unfused_gemm(std::string_view family, const GemmProblem& part, const GemmTiling& tiling,
                        const Context& request);

/// A block for each row reads the visible part of its `inputs` (the scores, or the weights and their gradients), reads
/// that again from cache, and writes the whole row.
PricedLaunch unfused_softmax_launch(const UnfusedAttention& parts, const AttentionProblem& problem, int inputs,
                                    const Tuning& tuning);

}  // namespace tilecast
