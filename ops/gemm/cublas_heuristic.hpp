#pragma once

#include <cmath>
#include <string_view>
#include <vector>

#include "ops/gemm/lowering.hpp"

// cuBLASLt does not time its kernels: it ranks them by an estimate. This one is fitted to the library's picks, not to
// times, so it is wrong where the library is.
namespace tilecast {

/// The kernels that cuBLAS takes from CUTLASS launch whole raster groups along n. The spare blocks end at once, but
/// they have had their turn at an SM, so real blocks share one although others are empty.
constexpr bool pads_its_grid(std::string_view family) {
  return family.starts_with("cublas.unaligned") || family == "cublas.multistage.int8" ||
         family == "cublas.multistage.tf32";
}

/// The blocks that the most loaded SM gets of such a grid. `others` are its blocks for each tile along n.
double crowded_blocks(Count along_n, double others, int blocks_per_sm, int sms);

/// One of the library's kernels, as far as the estimate sees it.
struct TileOption {
  int tile_m = 0;
  int tile_n = 0;
  int tile_k = 0;
  int blocks_per_sm = 1;
  bool favoured = true;  ///< the others have to win by `pick_handicap`
  int entry = 0;         ///< among the candidates
};

struct TileChoice : TileOption {
  int splits = 1;
  Cycles rough_cycles = 0;
};

/// How a kind of kernel makes up its grid.
struct GridRules {
  Count most_splits = 1;
  bool splits_within_a_wave = false;
  bool padded = false;
};

/// Keeps the best `length` of the tiles that it is shown, each with the splits that help to fill the GPU.
class ShortList {
 public:
  /// `rule` is the family that holds the estimate's constants.
  ShortList(const Request<GemmProblem>& request, MatrixPath path, std::string_view rule, GridRules grid,
            std::size_t length);

  void consider(const TileOption& option);
  const std::vector<TileChoice>& choices() const { return choices_; }

 private:
  bool is_hopeless(const TileOption& option) const;
  void add(const TileChoice& choice);

  const Request<GemmProblem>& request_;
  const Tuning& rule_;
  GridRules grid_;
  std::size_t length_;
  double cycles_per_product_;
  Bytes a_bytes_;  ///< of an element
  Bytes b_bytes_;
  Cycles byte_cycles_;               ///< on an SM's link
  Cycles to_beat_ = HUGE_VAL;        ///< the last choice's, once the list is full
  std::vector<TileChoice> choices_;  ///< best first
};

}  // namespace tilecast
