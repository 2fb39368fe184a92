#pragma once

#include "model/case.hpp"

// Each token goes to `top_k` different experts, drawn evenly and apart from the other tokens'.
namespace tilecast {

/// The mean number of experts that get any token.
double experts_touched(const Problem& problem);

/// The mean number of row tiles over all experts, when each expert's rows are padded to whole tiles.
double padded_row_tiles(const Problem& problem, int tile_m);

}  // namespace tilecast
