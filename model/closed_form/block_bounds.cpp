#include "model/closed_form/block_bounds.hpp"

#include <algorithm>
#include <cmath>

namespace tilecast {

BlockBounds::BlockBounds(const CostedLaunch& costed, const Situation& situation)
    : persistent_(costed.launch.persistent), blocks_(situation.blocks) {
  // After the first wave, SMs have drifted apart and borrow what the others leave of the chip's bandwidth.
  const std::size_t binding_resources = situation.wave == Wave::first ? resource_count : sm_resource_count;
  std::array<Cycles, max_buffers> filled_at{};
  std::array<Cycles, max_buffers> fill_time{};
  std::array<Cycles, max_buffers> taken_at{};
  auto cost = costed.costs.begin();
  for (const PricedRole& role : costed.launch.roles) {
    LinearCost chain;
    Cycles now = 0;
    Cycles link_free = 0;
    Cycles queued = 0;
    for (const PricedAction& action : role.actions) {
      if (action.phase == Phase::loop) collisions_ += (blocks_ - 1) * role.copies * cost->collision;
      const Demand demand = (cost++)->demand(situation);
      Cycles busiest_resource = 0;
      for (std::size_t resource = 0; resource < resource_count; ++resource) {
        busy_[resource].part(action.phase) += role.copies * demand.busy[resource];
        if (resource < binding_resources) busiest_resource = std::max(busiest_resource, demand.busy[resource]);
      }
      const Cycles service = std::max(demand.duration, busiest_resource);
      longest_turn_ = std::max(longest_turn_, role.copies * busiest_resource);
      queued = std::max(queued, (role.copies - 1) * busiest_resource);
      if (action.kind == PricedAction::Kind::work) working_.part(action.phase) += role.copies * service;

      const bool in_loop = action.phase == Phase::loop;
      if (action.takes != no_buffer) taken_at[action.takes] = now = std::max(now, filled_at[action.takes]);
      if (const int freed = action.freed_buffer(); freed != no_buffer) {
        const int stages = costed.launch.stages[freed];
        Cycles& bound = in_loop ? slot_period_ : hand_over_;
        // A lone slot is refilled only when every copy of the role has had its turn.
        const Cycles turns = in_loop && stages == 1 ? (role.copies - 1) * busiest_resource : 0;
        bound = std::max(bound, (fill_time[freed] + now + service + turns - taken_at[freed]) / stages);
        if (in_loop) stages_ = std::max(stages_, stages);
      }
      const bool asynchronous = action.kind == PricedAction::Kind::load && action.fills != no_buffer;
      if (asynchronous) {
        link_free = std::max(link_free, now) + service;
        if (in_loop) load_latency_ = demand.latency;
      } else {
        now += service + demand.latency;
        const bool role_waits = action.kind != PricedAction::Kind::store || action.frees == no_buffer;
        if (role_waits) chain.part(action.phase) += service + demand.latency;
      }
      if (action.fills != no_buffer) {
        filled_at[action.fills] = asynchronous ? link_free + demand.latency : now;
        fill_time[action.fills] = (in_loop ? demand.duration + demand.queueing : service) + demand.latency;
      }
    }
    one_step_ = std::max(one_step_, now + queued);
    if (chain.per_step > slowest_role_.per_step) slowest_role_ = chain;
    hand_over_ = std::max(hand_over_, chain.fixed);
  }
  for (std::size_t resource = 0; resource < sm_resource_count; ++resource) {
    busiest_step_ = std::max(busiest_step_, busy_[resource].per_step);
  }
}

Cycles BlockBounds::together(double steps, double blocks) const {
  const double others = blocks - 1;
  const double rest = std::max(steps - 1, 0.0);
  const Cycles last_block = others * stagger(steps) + loop(rest, pace(1));
  const Cycles crowded = std::max(others * longest_turn_ - collisions_, 0.0) + rest * pace(blocks);
  // Once the pipeline runs, it waits out its latency while it waits for DRAM.
  const Cycles dram_step = blocks * busy(Resource::dram).per_step;
  const Cycles streaming = others * busy(Resource::dram).at(1) +
                           std::max(std::min(rest, stages_ - 1.0) * dram_step, rest * dram_step - load_latency_);
  return std::max(one_step_ + std::max({last_block, crowded, streaming}), blocks * busiest(steps, 0, resource_count));
}

Cycles BlockBounds::round(double steps) const {
  const Cycles full = blocks_ * busiest(steps, 0, sm_resource_count);
  if (persistent_) {
    // Loads run ahead into the next tile, so a full buffer covers as much of the change of tile.
    const Cycles period = std::max(pace(blocks_), slot_period_);
    return std::max({full, slowest_role_.at(steps), hand_over_,
                     steps * period + std::max(slowest_role_.fixed - stages_ * period, 0.0)});
  }
  // The blocks stay a few steps apart, so for that many each runs beside the others' changes of tile.
  const double rest = std::max(steps - 1, 0.0);
  const double apart = std::min(rest, stages_ / 2.0);
  const Cycles crowded = apart * pace(1) + (rest - apart) * pace(blocks_);
  return std::max(full, one_step_ + std::max(loop(rest, pace(1)), crowded));
}

Cycles BlockBounds::stagger(double steps) const {
  return std::min<double>(steps, stages_) * std::max(busy(Resource::load_link).per_step, busy(Resource::dram).per_step);
}

Cycles BlockBounds::busiest(double steps, std::size_t first, std::size_t end) const {
  Cycles most = 0;
  for (std::size_t resource = first; resource < end; ++resource) most = std::max(most, busy_[resource].at(steps));
  return most;
}

/// Of a step, with all the data there.
Cycles BlockBounds::pace(double blocks) const { return std::max(blocks * busiest_step_, slowest_role_.per_step); }

/// The steps after the first. Each waits for its slot to come round, so they come in bursts of a buffer.
Cycles BlockBounds::loop(double steps, Cycles pace) const {
  const double whole_steps = std::floor(steps);
  const double in_whole_turns = std::floor(whole_steps / stages_) * stages_;
  const Cycles period = std::max(pace, slot_period_);
  return (in_whole_turns + steps - whole_steps) * period + (whole_steps - in_whole_turns) * pace;
}

}  // namespace tilecast
