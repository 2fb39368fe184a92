#include <algorithm>
#include <cmath>

#include "ops/conv/own.hpp"

// Our `mma` GEMM with the rows of A gathered from the image.
namespace tilecast {
namespace {

constexpr int tap_cost = 3;  // of finding a column's weight, relative to testing one row
PricedPlan lower_implicit(const GemmTiling& tiling, const Request<ConvProblem>& request) {
  const ConvProblem& conv = request.problem;
  const GemmGeometry block = implicit_geometry(conv, tiling);
  GemmKernel kernel = own_gemm_kernel(OwnGemm::mma, tiling, {pixel_gemm(conv), request});
  kernel.family = block.copy_bytes == chunk_bytes    ? "own.implicit"
                  : kernel.copy == CopyPath::threads ? "own.implicit.narrow"
                                                     : "own.implicit.registers";
  kernel.registers =
      allocate_registers(block.register_cap, implicit_data_registers(conv, tiling), block.threads, request);
  // A thread works out which weight each piece meets, and then tests each of its rows.
  const Tuning& tuning = request.fitted[kernel.family];
  const double pieces = 1.0 * chunk_bytes / block.copy_bytes;
  const Gather gather{
      .step = {.fma_ops = tuning.gather_ops * block.threads * pieces * (tap_cost + gathered_rows(conv.dtype, tiling))}};
  const GemmProblem matmul = as_gemm(conv);
  PricedPlan plan = lower_implicit_gemm(kernel, matmul, gather, request);
  if (kernel.copy == CopyPath::registers) {
    // It waits for each piece, and for each round of the filters' values. Past the end of the sum it loads nothing.
    const double filter_rounds =
        std::ceil(1.0 * std::min<Count>(tiling.tile_n, matmul.n) * tiling.tile_k / block.threads / loads_in_a_round);
    const double trips =
        tuning.round_trips * (pieces + filter_rounds) + tuning.strided_round_trips * pieces * first_read_share(conv, 1);
    plan.launches.front().efficiency.round_trips = std::max(trips * matmul.k / round_up(matmul.k, tiling.tile_k), 1.0);
  }
  return plan;
}

}  // namespace

Lowered lower_implicit_conv(const Request<ConvProblem>& request) {
  return lower_own_conv({OwnConv::implicit, "implicit", tensor_conv_candidates, lower_implicit}, request);
}

}  // namespace tilecast
