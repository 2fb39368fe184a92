#include "sim/dispatcher.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "sim/multiprocessor.hpp"

namespace tilecast {
namespace {

/// In turns: the waves that pass while the longest tile runs.
struct SkipRule {
  double shortest_grid = 0;  ///< that is not played in full
  double opening = 0;
  double sample = 0;
  double closing = 0;
};

// Equal tiles let all SMs be simulated as one, so their samples can be long. Tiles of all lengths, as under a causal
// mask, scatter the SMs within a turn. In other grids the blocks of an SM can stay in lockstep for hundreds of turns.
constexpr SkipRule equal_tiles{64, 24, 24, 8};
constexpr SkipRule scattering_tiles{24, 1.5, 2, 2};
constexpr SkipRule other_tiles{300, 100, 100, 2};
constexpr double least_share_of_a_sample = 0.33;  // of equal tiles, however small the budget
constexpr double causal_turn_waves = 2;

constexpr double affordable_steps = 3e6;  // half a second at the worst
constexpr double actions_in_such_a_step = 16;
constexpr double steps_to_settle = 24;
constexpr double crowded_cost = 12;  // the loops of many unlike blocks never settle, and their number evens them out
constexpr double longest_turn_waves = 8;
constexpr Count most_measured_tiles = 1 << 16;

double fixed_steps(const CostedLaunch& costed, double clock_mhz) {
  Cycles fixed = 0;
  Cycles step = 0;
  auto cost = costed.costs.begin();
  for (const PricedRole& role : costed.launch.roles) {
    Cycles role_step = 0;
    for (const PricedAction& action : role.actions) {
      const Demand demand = (cost++)->demand({clock_mhz, 1.0 * costed.placement.sms, Wave::later});
      (action.phase == Phase::loop ? role_step : fixed) += demand.duration;
    }
    step = std::max(step, role_step);
  }
  return step > 0 ? fixed / step : 0;
}

/// About the time that a CPU takes to play a wave of equal tiles.
double wave_us(const CostedLaunch& costed) {
  const double blocks = costed.placement.occupancy.blocks_per_sm;
  double actions = 0;
  for (const ActionCost& cost : costed.costs) actions += std::min(cost.runs, cost.copies * steps_to_settle);
  return blocks * actions * action_us(costed);
}

/// The tiles that can be played in a short time. Whenever one ends, all the loops on its SM have to settle anew, and a
/// step costs more the more actions it has, and the more blocks and roles there are to choose from.
double affordable_tiles(const PricedLaunch& launch, const Placement& placement) {
  const double blocks = placement.occupancy.blocks_per_sm;
  const double settling = blocks * std::max(steps_to_settle * blocks, 2.0 * std::ranges::max(launch.stages));
  const double groups = std::ranges::max_element(launch.roles, {}, &PricedRole::copies)->copies;
  double actions = 0;
  for (const PricedRole& role : launch.roles) actions += std::ssize(role.actions);
  const double step_cost = std::max(actions / actions_in_such_a_step, 1.0) * (1 + groups) / 2 *
                           (1 + (blocks + groups) / 16) *
                           (placement.pattern.uniform() ? 1 : std::clamp(blocks - 2, 1.0, crowded_cost));
  const double alike = placement.pattern.uniform() ? placement.sms : 1;
  return alike * affordable_steps / std::min(placement.pattern.mean_steps + 2, settling) / step_cost;
}

}  // namespace

Count scattered(Count index, Count bound) {
  constexpr std::uint64_t golden_ratio = 0x9E3779B97F4A7C15;
  return static_cast<Count>((static_cast<std::uint64_t>(index) * golden_ratio >> 11) * 0x1p-53 * bound);
}

Dispatcher::Dispatcher(const CostedLaunch& costed, double clock_mhz, const SimulatorOptions& options)
    : launch_(costed.launch),
      placement_(costed.placement),
      fixed_steps_(fixed_steps(costed, clock_mhz)),
      block_cycles_(costed.block_us * clock_mhz),
      played_tiles_(placement_.tiles) {
  if (options.skip_ahead)
    plan_skips(options.budget_us && placement_.pattern.uniform() ? *options.budget_us / wave_us(costed) : never);
  if (placement_.pattern.uniform()) {
    group_size_ = placement_.sms;
  } else if (options.skip_ahead) {
    group_size_ =
        static_cast<int>(std::min<double>(1 + played_tiles_ / affordable_tiles(launch_, placement_), placement_.sms));
  }
}

void Dispatcher::plan_skips(double waves_in_budget) {
  const TilePattern& pattern = placement_.pattern;
  const double turn_waves = pattern.longest_steps / pattern.mean_steps;
  const auto tiles_in = [&](double turns) {
    return static_cast<Count>(std::ceil(turns * std::min(turn_waves, longest_turn_waves))) * placement_.slots;
  };
  const bool scatters = std::abs(turn_waves - causal_turn_waves) <= 0.3 && pattern.period <= 2 * placement_.slots;
  SkipRule rule = pattern.uniform() ? equal_tiles : scatters ? scattering_tiles : other_tiles;
  // Persistent blocks take long to use up what they have loaded ahead and the bandwidth that they have saved.
  if (waves_in_budget < rule.shortest_grid && !launch_.persistent) {
    const double share = std::max(waves_in_budget / rule.shortest_grid, least_share_of_a_sample);
    rule = {share * rule.shortest_grid, share * rule.opening, share * rule.sample, share * rule.closing};
  }
  const double affordable = affordable_tiles(launch_, placement_);
  if (placement_.tiles <= affordable && placement_.waves() < rule.shortest_grid * turn_waves) return;
  const double shrinking = std::min(affordable / 6 / tiles_in(rule.opening + rule.sample), 1.0);
  rule.opening = std::max(shrinking * rule.opening, scattering_tiles.opening);
  rule.sample = std::max(shrinking * rule.sample, scattering_tiles.sample);

  // A persistent block's loads can be whole tiles ahead of its work, and the sample must not see them start or stop.
  const int stages = launch_.persistent ? std::ranges::max(launch_.stages) : 0;
  const Count read_ahead = static_cast<Count>(stages / pattern.mean_steps) * placement_.slots;

  // Skipping whole waves of equal tiles, or whole periods of others, leaves the end of the grid as it would have been.
  const Count unit = pattern.uniform() ? placement_.slots : pattern.period;
  const Count first = tiles_in(rule.opening) + read_ahead;
  const Count middle = placement_.tiles - first - tiles_in(rule.closing) - read_ahead;
  const Count rest = std::max<Count>(middle, 0) % unit;
  if (pattern.period <= tiles_in(rule.sample)) {
    add_stretch(first + rest, middle - rest, round_up(tiles_in(rule.sample), unit));
  } else {
    add_stretch(first, rest, tiles_in(rule.sample));
    add_stretch(first + rest, middle - rest, tiles_in(rule.sample));
  }
  // With one block on an SM a tile's time follows from its steps, so what the skip does to the end can be worked out.
  if (!stretches_.empty() && !pattern.uniform() && placement_.tiles <= most_measured_tiles &&
      placement_.occupancy.blocks_per_sm == 1) {
    stretches_.back().later_end = ragged_end(placement_.tiles, [&](Count tile) { return tile; }) -
                                  ragged_end(played_tiles_, [&](Count index) { return played(index).tile; });
  }
}

/// The steps by which the last slot outlasts the mean one, if every step takes the same time.
double Dispatcher::ragged_end(Count tiles, const std::function<Count(Count)>& tile_at) const {
  std::vector<double> ends(placement_.slots);
  for (Count index = 0; index < tiles; ++index) {
    std::ranges::pop_heap(ends, std::greater{});
    ends.back() += steps_of(tile_at(index)) + fixed_steps_;
    std::ranges::push_heap(ends, std::greater{});
  }
  return std::ranges::max(ends) - std::reduce(ends.begin(), ends.end()) / placement_.slots;
}

void Dispatcher::add_stretch(Count first, Count tiles, Count sample) {
  if (tiles <= sample) return;
  Stretch& stretch = stretches_.emplace_back(Stretch{first, tiles, sample});
  const Count measured = std::min({tiles, placement_.pattern.period, most_measured_tiles});
  for (Count index = 0; index < measured; ++index) {
    stretch.mean_steps += 1.0 * steps_of(sampled_tile(stretch, index, measured)) / measured;
  }
  played_tiles_ -= tiles - sample;
}

Count Dispatcher::steps_of(Count tile) const {
  const TilePattern& pattern = placement_.pattern;
  return pattern.uniform() ? static_cast<Count>(pattern.longest_steps)
                           : launch_.grid.steps_of(launch_.grid.position(tile)).count;
}

/// A sample is the stretch's first tiles if it holds a period, and is spread over one if it does not.
Count Dispatcher::sampled_tile(const Stretch& stretch, Count index, Count samples) const {
  const Count covered = std::min(stretch.tiles, placement_.pattern.period);
  if (covered <= samples) return stretch.first + index;
  const double spacing = 1.0 * covered / samples;
  return stretch.first + static_cast<Count>(index * spacing) + scattered(index, static_cast<Count>(spacing));
}

/// The tile that is played in some place of the order, without its steps.
Ticket Dispatcher::played(Count index) const {
  for (int sample = 0; sample < std::ssize(stretches_) && index >= stretches_[sample].first; ++sample) {
    const Stretch& stretch = stretches_[sample];
    if (index < stretch.first + stretch.sample) {
      return {.tile = sampled_tile(stretch, index - stretch.first, stretch.sample), .sample = sample};
    }
    index += stretch.tiles - stretch.sample;
  }
  return {.tile = index};
}

Ticket Dispatcher::take(Count count) {
  Ticket ticket = played(handed_out_);
  if (count > 1 && !placement_.pattern.uniform())
    ticket.tile = played(handed_out_ + scattered(handed_out_, count)).tile;
  ticket.steps = steps_of(ticket.tile);
  ticket.wave = handed_out_ < placement_.slots ? Wave::first : Wave::later;
  ticket.dispatched_at = std::ceil(handed_out_ * block_cycles_);
  handed_out_ += count;
  if (ticket.sample != no_sample) stretches_[ticket.sample].running += count;
  return ticket;
}

std::optional<GridSkipEvent> Dispatcher::finish(const Block::Finished& tile, Count count) {
  if (tile.ticket.sample == no_sample) return std::nullopt;
  Stretch& stretch = stretches_[tile.ticket.sample];
  stretch.running -= count;
  stretch.finished += count;
  stretch.steps += count * (tile.ticket.steps + fixed_steps_);
  stretch.cycles += count * (tile.end - tile.start);
  if (stretch.running > 0 || played(handed_out_).sample == tile.ticket.sample) return std::nullopt;

  const Count skipped = stretch.tiles - stretch.sample;
  const double steps = (skipped + stretch.finished) * (stretch.mean_steps + fixed_steps_) - stretch.steps;
  const Cycles cycles = std::max(steps / placement_.slots + stretch.later_end, 0.0) * stretch.cycles / stretch.steps;
  skipped_cycles_ += cycles;
  return GridSkipEvent{tile.end, skipped, cycles};
}

}  // namespace tilecast
