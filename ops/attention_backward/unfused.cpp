#include "ops/attention/unfused.hpp"
#include "ops/attention_backward/geometry.hpp"
#include "ops/attention_backward/lowering.hpp"
#include "ops/gemm/own.hpp"

// Our backward pass as four GEMMs and a softmax, from the stored weights.
namespace tilecast {

Lowered lower_unfused_backward(const Request<AttentionProblem>& request) {
  const AttentionProblem& problem = request.problem;
  PricedPlan plan{.main_launch = 1, .family = "own.backward.unfused"};
  set_backward_amounts(problem, plan);
  checked_product("scores",
                  {problem.batch, problem.heads, problem.seq_q, round_up(problem.seq_kv, widest_access_bytes)});
  const GemmTiling tiling = pinned_over(default_unfused_tiling, request.pinned);
  if (auto refusal = own_kernel_refusal("unfused", unfused_backward_objection(problem, tiling), request))
    return *refusal;
  auto [forward, keys] = unfused_backward(problem, tiling);
  forward.scores.n = forward.score_pitch;

  const PricedPlan gradients = unfused_gemm(plan.family, forward.scores, forward.scores_tiling, request);
  const PricedLaunch of_keys = unfused_gemm("own.backward.gather", keys, forward.output_tiling, request).main();
  plan.launches = {of_keys, gradients.main(),
                   unfused_softmax_launch(forward, problem, 2, request.fitted["own.backward.softmax"]),
                   unfused_gemm("own.backward.gather", forward.output, forward.output_tiling, request).main(), of_keys};
  plan.launches[3].operands.front().from_last_launch = plan.launches[4].operands.front().from_last_launch = true;
  plan.workspace_bytes = 2 * gradients.compulsory_write_bytes;  // the stored weights, and their gradients
  plan.tile_efficiency = gradients.tile_efficiency;
  plan.schedule = gradients.schedule;
  return plan;
}

}  // namespace tilecast
