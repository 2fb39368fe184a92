
#include <algorithm>
#include <cmath>

#include "ops/gemm/own.hpp"

namespace tilecast {
namespace {

constexpr int copies_in_a_round = 8;  // that a thread loads into registers before it stores the first

}  // namespace

GemmTiling pinned_over(GemmTiling tiling, const Schedule& pinned) {
  return {pinned.tile_m.value_or(tiling.tile_m), pinned.tile_n.value_or(tiling.tile_n),
          pinned.tile_k.value_or(tiling.tile_k), pinned.stages.value_or(tiling.stages),
          pinned.warps.value_or(tiling.warps),   pinned.group_m.value_or(tiling.group_m),
          pinned.splits.value_or(tiling.splits), pinned.swizzle.value_or(tiling.swizzle)};
}

GemmFrame frame_of(const GemmProblem& problem, const GemmTiling& tiling) {
  return {problem, tiling.tile_m, tiling.tile_n, tiling.tile_k, tiling.group_m, tiling.splits};
}

double copies_in_a_step(const GemmFrame& frame, const GemmGeometry& block) {
  return 1.0 * (frame.tile_m + frame.tile_n) * frame.tile_k * whole_bytes(frame.problem.dtype) / block.copy_bytes /
         block.threads;
}

void add_stage_loads(std::vector<Access> operands, int stages, const GemmGeometry& block, double copies, Work work,
                     const CompiledCode& code, Launch& launch) {
  Role& role = launch.roles.front();
  work.barriers = 1;
  if (block.copy_bytes >= 4) {
    launch.buffers = {{"stages", stages - 1}};
    role.prologue.push_back({.work = code("tile")});
    role.loop.push_back({.takes = "stages",
                         .loads = std::move(operands),
                         .work = work + code("step") + code("copy", copies),
                         .fills = "stages"});
    return;
  }
  // Elements that are too narrow for cp.async pass through registers, a round of rows at a time.
  role.prologue.push_back({.work = code("tile")});
  for (Access& operand : operands) {
    Side& rows = operand.box[1];
    const double count = 1.0 * rows.size * operand.box[2].size / block.threads;
    const Count rounds = std::clamp<Count>(std::llround(count / copies_in_a_round), 1, rows.size);
    rows.size /= rounds;
    rows.at.times[Affine::i] = rounds > 1 ? rows.size : 0;
    operand.instruction = AccessInstruction::plain;
    role.loop.push_back({.loads = {std::move(operand)},
                         .work = code("narrow_copy", count / rounds) + shared_accesses(count / rounds, 1),
                         .repeat = 1.0 * rounds});
  }
  role.loop.push_back({.work = work + code("step")});
}

void set_block(const GemmGeometry& block, Launch& launch) {
  launch.registers = block.register_cap;
  launch.shared_bytes = block.shared_bytes;
  launch.roles = {{.warps = block.threads / warp_threads}};
}

Lowered lower_own_gemm(OwnGemm which, std::string_view impl, OwnGemmPlan plan_of, const Request<GemmProblem>& request) {
  const GemmProblem& problem = request.problem;
  const GemmTiling tiling = pinned_over(default_gemm_tiling(which, problem.dtype), request.pinned);
  if (auto refusal = own_kernel_refusal(impl, gemm_objection(which, problem, tiling), request)) return *refusal;
  const GemmFrame frame = frame_of(problem, tiling);
  const GemmGeometry block = gemm_geometry(which, problem, tiling);
  PlanNotes notes{frame.schedule(), frame.tile_efficiency(), 0,
                  1.0 * gemm_data_registers(which, block.warp_m, block.warp_n)};
  notes.schedule.stages = tiling.stages;
  notes.schedule.warps = block.threads / warp_threads;
  if (which == OwnGemm::mma) notes.schedule.swizzle = tiling.swizzle;
  if (which == OwnGemm::naive) {
    notes.schedule.tile_k = notes.schedule.stages = 1;
    notes.data_registers = block.register_cap / 2.0;
  }
  return priced(plan_of(problem, tiling, request.fitted.counted), notes, request);
}

ScheduleSpace tiled_gemm_space(const GemmProblem& problem, Dimension depths) {
  return {{tile_sides(&Schedule::tile_m, 16, 256, problem.m), tile_sides(&Schedule::tile_n, 16, 256, problem.n),
           std::move(depths), pipeline_depths(2, 8, loop_of(problem)), dimension_of(&Schedule::warps, {4, 8, 2, 1}),
           block_orders(problem)}};
}

}  // namespace tilecast
