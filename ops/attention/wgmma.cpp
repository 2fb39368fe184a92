#include <utility>

#include "ops/attention/lowering.hpp"
#include "ops/attention/wgmma_plan.hpp"
#include "ops/shared/facts.hpp"
#include "ops/shared/own_kernels.hpp"

// The schedules of our flash attention with `wgmma` and TMA.
namespace tilecast {
namespace {

Lowered lower_attention_with(const Schedule& schedule, const Request<AttentionProblem>& request) {
  const WgmmaAttentionTiling usual;
  const WgmmaAttentionTiling tiling{
      schedule.tile_m.value_or(usual.tile_m),         schedule.tile_n.value_or(usual.tile_n),
      schedule.stages.value_or(usual.stages),         schedule.cluster.value_or(usual.cluster),
      schedule.persistent.value_or(usual.persistent), schedule.specialize.value_or(usual.specialize)};
  if (const auto objection = wgmma_attention_objection(request.problem, tiling); !objection.empty())
    return *own_kernel_refusal("wgmma", objection, request);
  const WgmmaAttentionGeometry block = wgmma_attention_geometry(request.problem, tiling);
  const auto objection = wgmma_attention_block_objection(block, schedule.warps.value_or(block.threads / warp_threads),
                                                         schedule.splits.value_or(1));
  if (!objection.empty()) return *own_kernel_refusal("wgmma", objection, request);
  Plan plan = wgmma_attention_plan(request.problem, tiling, request.hardware.sm.count, request.fitted.counted);
  const PlanNotes notes{{.tile_m = tiling.tile_m,
                         .tile_n = tiling.tile_n,
                         .stages = tiling.stages,
                         .warps = block.threads / warp_threads,
                         .cluster = tiling.cluster,
                         .splits = 1,
                         .persistent = tiling.persistent,
                         .specialize = tiling.specialize,
                         .swizzle = true,
                         .tma = true},
                        useful_share(*plan.flops, plan.launches.back().grid,
                                     4.0 * tiling.tile_m * tiling.tile_n * request.problem.head_dim),
                        static_cast<int>(plan.launches.size()) - 1,
                        1.0 * block.data_registers / block.group_registers * block.launch_registers};
  Lowered lowered = priced(std::move(plan), notes, request);
  if (auto* result = std::get_if<PricedPlan>(&lowered)) set_compulsory_bytes(request.problem, *result);
  return lowered;
}

}  // namespace

Lowered lower_wgmma_attention(const Request<AttentionProblem>& request) {
  if (auto refusal = require_wgmma(request.hardware)) return *refusal;
  std::string_view objection = wgmma_attention_problem_objection(request.problem);
  if (request.pinned.tma == false) objection = "it loads only with TMA; the mma kernel does without";
  if (auto refusal = own_kernel_refusal("wgmma", objection, request)) return *refusal;
  attention_flops(request.problem);  // refuses counts that the geometry would overflow on
  const Schedule& pinned = request.pinned;
  if (pinned.tile_m && pinned.tile_n && pinned.stages && pinned.cluster) return lower_attention_with(pinned, request);
  return fastest_in(wgmma_attention_space(request), request,
                    [&](const Schedule& schedule) { return lower_attention_with(schedule, request); });
}

// The warps follow from the tile, and persistence and specialisation stay on.
ScheduleSpace wgmma_attention_space(const Request<AttentionProblem>& request) {
  const AttentionProblem& problem = request.problem;
  Dimension clusters{{{.cluster = Cluster{1, 1}}, {.cluster = Cluster{2, 1}}}};
  clusters.is_pointless = [problem](const Schedule& schedule) {
    return schedule.cluster->m > 1 && attention_slab_rows(problem, *schedule.tile_m) <= *schedule.tile_m;
  };
  clusters.why_pointless = "have a cluster that is larger than their grid";
  return {{dimension_of(&Schedule::tile_m, {128, 192, 64}),
           problem.dtype == DType::fp8 ? dimension_of(&Schedule::tile_n, {128, 64, 192, 256})
                                       : dimension_of(&Schedule::tile_n, {128, 64, 96, 160, 192}),
           dimension_of(&Schedule::stages, {2, 3}), clusters}};
}

}  // namespace tilecast
