#include <algorithm>
#include <cmath>

#include "ops/conv/own.hpp"
#include "ops/shared/stream.hpp"

// Our convolution that writes out the matrix A, and hands it to the `mma` GEMM.
namespace tilecast {
namespace {

constexpr int expand_registers = 48;
/// Gathers `matrix` bytes from an array of `source` bytes, `piece_bytes` at a time.
PricedLaunch expand_launch(Bytes source, Bytes matrix, int piece_bytes, const Request<ConvProblem>& request) {
  const Tuning& tuning = request.fitted["own.im2col.expand"];
  const double chunks = expand_threads * expand_chunks;
  const double blocks = std::min<double>(std::ceil(matrix / chunk_bytes / chunks), max_count);
  const double pieces = 1.0 * chunk_bytes / piece_bytes;
  PricedLaunch launch = memory_bound_launch({expand_threads, expand_registers, 0}, static_cast<Count>(blocks), tuning);
  launch.operands = {
      {.size = source, .request_cost = tuning.gather_cost * (1 + tuning.narrow_load_cost * (pieces - 1))},
      {.size = matrix, .written = true, .request_cost = tuning.store_cost}};
  const PricedWork finding{.fma_ops = chunks * (tuning.copy_ops + tuning.gather_ops * pieces),
                           .wait = tuning.tile_cycles};
  launch.roles = {{.actions = {{.work = finding},
                               {.kind = PricedAction::Kind::load, .bytes = {matrix / blocks}},
                               {.kind = PricedAction::Kind::store, .bytes = {0, matrix / blocks}}},
                   .warps = expand_threads / warp_threads}};
  keep_results_in_l2(launch, false, request.hardware, tuning);
  return launch;
}

PricedPlan lower_im2col(const GemmTiling& tiling, const Request<ConvProblem>& request) {
  const ConvProblem& conv = request.problem;
  const GemmProblem matmul = expanded_gemm(conv);
  GemmKernel kernel = own_gemm_kernel(OwnGemm::mma, tiling, {matmul, request});
  kernel.family = "own.im2col";
  PricedPlan plan = lower_gemm(kernel, {matmul, request});
  describe_as_convolution(conv, matmul, plan);

  std::vector<PricedOperand>& operands = plan.launches.front().operands;
  std::vector<PricedLaunch> before;
  const auto expand = [&](PricedOperand& matrix, Bytes source, const GemmProblem& pixels) {
    before.push_back(expand_launch(source, matrix.size, gemm_copy_bytes(pixels), request));
    matrix.from_last_launch = true;
    plan.workspace_bytes += matrix.size;
  };
  if (const GemmProblem unpadded = as_gemm(conv); unpadded.k != matmul.k)
    expand(operands[filter_operand], filter_bytes(conv), unpadded);
  expand(operands[image_operand], covered_image_bytes(conv), pixel_gemm(conv));
  plan.launches.insert(plan.launches.begin(), before.begin(), before.end());
  plan.main_launch = static_cast<int>(before.size());
  return plan;
}

}  // namespace

Lowered lower_im2col_conv(const Request<ConvProblem>& request) {
  return lower_own_conv({OwnConv::im2col, "im2col", tensor_conv_candidates, lower_im2col}, request);
}

}  // namespace tilecast
