#include "model/closed_form/listed_tiles.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

// Tiles are dealt out in turn. Each goes at the pace that its SM's company and the chip's bandwidth allow at the time.
namespace tilecast {
namespace {

constexpr Count most_dealt_tiles = 2560;
constexpr double uneven = 1.2;  // hand-set: the longest tile over the mean one

LinearCost cost_by_steps(const BlockBounds& bounds, double steps) {
  const Cycles step = bounds.round(steps + 1) - bounds.round(steps);
  return {std::max(bounds.round(steps) - steps * step, 0.0), step};
}

}  // namespace

bool has_few_listed_tiles(const CostedLaunch& costed) {
  const Placement& placement = costed.placement;
  return costed.launch.grid.irregular > 0 && placement.tiles <= most_dealt_tiles &&
         placement.pattern.longest_steps > uneven * placement.pattern.mean_steps;
}

Cycles listed_span(const BlockOutline& outline, double clock_mhz) {
  const TileGrid& grid = outline.costed.launch.grid;
  const Placement& placement = outline.costed.placement;
  const double longest = placement.pattern.longest_steps;
  const Count slots = placement.first_wave_tiles();
  const Count sms = std::min<Count>(placement.sms, slots);
  const double blocks = ceil_div(slots, sms);
  const double lasting = std::max(sms * placement.pattern.mean_steps / longest, 1.0);  // SMs beside the longest tile
  const Wave wave = placement.waves() == 1 ? Wave::first : Wave::later;
  const BlockBounds lone(outline, {clock_mhz, lasting, wave});
  const BlockBounds full(outline, {clock_mhz, lasting, wave, blocks});
  const LinearCost alone = cost_by_steps(lone, longest);
  const LinearCost crowded = cost_by_steps(full, longest);
  const double fixed_steps = crowded.fixed / crowded.per_step;
  const Cycles on_chip =
      lone.on_chip(placement.pattern.mean_steps) / (placement.pattern.mean_steps + fixed_steps) / lasting;

  Count dealt = 0;
  const auto next = [&] {
    return dealt < placement.tiles ? grid.steps_of(grid.position(dealt++)).count + fixed_steps : 0;
  };
  std::vector<double> left(slots);
  std::vector<Cycles> pace(slots);
  std::vector<int> residents(sms);
  for (Count slot = 0; slot < slots; ++slot) {
    left[slot] = next();
    ++residents[slot % sms];
  }
  Cycles now = std::max(lone.together(1) - alone.per_step * (1 + fixed_steps), 0.0);
  for (Count running = slots; running > 0;) {
    Cycles until = HUGE_VAL;
    for (Count slot = 0; slot < slots; ++slot) {
      if (left[slot] == 0) continue;
      pace[slot] = std::max({alone.per_step, crowded.per_step * residents[slot % sms] / blocks, on_chip * running});
      until = std::min(until, left[slot] * pace[slot]);
    }
    now += until;
    for (Count slot = 0; slot < slots; ++slot) {
      if (left[slot] == 0 || (left[slot] -= until / pace[slot]) > 1e-6 || (left[slot] = next()) > 0) continue;
      --residents[slot % sms];
      --running;
    }
  }
  return now;
}

}  // namespace tilecast
