#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/refusal.hpp"
#include "model/hardware/hardware.hpp"
#include "model/plan/block.hpp"

namespace tilecast {

struct Occupancy {
  int blocks_per_sm = 0;   ///< 0 if a block does not fit
  std::string_view limit;  ///< blocks, warps, registers, shared or tensor_memory
};

Occupancy occupancy(const BlockResources& block, const Hardware& hardware);

/// The columns of tensor memory that a block is given: a power of two, 32 or more.
Count allocated_tensor_columns(const BlockResources& block);

/// What a block needs and what the GPU has, if the block does not fit.
std::optional<std::string> why_it_does_not_fit(const BlockResources& block, const Hardware& hardware);

/// Refuses a block that no SM can hold, or a cluster that no GPC can.
std::optional<Refusal> require_fit(const BlockResources& block, int cluster_blocks, const Hardware& hardware);

/// The most registers that each of a block's threads can have.
int register_limit(int threads, const Hardware& hardware);

/// The SMs that clusters can fill. A cluster sits inside one GPC, so a GPC's remainder stays empty.
int usable_sms(int cluster_blocks, const Hardware& hardware);

}  // namespace tilecast
