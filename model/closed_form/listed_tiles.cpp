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

/// Its times are those of the whole tile. A step need not add to them: the change of tile can bound a persistent block.
struct RunningTile {
  double left = 0;  ///< as a share of the tile
  Cycles alone = 0;
  Cycles for_each_on_sm = 0;
  Cycles for_each_on_chip = 0;
  Cycles length = 0;  ///< in its present company
};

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
  const double mean_steps = placement.pattern.mean_steps;
  const double on_chip = lone.on_chip(mean_steps) / lasting / std::max(crowded.at(mean_steps), 1.0);

  Count dealt = 0;
  const auto next = [&]() -> RunningTile {
    if (dealt == placement.tiles) return {};
    const double steps = grid.steps_of(grid.position(dealt++)).count;
    return {1, std::max(alone.at(steps), 1.0), crowded.at(steps) / blocks, crowded.at(steps) * on_chip};
  };
  std::vector<RunningTile> tiles(slots);
  std::vector<int> residents(sms);
  for (Count slot = 0; slot < slots; ++slot) {
    tiles[slot] = next();
    ++residents[slot % sms];
  }
  Cycles now = std::max({lone.together(1) - alone.at(1), full.together(1) - crowded.at(1), 0.0});
  for (Count running = slots; running > 0;) {
    Cycles until = HUGE_VAL;
    for (Count slot = 0; slot < slots; ++slot) {
      RunningTile& tile = tiles[slot];
      if (tile.left == 0) continue;
      tile.length =
          std::max({tile.alone, tile.for_each_on_sm * residents[slot % sms], tile.for_each_on_chip * running});
      until = std::min(until, tile.left * tile.length);
    }
    now += until;
    for (Count slot = 0; slot < slots; ++slot) {
      RunningTile& tile = tiles[slot];
      if (tile.left == 0) continue;
      tile.left -= until / tile.length;
      if (tile.left <= 1e-9) tile = next();
      if (tile.left > 0) continue;
      --residents[slot % sms];
      --running;
    }
  }
  return now;
}

}  // namespace tilecast
