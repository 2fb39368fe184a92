#include "ops/attention/geometry.hpp"
#include "ops/attention/lowering.hpp"
#include "ops/shared/own_kernels.hpp"

// Our flash attention with `mma.sync`.
namespace tilecast {

Lowered lower_mma_attention(const Request<AttentionProblem>& request) {
  const AttentionProblem& problem = request.problem;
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

ScheduleSpace mma_attention_space(const Request<AttentionProblem>& request) {
  const AttentionProblem& problem = request.problem;
  return {{tile_sides(&Schedule::tile_m, 16, 256, problem.seq_q * (problem.heads / problem.kv_heads)),
           tile_sides(&Schedule::tile_n, 16, 128, problem.seq_kv), pipeline_depths(1, 4, loop_of(problem)),
           dimension_of(&Schedule::warps, {4, 8, 2, 1}), loop_splits(loop_of(problem), request.hardware)}};
}

}  // namespace tilecast
