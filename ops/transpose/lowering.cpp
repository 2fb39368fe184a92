#include <algorithm>

#include "ops/shared/dimensions.hpp"
#include "ops/shared/facts.hpp"
#include "ops/shared/own_kernels.hpp"
#include "ops/transpose/geometry.hpp"
#include "ops/transpose/operator.hpp"

namespace tilecast {
namespace {

Plan transpose_plan(const TransposeProblem& problem, const TransposeTiling& tiling, const InstructionCounts& counts) {
  const char* kernel = tiling.staged ? "transpose" : "transpose_naive";
  const CompiledCode& code = counts[kernel];
  const int bytes = facts(problem.dtype).bits / 8;
  const double turns = tiling.turns();
  const Side across = tiled(tiling.tile_n, Affine::x);
  const Side down = tiled(tiling.tile_m, Affine::y);
  Role role{.warps = tiling.warps};
  role.prologue.push_back({.loads = {{.array = "in", .box = {down, across}, .width_bytes = bytes}},
                           .work = code("tile") + code("load", turns)});
  Access store{.array = "out", .box = {across, down}, .width_bytes = bytes};
  if (tiling.staged) {
    role.prologue.push_back({.work = shared_accesses(turns, std::max(bytes / 4, 1)) +
                                     shared_accesses(turns, column_passes(problem.dtype, tiling)) +
                                     Work{.barriers = 1}});
  } else {
    store.request = {warp_threads, 1};  // every lane writes to a row of its own
  }
  role.prologue.push_back({.work = code("store", turns), .stores = {std::move(store)}});
  checked_product("elements", {problem.rows, problem.cols});
  return {.name = kernel,
          .arrays = {array_of("in", problem.dtype, {problem.rows, problem.cols}),
                     array_of("out", problem.dtype, {problem.cols, problem.rows})},
          .launches = {{.name = kernel,
                        .grid = {{ceil_div(problem.cols, tiling.tile_n), ceil_div(problem.rows, tiling.tile_m), 1, 1}},
                        .registers = transpose_registers(problem.dtype, tiling),
                        .shared_bytes = transpose_shared_bytes(problem.dtype, tiling),
                        .roles = {std::move(role)}}},
          .flops = 0};
}

Lowered lower_transpose(std::string_view impl, bool staged, const Request<TransposeProblem>& request) {
  const TransposeProblem& problem = request.problem;
  const DType type = problem.dtype;
  using enum DType;
  if (auto refusal = require_dtype(impl, type, {fp64, fp32, tf32, fp16, bf16, fp8, int8})) return *refusal;
  const TransposeTiling tiling = transpose_tiling(staged, request.pinned);
  if (auto refusal = refusal_for(impl, transpose_objection(type, tiling))) return *refusal;
  PlanNotes notes{{.tile_m = tiling.tile_m, .tile_n = tiling.tile_n, .warps = tiling.warps},
                  1.0 * problem.rows / round_up(problem.rows, tiling.tile_m) * problem.cols /
                      round_up(problem.cols, tiling.tile_n)};
  if (staged) notes.schedule.swizzle = tiling.swizzle;
  return priced(transpose_plan(problem, tiling, request.fitted.counted), notes, request);
}

}  // namespace

Lowered lower_naive_transpose(const Request<TransposeProblem>& request) {
  return lower_transpose("naive", false, request);
}
Lowered lower_simt_transpose(const Request<TransposeProblem>& request) {
  return lower_transpose("simt", true, request);
}

ScheduleSpace transpose_space(const Request<TransposeProblem>& request) {
  return {{tile_sides(&Schedule::tile_m, 32, 128, request.problem.rows),
           tile_sides(&Schedule::tile_n, 32, 128, request.problem.cols),
           dimension_of(&Schedule::warps, {8, 4, 16, 32, 2, 1})}};
}

}  // namespace tilecast
