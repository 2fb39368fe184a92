#include <cmath>
#include <utility>

#include "ops/attention/geometry.hpp"
#include "ops/attention/lowering.hpp"
#include "ops/attention/unfused.hpp"
#include "ops/gemm/own.hpp"

namespace tilecast {
namespace {

constexpr int softmax_registers = 32;

}  // namespace

PricedLaunch unfused_softmax_launch(const UnfusedAttention& parts, const AttentionProblem& problem, int inputs,
                                    const Tuning& tuning) {
  const double visible = 1.0 * Mask::of(problem).pairs() / problem.seq_q;
  const double bytes = element_bytes(problem.dtype);
  PricedLaunch launch{.block = {parts.softmax_threads, softmax_registers, 0},
                      .efficiency = tuning.efficiency(),
                      .startup_us = tuning.startup_us};
  launch.grid.extent[0] = parts.rows;
  launch.operands = {
      {.size = inputs * bytes * visible * parts.rows, .from_last_launch = true},
      {.size = bytes * parts.score_pitch * parts.rows, .written = true, .request_cost = tuning.store_cost}};
  const double rounds = std::ceil(bytes * parts.score_pitch / widest_access_bytes / parts.softmax_threads);
  const PricedWork passes{.fma_ops = tuning.softmax_ops * visible + tuning.rescale_ops * parts.score_pitch +
                                     tuning.epilogue_ops * parts.softmax_threads,
                          .special_ops = inputs == 1 ? 2 * visible : 0,
                          .wait = tuning.tile_cycles + tuning.step_cycles * rounds};
  launch.roles = {{.actions = {{.kind = PricedAction::Kind::load, .bytes = {inputs * bytes * visible}},
                               {.work = passes},
                               {.kind = PricedAction::Kind::store, .bytes = {0, bytes * parts.score_pitch}}},
                   .warps = parts.softmax_threads / warp_threads}};
  return launch;
}

PricedPlan unfused_gemm(std::string_view family, const GemmProblem& part, const GemmTiling& tiling,
                        const Context& request) {
  const Request asked{part, request.pinned, request.hardware, request.fitted};
  GemmKernel kernel = own_gemm_kernel(OwnGemm::mma, tiling, asked);
  kernel.family = family;
  PricedPlan plan = lower_gemm(kernel, asked);
  plan.schedule.stages = tiling.stages;
  plan.schedule.swizzle = tiling.swizzle;
  plan.schedule.tile_k = plan.schedule.group_m = std::nullopt;  // attention has no such options
  return plan;
}

Lowered lower_unfused_attention(const Request<AttentionProblem>& request) {
  const AttentionProblem& problem = request.problem;
  const Count flops = attention_flops(problem);
  checked_product("scores",
                  {problem.batch, problem.heads, problem.seq_q, round_up(problem.seq_kv, widest_access_bytes)});
  const GemmTiling tiling = pinned_over(default_unfused_tiling, request.pinned);
  if (auto refusal = own_kernel_refusal("unfused", unfused_objection(problem, tiling), request)) return *refusal;
  UnfusedAttention parts = unfused_attention(problem, tiling);
  parts.scores.n = parts.score_pitch;

  PricedPlan plan = unfused_gemm("own.unfused", parts.scores, parts.scores_tiling, request);
  plan.launches.push_back(unfused_softmax_launch(parts, problem, 1, request.fitted["own.unfused.softmax"]));
  plan.launches.push_back(unfused_gemm(plan.family, parts.output, parts.output_tiling, request).main());
  plan.launches.back().operands.front().from_last_launch = true;
  plan.flops = flops;
  plan.workspace_bytes = plan.compulsory_write_bytes;  // the scores
  set_compulsory_bytes(problem, plan);
  return plan;
}

ScheduleSpace unfused_attention_space(const Request<AttentionProblem>& request) {
  const AttentionProblem& problem = request.problem;
  return {{tile_sides(&Schedule::tile_m, 16, 256, problem.seq_q * (problem.heads / problem.kv_heads)),
           tile_sides(&Schedule::tile_n, 16, 256, problem.seq_kv), dimension_of(&Schedule::stages, {2, 3, 4, 5}),
           dimension_of(&Schedule::warps, {4, 8, 2, 1})}};
}

}  // namespace tilecast
