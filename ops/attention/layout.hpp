#pragma once

#include <array>
#include <optional>
#include <vector>

#include "ops/attention/lowering.hpp"

// How the tiles of a library's attention kernel lie in its grid and in its arrays.
namespace tilecast {

/// Every array holds matrices. These are a box's matrix and rows, without its width.
using MatrixRows = std::array<Side, 2>;

/// So many matrices of so many rows.
using MatrixShape = std::array<Count, 2>;

struct AttentionLayout {
  Grid grid;
  MatrixShape query_shape{};
  MatrixShape key_shape{};
  MatrixRows queries;
  MatrixRows keys;
  std::optional<MatrixRows> results;   ///< of the tiles that are not split
  std::optional<MatrixRows> partials;  ///< of the others
  MatrixShape partial_shape{};
  Count combined_rows = 0;  ///< that a further launch sums from so many parts each
  int combined_parts = 1;
  double lookups = 0;  ///< of a sequence's place, for each tile; a block without rows makes one too
};

/// The heads whose queries are the rows of one matrix.
inline Count heads_in_a_slab(const AttentionKernel& kernel, const AttentionProblem& problem) {
  return kernel.packs_heads ? problem.heads / problem.kv_heads : 1;
}

/// Of an even batch, in which the steps of a tile follow from its place.
AttentionLayout even_layout(const AttentionKernel& kernel, const AttentionProblem& problem);

/// Of any batch, with the steps of the tiles in a table.
AttentionLayout listed_layout(const AttentionKernel& kernel, const AttentionProblem& problem, const Hardware& hardware);

/// The steps of the tiles of a padded grid, in an order that gives each tile the SM that it gets among the blocks
/// without work. Empty for any other grid, or if it has too many waves for that to matter.
std::vector<Count> placed_tiles(const AttentionKernel& kernel, const AttentionProblem& problem,
                                const Hardware& hardware);

}  // namespace tilecast
