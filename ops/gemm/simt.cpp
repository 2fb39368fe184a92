#include <algorithm>
#include <cmath>

#include "ops/gemm/own.hpp"

// Our tiled GEMM on the FMA units.
namespace tilecast {
namespace {

// A warp is 4 x 8 lanes, each of which reads runs of four values. Those that read the same run share a wavefront.
Plan simt_plan(const GemmProblem& problem, const GemmTiling& tiling, const InstructionCounts& counts) {
  constexpr int lanes_down = 4;
  constexpr int lanes_across = 8;
  constexpr int run = 4;
  const CompiledCode& code = counts["gemm_simt"];
  const GemmGeometry block = gemm_geometry(OwnGemm::simt, problem, tiling);
  const GemmFrame frame = frame_of(problem, tiling);
  Plan plan = frame.plan("gemm_simt");
  Launch& launch = plan.launches.front();
  set_block(block, launch);
  const double rows = 1.0 * block.warp_m / lanes_down;
  const double columns = 1.0 * block.warp_n / lanes_across;

  // An operand that runs along k is transposed by its copies, eight lanes to a sector.
  std::vector operands{frame.a(AccessInstruction::cp_async, 4), frame.b(AccessInstruction::cp_async, 4)};
  if (!a_transposed(problem.layout)) operands[0].request = {4, 8};
  if (b_transposed(problem.layout)) operands[1].request = {4, 8};
  add_stage_loads(std::move(operands), tiling.stages, block, copies_in_a_step(frame, block), {}, code, launch);
  Role& role = launch.roles.front();
  role.loop.push_back(
      {.work = shared_accesses(tiling.tile_k * (rows + columns) / run, 2) +
               Work{.matrix = MatrixWork{MatrixInstruction::fma, "fp32", {1, 1, 1}, rows * columns * tiling.tile_k}}});
  frame.add_chain(rows * columns, columns, tiling.warps, role.epilogue);
  const bool vectors = problem.n % run == 0;
  Access result = frame.c();
  result.width_bytes = vectors ? 16 : 4;
  result.request = {lanes_down, Count{lanes_across} * run};
  result.passes = vectors ? 1 : run;
  role.epilogue.push_back({.work = code("result", rows * columns), .stores = {std::move(result)}});
  return plan;
}

}  // namespace

Lowered lower_simt_gemm(const Request<GemmProblem>& request) {
  return lower_own_gemm(OwnGemm::simt, "simt", simt_plan, request);
}

ScheduleSpace simt_gemm_space(const Request<GemmProblem>& request) {
  return tiled_gemm_space(request.problem, tile_sides(&Schedule::tile_k, 8, 32, request.problem.k));
}

}  // namespace tilecast
