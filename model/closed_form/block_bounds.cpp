#include "model/closed_form/block_bounds.hpp"

#include <algorithm>
#include <array>
#include <bitset>
#include <cmath>
#include <optional>

namespace tilecast {
namespace {

using ByBuffer = std::array<Cycles, max_buffers>;

Cycles nearly_the_longer(Cycles first, Cycles second) { return std::sqrt(in_series(first * first, second * second)); }

Cycles on_busiest_of_sm(const ByResource& busy) {
  Cycles most = 0;
#pragma GCC unroll 8
  for (std::size_t resource = 0; resource < sm_resource_count; ++resource) most = std::max(most, busy[resource]);
  return most;
}

/// Lone slots that are refilled in different parts of a step hold their role up one after the other.
Cycles step_with_refills(Cycles step, std::bitset<max_buffers> lone, const ByBuffer& held, const ByBuffer& fill_time) {
  Cycles refilling = 0;
  Cycles waits = 0;
  for (int buffer = 0; buffer < max_buffers; ++buffer) {
    if (!lone[buffer]) continue;
    refilling += step - held[buffer];
    waits += std::max(fill_time[buffer] - (step - held[buffer]), 0.0);
  }
  return waits > 0 && refilling <= step ? step + waits : 0;
}

/// Blocks that start together and run the same actions, first come first served. The first and the last stand for all.
class Convoy {
 public:
  explicit Convoy(double blocks) : blocks_(blocks) {}

  void run(const Demand& demand) {
    Cycles first = first_ + demand.duration;
    Cycles last = last_ + demand.duration;
    for (std::size_t resource = 0; resource < resource_count; ++resource) {
      const Cycles busy = demand.busy[resource];
      if (busy == 0) continue;
      Turns& before = turns_[resource];
      // The first block waits for those that have asked for their turn of the action before.
      const double asked =
          first_ >= before.last_asked ? 1 : (first_ - before.first_asked) / (before.last_asked - before.first_asked);
      const Cycles begin = std::max(first_, std::lerp(before.begin, before.end, asked));
      before = {first_, last_, begin, std::max(before.end, first_) + blocks_ * busy};
      first = std::max(first, begin + busy);
      last = std::max({last, before.end, last_ + busy});
    }
    first_ = first + demand.latency;
    last_ = last + demand.latency;
  }

  Cycles end() const { return last_; }

 private:
  struct Turns {
    Cycles first_asked = 0;
    Cycles last_asked = 0;
    Cycles begin = 0;
    Cycles end = 0;
  };

