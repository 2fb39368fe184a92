#pragma once

#include <optional>

#include "analysis/network/pipeline.hpp"

namespace tilecast {

/// The memory that one GPU holds.
struct Footprint {
  Bytes weights = 0;
  Bytes kv_cache = 0;
  Bytes gradients = 0;
  Bytes optimizer = 0;
  Bytes activations = 0;

  Bytes total() const { return weights + kv_cache + gradients + optimizer + activations; }
};

inline Bytes capacity_bytes(const Hardware& hardware) { return hardware.dram.size_gib * 0x1p30; }

/// The parameters that a GPU of a stage updates.
double updated_parameters(const Deployment& deployment, const Pipeline& pipeline, const Stage& stage);

/// Of the stage that holds most.
Footprint footprint(const Deployment& deployment, const Pipeline& pipeline);

/// Of the whole model, each counted once.
double parameter_count(const Deployment& deployment);

/// The largest batch that fits with this split, or 0. `micro_batches` is as the user pinned it.
Count largest_batch(Deployment deployment, std::optional<Count> micro_batches);

/// A split over the fewest GPUs that hold this step, if any number does.
std::optional<Split> smallest_fitting_split(Deployment deployment, const PinnedSplit& pinned);

}  // namespace tilecast
