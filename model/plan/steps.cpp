#include "model/plan/steps.hpp"

#include <algorithm>
#include <bit>
#include <memory>

namespace tilecast {
namespace {

constexpr Count floor_div(Count value, Count divisor) {
  if ((divisor & (divisor - 1)) == 0) return value >> std::countr_zero(static_cast<std::uint64_t>(divisor));
  return value / divisor - (value % divisor < 0 ? 1 : 0);
}

Count value_at(const StepBound& bound, const TilePosition& tile) {
  return bound.value.offset + bound.value.times[Affine::x] * tile[0] + bound.value.times[Affine::y] * tile[1];
}

bool reads_y(const std::vector<StepBound>& bounds) {
  return std::ranges::any_of(bounds, [](const StepBound& bound) { return bound.value.times[Affine::y] != 0; });
}

StepRange range_of(const Steps& steps, Count sharers, TilePosition tile) {
  Count begin = 0;
  if (steps.neighbours > 1) tile[0] /= steps.neighbours;
  Count end = steps.table.empty() ? steps.count : std::min(steps.table[tile[0]], steps.count);
  for (const StepBound& bound : steps.from)
    begin = std::max(begin, steps.unit * floor_div(value_at(bound, tile), bound.divisor));
  for (const StepBound& bound : steps.to)
    end = std::min(end, steps.unit * -floor_div(-value_at(bound, tile), bound.divisor));
  if (steps.split && end > begin) {
    const Count length = ceil_div(end - begin, sharers);
    begin += tile[1] * length;
    end = std::min(end, begin + length);
  }
  return {std::min(begin, steps.count - 1), std::max<Count>(end - begin, 1)};
}

}  // namespace

TileGrid tile_grid_of(const Grid& grid) {
  const Steps& steps = grid.steps;
  TileGrid tiles{grid.tiles, grid.raster_group.value_or(max_count), steps.count};
  if (steps.from.empty() && steps.to.empty() && steps.table.empty() && !steps.split) return tiles;
  tiles.range = [kept = std::make_shared<const Steps>(steps), sharers = grid.tiles[1]](const TilePosition& tile) {
    return range_of(*kept, sharers, tile);
  };
  tiles.range_axes = steps.split || reads_y(steps.from) || reads_y(steps.to) ? 2 : 1;
  const auto reads_x = [](const StepBound& bound) { return bound.value.times[Affine::x] != 0; };
  tiles.irregular = steps.table.empty() ? 0 : steps.neighbours;
  tiles.peaks = std::ranges::any_of(steps.from, reads_x) && std::ranges::any_of(steps.to, reads_x);
  return tiles;
}

double share_at_last_step(const TileGrid& grid) {
  if (!grid.range) return 1;
  constexpr Count most_samples = 32;
  const Count along_x = std::min(grid.extent[0], most_samples);
  const Count along_y = grid.range_axes > 1 ? grid.extent[1] : 1;
  const auto ends_there = [&](Count x, Count y) {
    const StepRange steps = grid.range({x, y});
    return steps.first + steps.count == grid.steps;
  };
  double there = 0;
  for (Count sample = 0; sample < along_x; ++sample)
    there += ends_there(static_cast<Count>((sample + 0.5) / along_x * grid.extent[0]), along_y - 1) ? 1 : 0;
  return there / along_x / along_y;
}

}  // namespace tilecast
