#include "model/engine/closed_form.hpp"

#include <algorithm>
#include <cmath>

namespace tilecast {
namespace {

/// A cost that has a part for each tile and a part for each step.
struct Linear {
  Cycles fixed = 0;
  Cycles per_step = 0;

  Cycles& part(Phase phase) { return phase == Phase::loop ? per_step : fixed; }
  Cycles at(double steps) const { return fixed + steps * per_step; }
};

/// The bounds on a block's pace in one situation.
class BlockBounds {
 public:
  BlockBounds(const CostedLaunch& costed, const Situation& situation);

  /// From the start to the end of `blocks` blocks that start together on an SM.
  Cycles together(double blocks, double steps) const {
    const double rest = std::max(steps - 1, 0.0);
    return one_step_ + (blocks - 1) * busiest(1) + loop(blocks, rest);
  }

  /// From the end of one round of `blocks` tiles to the end of the next.
  Cycles round(double blocks, double steps) const {
    const Cycles full = blocks * busiest(steps);
    if (!persistent_) return std::max(full, one_step_ + loop(blocks, std::max(steps - 1, 0.0)));
    // Loads run ahead into the next tile, so a full buffer covers as much of the change of tile.
    const Cycles pace = period(blocks);
    return std::max({full, slowest_role_.at(steps), hand_over_,
                     steps * pace + std::max(slowest_role_.fixed - stages_ * pace, 0.0)});
  }

  /// The share of the chip's write and DRAM bandwidth that a tile needs.
  Cycles on_chip(double steps) const { return std::max(busy_[sm_resource_count].at(steps), busy_.back().at(steps)); }

  Cycles working(double steps) const { return working_.at(steps); }

 private:
  Cycles busiest(double steps) const {
    Cycles most = 0;
    for (std::size_t resource = 0; resource < binding_resources_; ++resource) {
      most = std::max(most, busy_[resource].at(steps));
    }
    return most;
  }

  Cycles unbuffered_period(double blocks) const { return std::max(blocks * busiest_step_, slowest_role_.per_step); }
  Cycles period(double blocks) const { return std::max(unbuffered_period(blocks), slot_period_); }

  /// The first loads all start at once. Only the steps after them wait for a slot to come round.
  Cycles loop(double blocks, double steps) const {
    const double refills = std::max(steps - (stages_ - 1) / 2.0, 0.0) * (steps >= stages_);
    return (steps - refills) * unbuffered_period(blocks) + refills * period(blocks);
  }

  bool persistent_;
  std::size_t binding_resources_;
  std::array<Linear, resource_count> busy_{};
  Linear slowest_role_;
  Linear working_;
  Cycles one_step_ = 0;      ///< the critical path of a lone tile of one step
  Cycles busiest_step_ = 0;  ///< on any one resource
  Cycles slot_period_ = 0;   ///< a slot's round trip over the number of slots
  Cycles hand_over_ = 0;     ///< the same for buffers that turn once for each tile
  int stages_ = 1;
};

BlockBounds::BlockBounds(const CostedLaunch& costed, const Situation& situation)
    : persistent_(costed.launch.persistent),
      // After the first wave, SMs have drifted apart and borrow what the others leave of the chip's bandwidth.
      binding_resources_(situation.wave == Wave::first ? resource_count : sm_resource_count) {
  std::array<Cycles, max_buffers> filled_at{};
  std::array<Cycles, max_buffers> fill_time{};
  std::array<Cycles, max_buffers> taken_at{};
  auto cost = costed.costs.begin();
  for (const Role& role : costed.launch.roles) {
    Linear chain;
    Cycles now = 0;
    Cycles link_free = 0;
    Cycles queued = 0;
    for (const Action& action : role.actions) {
      const Demand demand = (cost++)->demand(situation);
      Cycles service = demand.duration;
      Cycles busiest_resource = 0;
      for (std::size_t resource = 0; resource < resource_count; ++resource) {
        busy_[resource].part(action.phase) += role.copies * demand.busy[resource];
        if (resource < binding_resources_) busiest_resource = std::max(busiest_resource, demand.busy[resource]);
      }
      service = std::max(service, busiest_resource);
      queued = std::max(queued, (role.copies - 1) * busiest_resource);
      if (action.kind == Action::Kind::work) working_.part(action.phase) += role.copies * service;

      if (action.takes != no_buffer) {
        taken_at[action.takes] = now = std::max(now, filled_at[action.takes]);
      }
      if (const int freed = action.freed_buffer(); freed != no_buffer) {
        const int stages = costed.launch.stages[freed];
        Cycles& bound = action.phase == Phase::loop ? slot_period_ : hand_over_;
        bound = std::max(bound, (fill_time[freed] + now + service - taken_at[freed]) / stages);
        if (action.phase == Phase::loop) stages_ = std::max(stages_, stages);
      }
      const bool asynchronous = action.kind == Action::Kind::load && action.fills != no_buffer;
      if (asynchronous) {
        link_free = std::max(link_free, now) + service;
      } else {
        now += service + demand.latency;
        chain.part(action.phase) += service + demand.latency;
      }
      if (action.fills != no_buffer) {
        filled_at[action.fills] = asynchronous ? link_free + demand.latency : now;
        fill_time[action.fills] =
            (action.phase == Phase::loop ? demand.duration + demand.queueing : service) + demand.latency;
      }
    }
    one_step_ = std::max(one_step_, now + queued);
    if (chain.per_step > slowest_role_.per_step) slowest_role_ = chain;
    hand_over_ = std::max(hand_over_, chain.fixed);
  }
  for (std::size_t resource = 0; resource < binding_resources_; ++resource) {
    busiest_step_ = std::max(busiest_step_, busy_[resource].per_step);
  }
}

/// Tiles that run at the same time, as the fullest SM sees them.
struct WaveShape {
  double blocks = 0;   ///< on the fullest SM
  double sharers = 0;  ///< the chip's bandwidth goes to SMs in proportion to their blocks
  double sms = 0;      ///< that have a block

