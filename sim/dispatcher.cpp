#include "sim/dispatcher.hpp"

#include <algorithm>

namespace tilecast {
namespace {

// Equal tiles let all SMs be simulated as one, so their samples can be long.
constexpr Count uniform_sample_waves = 16;
constexpr Count ragged_sample_waves = 2;
constexpr Count closing_waves = 2;          // simulated after the last skip
constexpr Count skips_in_long_pattern = 6;  // where a sample cannot hold one period of the tiles' lengths

double fixed_steps(const CostedLaunch& costed, double clock_mhz) {
  Cycles fixed = 0;
  Cycles step = 0;
  auto cost = costed.costs.begin();
  for (const Role& role : costed.launch.roles) {
    Cycles role_step = 0;
    for (const Action& action : role.actions) {
      const Demand demand = (cost++)->demand({clock_mhz, 1.0 * costed.placement.sms, Wave::later});
      (action.phase == Phase::loop ? role_step : fixed) += demand.duration;
    }
    step = std::max(step, role_step);
  }
  return step > 0 ? fixed / step : 0;
}

}  // namespace

Dispatcher::Dispatcher(const CostedLaunch& costed, double clock_mhz, bool skip_ahead)
    : grid_(costed.launch.grid), placement_(costed.placement), fixed_steps_(fixed_steps(costed, clock_mhz)) {
  if (skip_ahead) plan_sample(placement_.slots * (placement_.pattern.uniform() ? uniform_sample_waves / 2 : 1));
}

void Dispatcher::plan_sample(Count from) {
  const TilePattern& pattern = placement_.pattern;
  Count tiles = placement_.slots * (pattern.uniform() ? uniform_sample_waves : ragged_sample_waves);
  if (pattern.period <= tiles) tiles = round_up(tiles, pattern.period);
  sample_ = {from, from + tiles, tiles};
}

Ticket Dispatcher::take(Count count) {
  const Count tile = next_;
  next_ += count;
  const Count steps = placement_.pattern.uniform() ? static_cast<Count>(placement_.pattern.longest_steps)
                                                   : grid_.steps_of(grid_.position(tile)).count;
  return {tile, steps, tile < placement_.slots ? Wave::first : Wave::later};
}

std::optional<GridSkipEvent> Dispatcher::finish(const Block::Finished& tile, Count count) {
  if (tile.ticket.tile < sample_.begin || tile.ticket.tile >= sample_.end) return std::nullopt;
  sample_.steps += count * (tile.ticket.steps + fixed_steps_);
  sample_.cycles += count * (tile.end - tile.start);
  sample_.running -= count;
  if (sample_.running > 0) return std::nullopt;

  // Skipping whole waves and whole periods leaves the end of the grid as it would have been.
  const TilePattern& pattern = placement_.pattern;
  const bool whole_periods = pattern.period <= sample_.end - sample_.begin;
  Count tiles = tiles_left() - closing_waves * placement_.slots;
  if (!whole_periods) tiles = std::min(tiles, placement_.tiles / skips_in_long_pattern);
  tiles -= tiles % (pattern.uniform() ? placement_.slots : whole_periods ? pattern.period : 1);
  if (tiles <= 0) return std::nullopt;

  const double steps = pattern.steps_before(next_ + tiles) - pattern.steps_before(next_) + tiles * fixed_steps_;
  const Cycles cycles = sample_.cycles / sample_.steps * steps / placement_.slots;
  next_ += tiles;
  skipped_cycles_ += cycles;
  sample_ = {};
  if (!whole_periods) plan_sample(next_);
  return GridSkipEvent{tile.end, tiles, cycles};
}

}  // namespace tilecast
