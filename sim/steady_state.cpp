#include "sim/steady_state.hpp"

#include <algorithm>
#include <cmath>

namespace tilecast {
namespace {

constexpr double same_within = 1e-3;
constexpr Count averaging_lap_steps = 128;  // a lap this long is typical even if the loops never repeat exactly

}  // namespace

SteadyState::SteadyState(const Program& program) {
  for (const Action* action : program.actions) {
    if (action->phase == Phase::loop && action->fills != no_buffer) {
      shortest_lap_ = std::max<Count>(shortest_lap_, program.stages[action->fills]);
    }
  }
}

const Lap* SteadyState::observe(std::span<const Block> blocks, Cycles now, const Counters& counters) {
  if (watching_ && ++steps_seen_ < lap_steps_) return nullptr;
  if (std::ranges::any_of(blocks, [](const Block& block) { return !block.retired() && block.skippable_steps() < 0; })) {
    reset();
    return nullptr;
  }
  if (!watching_) {
    watching_ = true;
    lap_steps_ = shortest_lap_;
    laps_seen_ = 0;
    start_lap(blocks, now, counters);
    return nullptr;
  }

  bool repeats = laps_seen_ > 0 && std::abs(now - started_ - lap_.cycles) <= same_within * lap_.cycles;
  lap_.cycles = now - started_;
  lap_.steps.resize(blocks.size());
  for (std::size_t index = 0; index < blocks.size(); ++index) {
    const Count steps = blocks[index].step() - steps_at_start_[index];
    repeats = repeats && (blocks[index].retired() || steps == lap_steps_);
    lap_.steps[index] = steps;
  }
  for (std::size_t resource = 0; resource < resource_count; ++resource) {
    lap_.added.busy[resource] = counters.busy[resource] - at_start_.busy[resource];
  }
  lap_.added.working = counters.working - at_start_.working;
  if (repeats || lap_steps_ >= averaging_lap_steps) {
    reset();
    return &lap_;
  }
  if (++laps_seen_ == 3) {
    lap_steps_ *= 2;
    laps_seen_ = 0;
  }
  start_lap(blocks, now, counters);
  return nullptr;
}

void SteadyState::start_lap(std::span<const Block> blocks, Cycles now, const Counters& counters) {
  steps_seen_ = 0;
  started_ = now;
  at_start_ = counters;
  steps_at_start_.resize(blocks.size());
  std::ranges::transform(blocks, steps_at_start_.begin(), &Block::step);
}

}  // namespace tilecast