  WaveShape(Count tiles, int usable_sms)
      : blocks(ceil_div(tiles, usable_sms)), sharers(tiles / blocks), sms(std::min<Count>(tiles, usable_sms)) {}
};

struct Span {
  Cycles cycles = 0;
  Cycles occupied = 0;
};

Span one_wave(const Placement& placement, const BlockBounds& first) {
  const WaveShape wave(placement.tiles, placement.sms);
  const TilePattern& pattern = placement.pattern;
  const Cycles mean = first.together(wave.blocks, pattern.mean_steps);
  if (pattern.uniform()) return {mean, wave.sms * first.together(placement.tiles / wave.sms, pattern.mean_steps)};
  // The longest tile has company for as long as a mean tile lasts, and the SM to itself afterwards.
  return {mean + first.together(1, pattern.longest_steps) - first.together(1, pattern.mean_steps), wave.sms * mean};
}

/// How long the last tiles of unequal length outlast an even spread of the work, and how early the mean SM ends.
Cycles ragged_end(const Placement& placement, const BlockBounds& later, Cycles mean_round) {
  const TilePattern& pattern = placement.pattern;
  const double blocks = placement.occupancy.blocks_per_sm;
  Cycles unfinished = 0;  // of a slot's tile, when the last tile is dispatched
  for (const TileClass& tiles : pattern.classes) {
    const Cycles length = later.round(blocks, tiles.steps);
    unfinished += tiles.tiles / pattern.period * length * length / (2 * mean_round);
  }
  Cycles last_end = 0;
  double tiles_behind = pattern.period;
  for (const TileClass& tiles : pattern.classes) {
    tiles_behind -= tiles.tiles;
    const Cycles shared = later.round(blocks, tiles.steps);
    const Cycles left = shared - tiles_behind / placement.slots * mean_round;
    const Cycles alone = std::max(left - unfinished, 0.0);
    last_end = std::max(last_end, left - alone * (1 - later.round(1, tiles.steps) / shared));
  }
  return std::max(last_end - unfinished, 0.0);
}

Span many_waves(const CostedLaunch& costed, const BlockBounds& first, double clock_mhz) {
  const Placement& placement = costed.placement;
  const double steps = placement.pattern.mean_steps;
  const double blocks = placement.occupancy.blocks_per_sm;
  const double sms = placement.sms;
  const BlockBounds later(costed, {clock_mhz, sms, Wave::later, blocks});
  const Cycles opening = first.together(blocks, steps);
  const Cycles round = later.round(blocks, steps);
  const double later_waves = static_cast<double>(placement.tiles - placement.slots) / placement.slots;
  const Cycles chip_bound = opening + later_waves * blocks * later.on_chip(steps);

  if (!placement.pattern.uniform()) {
    const Cycles even = std::max(opening + later_waves * round, chip_bound);
    return {std::max(even + ragged_end(placement, later, round), first.together(1, placement.pattern.longest_steps)),
            sms * even};
  }
  const Cycles full_waves = opening + std::floor(later_waves) * std::max(round, blocks * later.on_chip(steps));
  const Count tail_tiles = placement.tiles % placement.slots;
  if (tail_tiles == 0) return {full_waves, sms * full_waves};
  const WaveShape tail(tail_tiles, placement.sms);
  const Cycles tail_round =
      BlockBounds(costed, {clock_mhz, tail.sharers, Wave::later, tail.blocks}).round(tail.blocks, steps);
  const Cycles cycles = std::max(full_waves + tail_round, chip_bound);
  return {cycles, sms * full_waves + tail.sms * (cycles - full_waves)};
}

}  // namespace

LaunchTiming closed_form(const CostedLaunch& costed, double clock_mhz) {
  const Placement& placement = costed.placement;
  const WaveShape opening(placement.first_wave_tiles(), placement.sms);
  const BlockBounds first(costed, {clock_mhz, opening.sharers, Wave::first, opening.blocks});
  const Span span = placement.waves() == 1 ? one_wave(placement, first) : many_waves(costed, first, clock_mhz);
  return {span.cycles, span.occupied,
          std::min(placement.tiles * first.working(placement.pattern.mean_steps), span.occupied)};
}

}  // namespace tilecast
