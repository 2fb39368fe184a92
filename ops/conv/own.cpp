#include "ops/conv/own.hpp"

#include <algorithm>

namespace tilecast {

double first_read_share(const ConvProblem& conv, double fetched_share) {
  const GemmProblem matmul = as_gemm(conv);
  return std::min(covered_image_bytes(conv) / (element_bytes(conv.dtype) * fetched_share * matmul.m * matmul.k), 1.0);
}

Lowered lower_own_conv(const OwnConvKernel& kernel, const Request<ConvProblem>& request) {
  const auto& [which, impl, candidates, lower, misfit] = kernel;
  const bool direct = which == OwnConv::direct;
  const ConvProblem& conv = request.problem;
  Fastest fastest(request.hardware);
  std::vector<GemmTiling> tried;
  for (const ConvCandidate& choice : candidates) {
    const int tile_k = std::max(8 * choice.step_bytes / facts(conv.dtype).bits, direct_run);
    GemmTiling tiling =
        pinned_over({choice.tile_m, choice.tile_n, tile_k, choice.stages, choice.warps}, request.pinned);
    if (direct) tiling.warps = request.pinned.warps.value_or(tiling.tile_m / patch_pixels);
    if (std::ranges::count(tried, tiling) > 0) continue;
    tried.push_back(tiling);

    if (auto refusal = own_kernel_refusal(impl, conv_objection(which, conv, tiling), request)) {
      fastest.offer(std::move(*refusal));
    } else if (auto reason = misfit != nullptr ? misfit(tiling, request) : std::nullopt) {
      fastest.offer(Refusal{Refusal::Kind::does_not_fit, std::move(*reason)});
    } else {
      PricedPlan plan = lower(tiling, request);
      plan.schedule.stages = tiling.stages;
      plan.schedule.swizzle = direct ? std::nullopt : std::optional(tiling.swizzle);
      fastest.offer(std::move(plan));
    }
  }
  return fastest.take();
}

ScheduleSpace tensor_conv_space(const Request<ConvProblem>& request) {
  return mma_gemm_space({as_gemm(request.problem), request});
}

}  // namespace tilecast
