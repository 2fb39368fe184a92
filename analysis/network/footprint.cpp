#include "analysis/network/footprint.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "analysis/network/splits.hpp"
#include "model/layers/layers.hpp"

namespace tilecast {
namespace {

/// With one forward and one backward pass in turn, a stage holds a micro-batch for itself and for each later stage.
Bytes activation_bytes(const Deployment& deployment, const Pipeline& pipeline, Count place) {
  const Split& split = deployment.split;
  const Stage& stage = pipeline.stages[place];
  Bytes kept = 0;
  Bytes working = 0;
  for (std::size_t index = 0; index < stage.size(); ++index) {
    if (stage[index] == 0) continue;
    const Section& section = pipeline.sections[index];
    const bool recomputed = split.recompute && section.checkpoint_bytes > 0;
    kept += stage[index] * (recomputed ? section.checkpoint_bytes : section.kept_bytes);
    working =
        std::max(working, section.working_bytes + (recomputed ? section.kept_bytes - section.checkpoint_bytes : 0));
  }
  return kept * std::min(split.micro_batches, split.pp - place) + working;
}

Footprint stage_footprint(const Deployment& deployment, const Pipeline& pipeline, Count place) {
  const Stage& stage = pipeline.stages[place];
  Footprint held{
      .weights = std::ceil(stage_total(pipeline, stage, &Section::weight_bytes)),
      .kv_cache = std::ceil(stage_total(pipeline, stage, &Section::cache_bytes) * deployment.replica_batch()),
      .activations = std::ceil(activation_bytes(deployment, pipeline, place))};
  if (deployment.step.training()) {
    held.gradients = element_bytes(deployment.gradient_dtype()) * stage_total(pipeline, stage, &Section::parameters);
    held.optimizer = adam_state_bytes(deployment.step.plain_dtype()) * updated_parameters(deployment, pipeline, stage);
  }
  return held;
}

bool fits(Deployment deployment) {
  deployment.lists_calls = false;
  return footprint(deployment, make_pipeline(deployment)).total() <= capacity_bytes(deployment.hardware);
}

/// Each micro-batch of a decoding step reads all the weights again. `deployment` fits, and does not with `too_few`.
Split with_few_micro_batches(Deployment deployment, Count too_few) {
  const Split fitting = deployment.split;
  for (Count parts = 2 * too_few; parts < fitting.micro_batches; parts *= 2) {
    deployment.split.micro_batches = parts;
    if (fits(deployment)) return deployment.split;
  }
  return fitting;
}

}  // namespace

double updated_parameters(const Deployment& deployment, const Pipeline& pipeline, const Stage& stage) {
  const Split& split = deployment.split;
  const double all = stage_total(pipeline, stage, &Section::parameters);
  if (!split.shard_optimizer) return all;
  const double in_experts = stage_total(pipeline, stage, &Section::expert_parameters);
  return std::ceil((all - in_experts + in_experts * ExpertSpread(split).replicas) / split.dp);
}

Footprint footprint(const Deployment& deployment, const Pipeline& pipeline) {
  Footprint fullest;
  for (Count place = 0; place < std::ssize(pipeline.stages); ++place) {
    const Footprint held = stage_footprint(deployment, pipeline, place);
    if (held.total() > fullest.total()) fullest = held;
  }
  return fullest;
}

double parameter_count(const Deployment& deployment) {
  const Pipeline whole = make_pipeline({deployment.model, {}, {}, deployment.hardware, false});
  return stage_total(whole, whole.stages.front(), &Section::parameters);
}

Count largest_batch(Deployment deployment, std::optional<Count> micro_batches) {
  const auto fits_with = [&](Count sequences) {
    deployment.step.batch = sequences * deployment.split.dp;
    deployment.split.micro_batches = micro_batches_for(deployment.step, deployment.split, micro_batches);
    return fits(deployment);
  };
  Count fitting = 0;
  Count too_many = max_dimension / deployment.step.queries() / deployment.split.dp + 1;
  while (too_many - fitting > 1) {
    const Count tried = std::min(2 * fitting + 1, (fitting + too_many) / 2);
    (fits_with(tried) ? fitting : too_many) = tried;
  }
  return fitting < micro_batches.value_or(1) ? 0 : fitting * deployment.split.dp;
}

std::optional<Split> smallest_fitting_split(Deployment deployment, const PinnedSplit& pinned) {
  constexpr Count most_tried = 20'000;  // no real model has a tenth as many splits
  const LinkSpec& links = deployment.hardware.links;
  const bool recompute = deployment.split.recompute;
  Count tried = 0;
  for (const Split& split : growing_splits(deployment.model)) {
    if (++tried > most_tried || (links.network_gb_s == 0 && split.gpus() > links.node_gpus)) break;
    deployment.split = split;
    deployment.split.recompute = recompute;
    deployment.split.shard_optimizer = deployment.step.training() && pinned.shard_optimizer.value_or(true);
    deployment.split.micro_batches = micro_batches_for(deployment.step, split, pinned.micro_batches);
    if (fits(deployment)) return deployment.split;
    if (pinned.micro_batches) continue;
    const Count usual = std::exchange(deployment.split.micro_batches, deployment.replica_batch());
    if (!fits(deployment)) continue;  // one sequence at a time holds the least
    return deployment.step.decoding() ? with_few_micro_batches(deployment, usual) : deployment.split;
  }
  return std::nullopt;
}

}  // namespace tilecast
