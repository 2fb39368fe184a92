#pragma once

#include "model/plan/plan.hpp"
#include "model/plan/tile_grid.hpp"

namespace tilecast {

/// The order of a grid's tiles and the steps of each.
TileGrid tile_grid_of(const Grid& grid);

/// The share of the tiles that run the loop's last step, which is where a ragged edge lies.
double share_at_last_step(const TileGrid& grid);

}  // namespace tilecast
