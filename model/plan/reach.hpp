#pragma once

#include <array>

#include "model/plan/plan.hpp"
#include "model/plan/tile_grid.hpp"

// Which elements of its array an access touches: at one time, in one tile, and over the whole launch.
namespace tilecast {

/// The values that each variable of a position takes.
struct Ranges {
  std::array<double, Affine::variables> counts{1, 1, 1, 1, 1, 1, 1};
  double mean_steps = 1;        ///< of a tile, which may be fewer than the loop has
  double at_last_step = 1;      ///< the share of the tiles
  bool steps_follow_y = false;  ///< the tiles along y share the loop out
};

/// Rows of an array. Either figure is a mean.
struct Region {
  double rows = 1;
  double row_elements = 1;

  double elements() const { return rows * row_elements; }
};

struct Reach {
  double inside = 1;        ///< the share of a mean box that lies within the array
  double at_the_edge = 1;   ///< the same in the tile that overhangs most
  double busy_repeats = 1;  ///< the share of a nested loop's runs that have some of it within
  Region tile;
  Region launch;          ///< a gathered row counts as often as it is listed
  double distinct = 1;    ///< the share of those rows that differ
  Axes axes;              ///< tiles that agree on these touch the same elements
  bool advances = false;  ///< with the step
};

Reach reach_of(const Access& access, const Array& array, const Ranges& ranges);

/// The share of what `later` touches in a tile that `earlier`, on the same array, touches in that tile too.
double overlap(const Access& later, const Ranges& later_ranges, const Access& earlier, const Ranges& earlier_ranges);

/// The same over all the tiles, for accesses that move together. One tile's halo is its neighbour's interior.
double launch_overlap(const Access& later, const Access& earlier, const Ranges& ranges);

}  // namespace tilecast
