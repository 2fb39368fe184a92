#pragma once

#include <array>
#include <bitset>
#include <functional>
#include <vector>

#include "base/small_vector.hpp"
#include "base/units.hpp"

namespace tilecast {

inline constexpr int grid_axes = 4;

/// A tile's index along each axis of its grid.
using TilePosition = std::array<Count, grid_axes>;

/// A set of grid axes; bit 0 is the first axis.
using Axes = std::bitset<grid_axes>;

/// The main-loop steps that a tile runs.
struct StepRange {
  Count first = 0;
  Count count = 0;
};

/// Tiles that are dispatched one after another and run about equally long: full, edge or diagonal ones.
struct TileClass {
  double tiles = 0;
  double steps = 0;  ///< their mean
};

/// The tiles of a launch, in the order in which they are dispatched. The first axis runs fastest, but it is cut into
/// raster groups, and each raster group sweeps the second axis before the next raster group starts.
struct TileGrid {
  TilePosition extent{1, 1, 1, 1};
  Count raster_group = max_dimension;
  Count steps = 1;  ///< of the whole loop, which every tile runs unless there is a `range`

  /// For tiles of unequal length, each at least one step. If it reads the second axis, it needs an uncut first one.
  std::function<StepRange(const TilePosition&)> range;
  int range_axes = 1;   ///< `range` reads the first axis, or the first two
  Count irregular = 0;  ///< lengths jump about along the first axis after so many tiles, as in a table
  bool peaks = false;   ///< they may rise and fall along it, as under a window

  Count tiles() const { return extent[0] * extent[1] * extent[2] * extent[3]; }
  TilePosition position(Count index) const;
  StepRange steps_of(const TilePosition& tile) const { return range ? range(tile) : StepRange{0, steps}; }
};

/// The lengths of a grid's tiles, which repeat after `period` tiles.
struct TilePattern {
  Count period = 1;
  SmallVector<TileClass, 16> classes;  ///< one period, in dispatch order
  double mean_steps = 0;
  double longest_steps = 0;

  bool uniform() const { return classes.size() == 1; }
};

TilePattern classify(const TileGrid& grid);

}  // namespace tilecast
