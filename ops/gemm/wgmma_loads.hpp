#pragma once

#include <array>

#include "ops/gemm/wgmma_geometry.hpp"
#include "ops/request.hpp"

namespace tilecast {

/// What fetching one operand of the wgmma GEMM costs.
struct OperandFetch {
  double request_cost = 1;  ///< as in `PricedOperand`
  double lines = 0;  ///< that the most loaded tile asks for in a step, each weighted by the requests that it takes
};

/// For A and for B.
std::array<OperandFetch, 2> wgmma_gemm_fetches(const WgmmaGemmTiling& tiling, const TileGrid& grid,
                                               const Tuning& tuning, const Request<GemmProblem>& request);

}  // namespace tilecast
