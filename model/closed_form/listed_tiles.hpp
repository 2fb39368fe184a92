#pragma once

#include "model/closed_form/block_bounds.hpp"

namespace tilecast {

/// Whether a table gives the steps of so few tiles that the launch's end depends on where the longest ones fall.
bool has_few_listed_tiles(const CostedLaunch& costed);

/// From the start of such a launch to the end of its last tile.
Cycles listed_span(const BlockOutline& outline, double clock_mhz);

}  // namespace tilecast
