#include <algorithm>
#include <cmath>

#include "ops/gemm/own.hpp"

// Our tiled GEMM on the tensor cores, through the `wmma` interface.
namespace tilecast {
namespace {

// Each block of 16x16 results passes through the warp's patch of shared memory, and four lanes then store a row of it.
Plan wmma_plan(const GemmProblem& problem, const GemmTiling& tiling, const InstructionCounts& counts) {
  constexpr int side = 16;
  const CompiledCode& code = counts["gemm_wmma"];
  const GemmGeometry block = gemm_geometry(OwnGemm::wmma, problem, tiling);
  const GemmFrame frame = frame_of(problem, tiling);
  Plan plan = frame.plan("gemm_wmma");
  Launch& launch = plan.launches.front();
  set_block(block, launch);
  const double slices = 1.0 * tiling.tile_k / side;
  const double blocks = 1.0 * block.warp_m / side * block.warp_n / side;
  const double fragments = slices * (block.warp_m + block.warp_n) / side;
  std::vector operands{frame.a(AccessInstruction::cp_async, block.copy_bytes),
                       frame.b(AccessInstruction::cp_async, block.copy_bytes)};
  for (Access& operand : operands) operand.shared_alignment_bytes = wmma_row_padding_bytes;
  add_stage_loads(std::move(operands), tiling.stages, block, copies_in_a_step(frame, block), {}, code, launch);
  Role& role = launch.roles.front();
  role.loop.push_back({.work = shared_accesses(fragments, 4) + code("fragment", fragments) +
                               mma_work(problem.dtype, 2 * slices * blocks)});

  const double accumulators = 1.0 * block.warp_m * block.warp_n / warp_threads;
  frame.add_chain(accumulators, block.warp_n / 4.0, tiling.warps, role.epilogue);
  const bool vectors = problem.n % 4 == 0;
  Access result = frame.c();
  result.width_bytes = whole_bytes(output_type(problem)) * (vectors ? 4 : 1);
  result.request = {side / 2, side};
  result.passes = vectors ? 1 : 4;
  role.epilogue.push_back({.work = code(vectors ? "result" : "single_result", accumulators) +
                                   shared_accesses(4 * blocks, 4) + shared_accesses(2 * blocks, 4) +
                                   Work{.barriers = 1, .chains = 2},
                           .stores = {std::move(result)}});
  return plan;
}

}  // namespace

Lowered lower_wmma_gemm(const Request<GemmProblem>& request) {
  return lower_own_gemm(OwnGemm::wmma, "wmma", wmma_plan, request);
}

ScheduleSpace wmma_gemm_space(const Request<GemmProblem>& request) {
  return tiled_gemm_space(request.problem, tile_sides(&Schedule::tile_k, 16, 128, request.problem.k));
}

}  // namespace tilecast
