#pragma once

#include <vector>

#include "ops/grouped_gemm/problem.hpp"

// Each token goes to `top_k` different experts. Without a skew they are drawn evenly and apart from the other tokens'.
namespace tilecast {

/// The rows of each expert in a typical routing with the problem's skew, the fewest first. docs/model.md has the rule.
std::vector<Count> skewed_rows(const GroupedGemmProblem& problem);

/// The mean number of experts that get any token.
double experts_touched(const GroupedGemmProblem& problem);

/// The mean number of row tiles over all experts, when each expert's rows are padded to whole tiles.
double padded_row_tiles(const GroupedGemmProblem& problem, int tile_m);

}  // namespace tilecast
