#include "ops/conv/own.hpp"

#include <algorithm>

namespace tilecast {

PlanNotes tensor_conv_notes(const GemmFrame& frame, const GemmTiling& tiling, int data_registers) {
  PlanNotes notes{frame.schedule(), frame.tile_efficiency(), 0, 1.0 * data_registers};
  notes.schedule.stages = tiling.stages;
  notes.schedule.warps = tiling.warps;
  notes.schedule.swizzle = tiling.swizzle;
  return notes;
}

Lowered lower_own_conv(const OwnConvKernel& kernel, const Request<ConvProblem>& request) {
  const auto& [which, impl, candidates, lower] = kernel;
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
    } else {
      fastest.offer(lower(tiling, request));
    }
  }
  return fastest.take();
}

ScheduleSpace tensor_conv_space(const Request<ConvProblem>& request) {
  return mma_gemm_space({as_gemm(request.problem), request});
}

}  // namespace tilecast
