#include "model/plan/tile_grid.hpp"

#include <algorithm>
#include <cassert>

namespace tilecast {
namespace {

// A long axis is summarised by this many runs of tiles. Lengths change linearly along an axis but for a kink or two,
// so the mean of a run's ends is nearly exact.
constexpr Count runs_on_first_axis = 16;
constexpr Count runs_on_second_axis = 4;
constexpr Count samples_of_a_run = 32;

/// Part `run` of `runs` of an axis. The last index is a run of its own, because ragged edges end up there.
StepRange run_of(Count extent, Count runs, Count run) {
  if (run == runs - 1) return {extent - 1, 1};
  const Count first = (extent - 1) * run / (runs - 1);
  return {first, (extent - 1) * (run + 1) / (runs - 1) - first};
}

}  // namespace

TilePosition TileGrid::position(Count index) const {
  const Count plane = extent[0] * extent[1];
  const Count layer = index / plane;
  const Count full_height = std::min(raster_group, extent[0]);
  const Count in_plane = index % plane;
  const Count top = in_plane / (full_height * extent[1]) * full_height;
  const Count in_raster_group = in_plane - top * extent[1];
  const Count height = std::min(full_height, extent[0] - top);
  return {top + in_raster_group % height, in_raster_group / height, layer % extent[2], layer / extent[2]};
}

TilePattern classify(const TileGrid& grid) {
  const auto uniform = [](double steps) { return TilePattern{1, {{1, steps}}, steps, steps}; };
  if (!grid.range) return uniform(grid.steps);
  assert(grid.raster_group >= grid.extent[0] || grid.range_axes == 1);

  const Count outer_extent = grid.range_axes > 1 ? grid.extent[1] : 1;
  const Count repeats =
      grid.raster_group < grid.extent[0] ? grid.extent[1] : 1;  // of a raster group, before the next starts
  TilePattern pattern{grid.extent[0] * outer_extent * repeats};
  const Count inner_runs = std::min(grid.extent[0], runs_on_first_axis);
  const Count outer_runs = std::min(outer_extent, runs_on_second_axis);
  pattern.classes.reserve(inner_runs * outer_runs);
  for (Count outer = 0; outer < outer_runs; ++outer) {
    const StepRange across = run_of(outer_extent, outer_runs, outer);
    const Count middle = across.first + across.count / 2;
    for (Count inner = 0; inner < inner_runs; ++inner) {
      const StepRange along = run_of(grid.extent[0], inner_runs, inner);
      const auto first = static_cast<double>(grid.range({along.first, middle}).count);
      const auto last = along.count == 1 ? first : grid.range({along.first + along.count - 1, middle}).count;
      double mean = (first + last) / 2;
      if (grid.irregular > 0 || (grid.peaks && along.count > 2)) {
        const Count samples = std::min(
            along.count, std::max(samples_of_a_run, grid.irregular > 0 ? ceil_div(along.count, grid.irregular) : 0));
        mean = 0;
        for (Count sample = 0; sample < samples; ++sample) {
          const Count index = along.first + sample * along.count / samples;
          const auto steps = static_cast<double>(grid.range({index, middle}).count);
          mean += steps / samples;
          pattern.longest_steps = std::max(pattern.longest_steps, steps);
        }
      }
      const TileClass& added = pattern.classes.push_back({1.0 * along.count * across.count * repeats, mean});
      pattern.mean_steps += added.tiles * added.steps / pattern.period;
      pattern.longest_steps = std::max({pattern.longest_steps, first, last});
    }
  }
  const bool alike =
      std::ranges::all_of(pattern.classes, [&](const TileClass& c) { return c.steps == pattern.longest_steps; });
  if (alike) return uniform(pattern.longest_steps);
  return pattern;
}

}  // namespace tilecast