  double blocks_;
  Cycles first_ = 0;
  Cycles last_ = 0;
  std::array<Turns, resource_count> turns_{};
};

}  // namespace

BlockBounds::BlockBounds(const CostedLaunch& costed, const Situation& situation)
    : persistent_(costed.launch.persistent),
      asynchronous_(costed.launch.path == MatrixPath::async_mma),
      blocks_(situation.blocks) {
  ByBuffer filled_at{};
  ByBuffer fill_time{};
  ByBuffer unloaded_fill_time{};
  ByBuffer taken_at{};
  std::bitset<max_buffers> taken_first;
  std::optional<Convoy> convoy;
  if (costed.launch.roles.size() == 1 && situation.wave == Wave::first)
    convoy.emplace(blocks_ * costed.launch.roles.front().copies);
  auto cost = costed.costs.begin();
  for (const PricedRole& role : costed.launch.roles) {
    const double copies = role.copies;
    LinearCost chain;
    ByBuffer held{};
    std::bitset<max_buffers> lone_slots;
    Cycles now = 0;
    Cycles link_free = 0;
    Cycles queued = 0;
    Cycles longest_pause = 0;
    for (const PricedAction& action : role.actions) {
      const Cycles collision = cost->collision;
      if (action.phase == Phase::loop) collisions_ += (blocks_ - 1) * copies * collision;
      const Demand demand = (cost++)->demand(situation);
      if (convoy) convoy->run(demand);
      ByResource& summed = action.phase == Phase::loop ? busy_per_step_ : busy_fixed_;
#pragma GCC unroll 8
      for (std::size_t resource = 0; resource < resource_count; ++resource)
        summed[resource] += copies * demand.busy[resource];
      Cycles busiest_resource = on_busiest_of_sm(demand.busy);
      if (!demand.borrows)
        busiest_resource = std::max({busiest_resource, demand.busy[Resource::l2_write], demand.busy[Resource::dram]});
      const Cycles service = std::max(demand.duration, busiest_resource);
      longest_turn_ = std::max(longest_turn_, copies * busiest_resource);
      queued = std::max(queued,
                        std::min((copies - 1) * (busiest_resource - collision), copies * busiest_resource - service));
      if (action.kind == PricedAction::Kind::work && action.phase == Phase::loop) {
        turns_of_a_step_ += copies * busiest_resource;
        const Cycles pause = busiest_resource > 0 && copies == 1 ? service - busiest_resource : 0;
        second_pause_ = std::max(second_pause_, std::min(pause, longest_pause));
        longest_pause = std::max(longest_pause, pause);
      }
      if (action.kind == PricedAction::Kind::work) working_.part(action.phase) += copies * service;

      const bool in_loop = action.phase == Phase::loop;
      if (action.takes != no_buffer) {
        taken_at[action.takes] = now = std::max(now, filled_at[action.takes]);
        held[action.takes] = -chain.per_step;
        taken_first[action.takes] = action.phase == Phase::prologue;
      }
      if (const int freed = action.freed_buffer(); freed != no_buffer) {
        const int stages = costed.launch.stages[freed];
        const bool through_the_loop = stages == 1 && action.phase == Phase::epilogue && taken_first[freed];
        Cycles& bound = in_loop ? slot_period_ : through_the_loop ? lone_tile_ : hand_over_;
        // A lone slot is refilled only when every copy of the role has had its turn.
        const Cycles turns = in_loop && stages == 1 ? (copies - 1) * busiest_resource : 0;
        bound = std::max(bound, (fill_time[freed] + now + service + turns - taken_at[freed]) / stages);
        if (in_loop) stages_ = std::max(stages_, stages);
        held[freed] += chain.per_step + service;
        if (in_loop && stages == 1) lone_slots.set(freed);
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
        unloaded_fill_time[action.fills] = demand.duration + demand.latency;
        fill_time[action.fills] = (in_loop ? demand.duration + demand.queueing : service) + demand.latency;
      }
    }
    one_step_ = std::max(one_step_, convoy ? now : now + queued);
    if (convoy) queueing_ = convoy->end() - now;
    if (lone_slots.any())
      slot_period_ = std::max(slot_period_, step_with_refills(chain.per_step, lone_slots, held, unloaded_fill_time));
    if (chain.per_step > slowest_role_.per_step) slowest_role_ = chain;
    const TilePattern& pattern = costed.placement.pattern;
    hand_over_ = std::max(hand_over_, chain.at(persistent_ && pattern.uniform() ? pattern.mean_steps : 0));
  }
  busiest_step_ = on_busiest_of_sm(busy_per_step_);
}

Cycles BlockBounds::together(double steps, double blocks) const {
  const double others = blocks - 1;
  const double rest = std::max(steps - 1, 0.0);
  const Cycles last_block = others * stagger(steps) + loop(rest, pace(1));
  if (queueing_) {
    const Cycles loop = rest * std::max(pace(blocks), blocks * busy(Resource::dram).per_step);
    return std::max(one_step_ + *queueing_ * blocks / blocks_ + loop, blocks * busiest(steps, 0, resource_count));
  }
  const Cycles crowded = std::max(others * longest_turn_ - collisions_, 0.0) + rest * pace(blocks);
  // Once the pipeline runs, it waits out its latency while it waits for DRAM.
  const Cycles dram_step = blocks * busy(Resource::dram).per_step;
  const Cycles streaming = others * busy(Resource::dram).at(1) +
                           std::max(std::min(rest, stages_ - 1.0) * dram_step, rest * dram_step - load_latency_);
  return std::max(one_step_ + std::max({last_block, crowded, streaming}), blocks * busiest(steps, 0, resource_count));
}

Cycles BlockBounds::opening(double steps, double later_waves) const {
  const Cycles in_turn = std::max(queueing_.value_or(0) - blocks_ * longest_turn_, 0.0);
  return std::max(together(steps) - in_turn / 2 * std::min(later_waves, 1.0),
                  blocks_ * busiest(steps, 0, resource_count));
}

Cycles BlockBounds::round(double steps) const {
  const Cycles full = blocks_ * busiest(steps, 0, sm_resource_count);
  if (persistent_) {
    // Loads run ahead into the next tile, so a full buffer covers as much of the change of tile.
    const Cycles period = std::max(pace(blocks_), slot_period_);
    return std::max({full, slowest_role_.at(steps), hand_over_, lone_tile_ + (steps - 1) * period,
                     steps * period + std::max(slowest_role_.fixed - stages_ * period, 0.0)});
  }
  // The blocks stay a few steps apart, so for that many each runs beside the others' changes of tile.
  const double rest = std::max(steps - 1, 0.0);
  const double apart = std::min(rest, stages_ / 2.0);
  const Cycles crowded = apart * pace(1) + (rest - apart) * pace(blocks_);
  return std::max(full, one_step_ + std::max(loop(rest, pace(1)), crowded));
}

Cycles BlockBounds::in_turn(double steps) const {
  if (steps > 1) return 0;
  const Cycles on_units = blocks_ * busiest(steps, 0, static_cast<std::size_t>(Resource::load_link));
  const Cycles in_dram = blocks_ * busy(Resource::dram).at(steps);
  return nearly_the_longer(on_units, in_dram);
}

Cycles BlockBounds::stagger(double steps) const {
  return std::min<double>(steps, stages_) * std::max(busy(Resource::load_link).per_step, busy(Resource::dram).per_step);
}

Cycles BlockBounds::busiest(double steps, std::size_t first, std::size_t end) const {
  Cycles most = 0;
  for (std::size_t resource = first; resource < end; ++resource)
    most = std::max(most, busy(static_cast<Resource>(resource)).at(steps));
  return most;
}

/// Of a step, with all the data there.
Cycles BlockBounds::pace(double blocks) const {
  const Cycles sharp = std::max(blocks * busiest_step_, slowest_role_.per_step);
  if (blocks <= 1 || queueing_) return sharp;
  // Where a step's actions are bound by different units, one block's often holds up another's.
  const double mixed = std::clamp(4 * (turns_of_a_step_ / busiest_step_ - 1), 0.0, 1.0);
  // Two blocks that pause twice in a step do so together about every other time. A third block fills the gap.
  constexpr double pausing_together = 0.5;  // hand-set
  const double in_pairs = asynchronous_ ? 0 : std::max(1 - std::abs(blocks - 2), 0.0);
  const Cycles pausing = blocks * busiest_step_ + in_pairs * second_pause_ * pausing_together;
  if (mixed == 0) return std::max(sharp, pausing);
  return std::lerp(std::max(sharp, pausing),
                   (asynchronous_ ? in_series : nearly_the_longer)(blocks * busiest_step_, slowest_role_.per_step),
                   mixed);
}

/// The steps after the first. Each waits for its slot to come round, so they come in bursts of a buffer.
Cycles BlockBounds::loop(double steps, Cycles pace) const {
  const double whole_steps = std::floor(steps);
  const double in_whole_turns = std::floor(whole_steps / stages_) * stages_;
  const Cycles period = std::max(pace, slot_period_);
  return (in_whole_turns + steps - whole_steps) * period + (whole_steps - in_whole_turns) * pace;
}

}  // namespace tilecast
