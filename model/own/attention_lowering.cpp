#include <cmath>
#include <utility>

#include "model/attention/attention.hpp"
#include "model/own/attention_geometry.hpp"
#include "model/own/lowering.hpp"
#include "model/own/unfused.hpp"

namespace tilecast {
namespace {

constexpr int softmax_registers = 32;

}  // namespace

Launch unfused_softmax_launch(const UnfusedAttention& parts, const Problem& problem, int inputs, const Tuning& tuning) {
  const double visible = 1.0 * Mask::of(problem).pairs() / problem.seq_q;
  const double bytes = element_bytes(problem.dtype);
  Launch launch{.block = {parts.softmax_threads, softmax_registers, 0},
                .efficiency = tuning.efficiency(),
                .startup_us = tuning.startup_us};
  launch.grid.extent[0] = parts.rows;
  launch.operands = {
      {.size = inputs * bytes * visible * parts.rows, .from_last_launch = true},
      {.size = bytes * parts.score_pitch * parts.rows, .written = true, .request_cost = tuning.store_cost}};
  const double rounds = std::ceil(bytes * parts.score_pitch / widest_access_bytes / parts.softmax_threads);
  const Work passes{.fma_ops = tuning.softmax_ops * visible + tuning.rescale_ops * parts.score_pitch +
                               tuning.epilogue_ops * parts.softmax_threads,
                    .special_ops = inputs == 1 ? 2 * visible : 0,
                    .wait = tuning.tile_cycles + tuning.step_cycles * rounds};
  launch.roles = {{.actions = {{.kind = Action::Kind::load, .bytes = {inputs * bytes * visible}},
                               {.work = passes},
                               {.kind = Action::Kind::store, .bytes = {0, bytes * parts.score_pitch}}},
                   .warps = parts.softmax_threads / warp_threads}};
  return launch;
}

Plan unfused_product(std::string_view family, const Problem& part, const GemmTiling& tiling, const Request& request) {
  const Request asked{part, request.pinned, request.hardware, request.fitted};
  GemmKernel kernel = own_gemm_kernel(OwnGemm::mma, tiling, asked);
  kernel.family = family;
  Plan plan = lower_gemm(kernel, asked);
  plan.schedule.stages = tiling.stages;
  plan.schedule.swizzle = tiling.swizzle;
  plan.schedule.tile_k = plan.schedule.group_m = std::nullopt;  // attention has no such options
  return plan;
}

Lowered lower_unfused_attention(const Request& request) {
  const Problem& problem = request.problem;
  const Count flops = attention_flops(problem);
  checked_product("scores",
                  {problem.batch, problem.heads, problem.seq_q, round_up(problem.seq_kv, widest_access_bytes)});
  const GemmTiling tiling = pinned_over(default_unfused_tiling, request.pinned);
  if (auto refusal = own_kernel_refusal("unfused", unfused_objection(problem, tiling), request)) return *refusal;
  UnfusedAttention parts = unfused_attention(problem, tiling);
  parts.scores.n = parts.score_pitch;

  Plan plan = unfused_product("own.unfused", parts.scores, parts.scores_tiling, request);
  plan.launches.push_back(unfused_softmax_launch(parts, problem, 1, request.fitted["own.unfused.softmax"]));
  plan.launches.push_back(unfused_product(plan.family, parts.output, parts.output_tiling, request).main());
  plan.launches.back().operands.front().from_last_launch = true;
  plan.flops = flops;
  plan.workspace_bytes = plan.compulsory_write_bytes;  // the scores
  set_compulsory_bytes(problem, plan);
  return plan;
}

Lowered lower_mma_attention(const Request& request) {
  const Problem& problem = request.problem;
  const Schedule& pinned = request.pinned;
  const AttentionTiling usual = default_attention_tiling(problem);
  const AttentionTiling tiling{pinned.tile_m.value_or(usual.tile_m), pinned.tile_n.value_or(usual.tile_n),
                               pinned.stages.value_or(usual.stages), pinned.warps.value_or(usual.warps),
                               pinned.splits.value_or(usual.splits)};
  if (auto refusal = own_kernel_refusal("mma", attention_objection(problem, tiling), request)) return *refusal;
  attention_flops(problem);  // refuses counts that the geometry would overflow on
  const AttentionGeometry block = attention_geometry(problem, tiling);
  const int head_dim = static_cast<int>(problem.head_dim);
  return lower_attention({.family = "own.attention",
                          .tile_m = tiling.tile_m,
                          .tile_n = tiling.tile_n,
                          .head_dim = head_dim,
                          .slots = tiling.stages,
                          .warps = tiling.warps,
                          .splits = tiling.splits,
                          .packs_heads = block.packed,
                          .longest_first = true,
                          .splits_each_tile = true,
                          .kv_reads = 1.0 * tiling.warps,
                          .q_reads = block.queries_in_registers ? 0.0 : 1.0,
                          .threads = block.threads,
                          .shared_bytes = block.shared_bytes,
                          .registers = allocate_registers(
                              block.register_cap, attention_data_registers(block.warp_m, tiling.tile_n, head_dim),
                              block.threads, request)},
                         request);
}

}  // namespace tilecast
