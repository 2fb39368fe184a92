#include <utility>

#include "ops/attention_backward/lowering.hpp"
#include "ops/attention_backward/mma_plan.hpp"
#include "ops/shared/dimensions.hpp"
#include "ops/shared/facts.hpp"
#include "ops/shared/own_kernels.hpp"

// The schedules of our fused backward pass.
namespace tilecast {
namespace {

constexpr int most_tiles_to_split_per_sm = 16;
constexpr int fewest_steps_of_a_split = 4;
constexpr int most_usual_splits = 32;

Lowered lower_backward_with(const BackwardTiling& tiling, const Request<AttentionProblem>& request) {
  const AttentionProblem& problem = request.problem;
  Plan plan = mma_backward_plan(problem, tiling, request.hardware.sm.count, request.fitted.counted);
  const PlanNotes notes{
      {.tile_m = tiling.tile_m,
       .tile_n = tiling.tile_n,
       .stages = tiling.stages,
       .warps = tiling.warps,
       .splits = tiling.splits,
       .persistent = false,
       .specialize = false,
       .swizzle = true},
      useful_share(*plan.flops, plan.launches[1].grid, 8.0 * tiling.tile_m * tiling.tile_n * problem.head_dim),
      1,
      1.0 * backward_geometry(problem, tiling).data_registers};
  Lowered lowered = priced(std::move(plan), notes, request);
  if (auto* result = std::get_if<PricedPlan>(&lowered)) result->recomputed_flops = score_flops(problem);
  return lowered;
}

/// Splits help only while there are few tiles for each SM, and each needs a few steps to be worth its partial results.
bool is_worth_splitting(const AttentionProblem& problem, const BackwardTiling& tiling, const Hardware& hardware) {
  const double tiles = 1.0 * problem.batch * problem.kv_heads * ceil_div(problem.seq_kv, tiling.tile_n);
  const Count steps = problem.heads / problem.kv_heads * ceil_div(problem.seq_q, tiling.tile_m);
  return tiles * tiling.splits <= 1.0 * most_tiles_to_split_per_sm * hardware.sm.count &&
         steps >= Count{fewest_steps_of_a_split} * tiling.splits;
}

BackwardTiling backward_pinned_over(const BackwardTiling& tiling, const Schedule& pinned) {
  return {pinned.tile_m.value_or(tiling.tile_m), pinned.tile_n.value_or(tiling.tile_n),
          pinned.stages.value_or(tiling.stages), pinned.warps.value_or(tiling.warps),
          pinned.splits.value_or(tiling.splits)};
}

/// The default, made smaller until a block of the GPU can hold it.
BackwardTiling usual_tiling(const AttentionProblem& problem, const Hardware& hardware) {
  BackwardTiling tiling = default_backward_tiling(problem);
  const auto fits = [&] { return backward_geometry(problem, tiling).shared_bytes <= hardware.shared.max_block_bytes; };
  if (!fits()) tiling.tile_m /= 2;
  if (!fits()) tiling = {tiling.tile_m, tiling.tile_n / 2, tiling.stages, tiling.warps / 2};
  return tiling;
}

}  // namespace

Lowered lower_mma_backward(const Request<AttentionProblem>& request) {
  const AttentionProblem& problem = request.problem;
  if (auto refusal = own_kernel_refusal("mma", backward_problem_objection(problem), request)) return *refusal;
  BackwardTiling tiling = backward_pinned_over(usual_tiling(problem, request.hardware), request.pinned);
  if (auto refusal = own_kernel_refusal("mma", backward_objection(problem, tiling), request)) return *refusal;
  Fastest fastest(request.hardware);
  do {
    fastest.offer(lower_backward_with(tiling, request));
    tiling.splits *= 2;
  } while (!request.pinned.splits && tiling.splits <= most_usual_splits &&
           is_worth_splitting(problem, tiling, request.hardware));
  return fastest.take();
}

ScheduleSpace mma_backward_space(const Request<AttentionProblem>& request) {
  const AttentionProblem& problem = request.problem;
  Dimension splits = dimension_of(&Schedule::splits, {1, 2, 3, 4, 6, 8, 12, 16, 24, 32});
  splits.is_pointless = [problem, hardware = request.hardware](const Schedule& schedule) {
    return *schedule.splits > 1 &&
           !is_worth_splitting(problem, backward_pinned_over(BackwardTiling{}, schedule), hardware);
  };
  splits.why_pointless = "split a loop that is too short, or a grid that fills the GPU";
  return {{tile_sides(&Schedule::tile_m, 16, 128, problem.seq_q),
           tile_sides(&Schedule::tile_n, 16, 256, problem.seq_kv), dimension_of(&Schedule::stages, {2, 3, 4}),
           dimension_of(&Schedule::warps, {8, 4, 2}), std::move(splits)}};
}

}  // namespace tilecast
