#include "ops/grouped_gemm/lowering.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/errors.hpp"
#include "ops/grouped_gemm/routing.hpp"

namespace tilecast {
namespace {

enum GroupedOperand { rows_operand, weights_operand, results_operand };

/// Sets an operand's size, and scales what each tile moves so that all of them move `moved`.
void resize(PricedLaunch& launch, GroupedOperand operand, Bytes size, Bytes moved) {
  launch.operands[operand].size = size;
  Bytes of_a_tile = 0;
  for (const PricedRole& role : launch.roles) {
    for (const PricedAction& action : role.actions)
      of_a_tile += action.bytes[operand] * role.copies * (action.phase == Phase::loop ? launch.grid.steps : 1);
  }
  for (PricedRole& role : launch.roles) {
    for (PricedAction& action : role.actions) action.bytes[operand] *= moved / launch.grid.tiles() / of_a_tile;
  }
}

}  // namespace

Count routed_rows(const GroupedGemmProblem& problem) {
  if (problem.top_k > problem.experts)
    throw InputError(fmt::format("top-k ({}) must be at most experts ({})", problem.top_k, problem.experts));
  return checked_product("rows", {problem.tokens, problem.top_k});
}

// A batch of equal GEMMs stands in for the experts. It is then stretched to the mean number of tiles, which is
// seldom a whole number for each expert, and to the weights of the experts that are touched.
Lowered lower_grouped(const Request<GroupedGemmProblem>& request, const Schedule& schedule,
                      Lowered (*lower_dense)(const Request<GemmProblem>&)) {
  const GroupedGemmProblem& problem = request.problem;
  const Count rows = routed_rows(problem);
  const double touched = experts_touched(problem);
  const double row_tiles = std::max(padded_row_tiles(problem, *schedule.tile_m), touched);
  const auto tiles_of_an_expert = static_cast<Count>(row_tiles / touched + 1e-9);
  const Count matrices = std::llround(row_tiles / tiles_of_an_expert);
  const Count height = tiles_of_an_expert * *schedule.tile_m;
  const GemmProblem matmul =
      as_gemm(problem, matrices, std::clamp<Count>(rows / matrices, height - *schedule.tile_m + 1, height));
  Lowered lowered = lower_dense({matmul, schedule, request.hardware, request.fitted, request.fuse});
  PricedPlan* plan = std::get_if<PricedPlan>(&lowered);
  if (plan == nullptr) return lowered;

  PricedLaunch& launch = plan->launches[plan->main_launch];
  const double column_tiles = launch.grid.extent[1];
  launch.grid.extent[1] = std::max<Count>(std::llround(column_tiles * row_tiles / (matrices * tiles_of_an_expert)), 1);
  const double more_rows = 1.0 * rows / (matmul.m * matrices);
  const Bytes gathered = launch.operands[rows_operand].size * more_rows;
  const Bytes of_an_expert = launch.operands[weights_operand].size / matrices;
  const Bytes results = launch.operands[results_operand].size * more_rows;
  // A token's row comes from DRAM once if it stays in L2 while one expert's weights pass, and else for each expert.
  const Bytes inputs = gathered / problem.top_k;
  const L2Spec& l2 = request.hardware.l2;
  const bool kept = inputs + of_an_expert * (touched - 1) < l2.effective_fraction * l2.size_bytes;
  resize(launch, rows_operand, kept ? inputs : gathered, gathered * column_tiles);
  resize(launch, weights_operand, of_an_expert * touched, of_an_expert * row_tiles);
  resize(launch, results_operand, results, results);
  if (plan->launches.size() > 1) {
    plan->launches.back() = reduction_launch(checked_product("outputs", {rows, problem.n}), *plan->schedule.splits,
                                             output_type(problem), request.fitted[plan->family]);
  }

  plan->flops = checked_product("operations", {2, rows, problem.n, problem.k});
  plan->compulsory_read_bytes = inputs + of_an_expert * touched;
  plan->compulsory_write_bytes *= more_rows;
  plan->unread_bytes = of_an_expert * (problem.experts - touched);
  plan->workspace_bytes *= more_rows;
  plan->tile_efficiency = rows / (row_tiles * *schedule.tile_m) * problem.n / (column_tiles * *schedule.tile_n);
  return lowered;
}

}  // namespace tilecast
