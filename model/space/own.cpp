#include "model/space/spaces.hpp"

// Our own kernels take each option over its whole range. The rules in model/own/ say which combinations are legal.
namespace tilecast {
namespace {

ScheduleSpace tiled_gemm_space(const Problem& problem, Dimension depths) {
  return {{tile_sides(&Schedule::tile_m, 16, 256, problem.m), tile_sides(&Schedule::tile_n, 16, 256, problem.n),
           std::move(depths), pipeline_depths(2, 8, problem), dimension_of(&Schedule::warps, {4, 8, 2, 1}),
           block_orders(problem)}};
}

}  // namespace

ScheduleSpace naive_gemm_space(const Request& request) {
  const Problem& problem = request.problem;
  return {{tile_sides(&Schedule::tile_m, 1, 1024, problem.m), tile_sides(&Schedule::tile_n, 1, 1024, problem.n),
           block_orders(problem)}};
}

ScheduleSpace simt_gemm_space(const Request& request) {
  return tiled_gemm_space(request.problem, tile_sides(&Schedule::tile_k, 8, 32, request.problem.k));
}

ScheduleSpace wmma_gemm_space(const Request& request) {
  return tiled_gemm_space(request.problem, tile_sides(&Schedule::tile_k, 16, 128, request.problem.k));
}

ScheduleSpace mma_gemm_space(const Request& request) {
  ScheduleSpace space = tiled_gemm_space(request.problem, step_depths(request.problem));
  space.give(loop_splits(request.problem, request.hardware));
  return space;
}

ScheduleSpace unfused_attention_space(const Request& request) {
  const Problem& problem = request.problem;
  return {{tile_sides(&Schedule::tile_m, 16, 256, problem.seq_q * (problem.heads / problem.kv_heads)),
           tile_sides(&Schedule::tile_n, 16, 256, problem.seq_kv), dimension_of(&Schedule::stages, {2, 3, 4, 5}),
           dimension_of(&Schedule::warps, {4, 8, 2, 1})}};
}

ScheduleSpace mma_attention_space(const Request& request) {
  const Problem& problem = request.problem;
  return {{tile_sides(&Schedule::tile_m, 16, 256, problem.seq_q * (problem.heads / problem.kv_heads)),
           tile_sides(&Schedule::tile_n, 16, 128, problem.seq_kv), pipeline_depths(1, 4, problem),
           dimension_of(&Schedule::warps, {4, 8, 2, 1}), loop_splits(problem, request.hardware)}};
}

}  // namespace tilecast
