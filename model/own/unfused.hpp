#pragma once

#include <string_view>

#include "model/lowering/request.hpp"
#include "model/own/attention_geometry.hpp"

// The launches that the forward and the backward pass of unfused attention share.
namespace tilecast {

/// One of the products, with the schedule that attention reports.
Plan unfused_product(std::string_view family, const Problem& part, const GemmTiling& tiling, const Request& request);

/// A block for each row reads the visible part of its `inputs` (the scores, or the weights and their gradients), reads
/// that again from cache, and writes the whole row.
Launch unfused_softmax_launch(const UnfusedAttention& parts, const Problem& problem, int inputs, const Tuning& tuning);

}  // namespace tilecast
