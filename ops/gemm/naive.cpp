#include <algorithm>
#include <cmath>

#include "ops/gemm/own.hpp"

// Our GEMM with a thread for each result, and no shared memory.
namespace tilecast {
namespace {

// Threads beyond the edge leave at once.
Plan naive_plan(const GemmProblem& problem, const GemmTiling& tiling, const InstructionCounts& counts) {
  // Its 32 registers hold the loads of six depths, or of four where each of A needs an address of its own. Where both
  // operands run along k, the rest of those that are unrolled lie in the same sectors. A lone warp has registers for
  // all.
  constexpr int unrolled = 8;
  const bool lone_warp = tiling.tile_m * tiling.tile_n == warp_threads;
  const int depths_in_flight = problem.k < unrolled           ? 1
                               : lone_warp                    ? unrolled
                               : a_transposed(problem.layout) ? 4
                               : b_transposed(problem.layout) ? unrolled
                                                              : 6;
  const CompiledCode& code = counts["gemm_naive"];
  const GemmGeometry block = gemm_geometry(OwnGemm::naive, problem, tiling);
  const GemmFrame frame{problem, tiling.tile_m, tiling.tile_n, depths_in_flight, tiling.group_m};
  Plan plan = frame.plan("gemm_naive");
  Launch& launch = plan.launches.front();
  set_block(block, launch);
  const double busy_down = std::ceil(1.0 * problem.m / ceil_div(problem.m, tiling.tile_m) / block.warp_m);
  const double busy_across = std::ceil(1.0 * problem.n / ceil_div(problem.n, tiling.tile_n) / block.warp_n);
  Role& role = launch.roles.front();
  launch.threads = block.threads;
  role.warps = static_cast<int>(busy_down * busy_across);

  const auto load = [&](Access access, bool along_k, int lanes, double busy, double passes) {
    access.box[along_k ? 1 : 2].size = static_cast<Count>(busy) * lanes;
    access.request = along_k ? RequestShape{lanes, 1} : RequestShape{1, lanes};
    access.passes = passes;
    return access;
  };
  role.prologue = {{.work = code("tile")}};
  role.loop = {{.loads = {load(frame.a(AccessInstruction::plain, 4), !a_transposed(problem.layout), block.warp_m,
                               busy_down, busy_across),
                          load(frame.b(AccessInstruction::plain, 4), b_transposed(problem.layout), block.warp_n,
                               busy_across, busy_down)},
                .work = code(b_transposed(problem.layout) && !a_transposed(problem.layout) ? "depth" : "strided_depth",
                             frame.tile_k) +
                        Work{.matrix = MatrixWork{MatrixInstruction::fma, "fp32", {1, 1, 1}, 1.0 * frame.tile_k}}}};
  frame.add_chain(1, 1, role.warps, role.epilogue);
  Access result = frame.c();
  result.width_bytes = 4;
  role.epilogue.push_back({.stores = {std::move(result)}});
  return plan;
}

}  // namespace

Lowered lower_naive_gemm(const Request<GemmProblem>& request) {
  return lower_own_gemm(OwnGemm::naive, "naive", naive_plan, request);
}

ScheduleSpace naive_gemm_space(const Request<GemmProblem>& request) {
  const GemmProblem& problem = request.problem;
  return {{tile_sides(&Schedule::tile_m, 1, 1024, problem.m), tile_sides(&Schedule::tile_n, 1, 1024, problem.n),
           block_orders(problem)}};
}

}  // namespace tilecast
