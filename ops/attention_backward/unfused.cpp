#include "ops/attention/unfused.hpp"

#include <utility>

#include "ops/attention/arrays.hpp"
#include "ops/attention_backward/geometry.hpp"
#include "ops/attention_backward/lowering.hpp"
#include "ops/gemm/own.hpp"

// Our backward pass as four GEMMs and a softmax, from the stored weights.
namespace tilecast {

Lowered lower_unfused_backward(const Request<AttentionProblem>& request) {
  const AttentionProblem& problem = request.problem;
  const Count flops = backward_flops(problem);
  checked_product("scores",
                  {problem.batch, problem.heads, problem.seq_q, round_up(problem.seq_kv, widest_access_bytes)});
  const GemmTiling tiling = pinned_over(default_unfused_tiling, request.pinned);
  if (auto refusal = own_kernel_refusal("unfused", unfused_backward_objection(problem, tiling), request))
    return *refusal;
  const auto [forward, keys] = unfused_backward(problem, tiling);
  const InstructionCounts& counts = request.fitted.counted;
  Plan plan{.name = "backward_unfused", .flops = flops};
  for (const char* name : {"q", "out_gradient", "q_gradient"})
    plan.arrays.push_back(query_array(name, problem.dtype, problem));
  for (const char* name : {"k", "v", "k_gradient", "v_gradient"}) plan.arrays.push_back(key_array(name, problem));
  for (const char* name : {"weights", "weight_gradients"}) plan.arrays.push_back(score_array(name, forward));
  const GemmTiling& narrow = forward.output_tiling;
  plan.launches.push_back(unfused_gemm(keys, narrow, {"weights", "out_gradient", "v_gradient"}, counts));
  plan.launches.push_back(score_gemm(forward, {"out_gradient", "v", "weight_gradients"}, counts));
  plan.launches.push_back(unfused_softmax(forward, problem, counts));
  plan.launches.push_back(unfused_gemm(forward.output, narrow, {"weight_gradients", "k", "q_gradient"}, counts));
  plan.launches.push_back(unfused_gemm(keys, narrow, {"weight_gradients", "q", "k_gradient"}, counts));

  Lowered lowered = priced(std::move(plan), unfused_notes(forward, 1), request);
  if (auto* result = std::get_if<PricedPlan>(&lowered)) {
    // The stored weights count as workspace, since a backward pass can do without them.
    set_backward_amounts(problem, *result);
    result->unread_bytes = 0;
    result->workspace_bytes = 2 * element_bytes(problem.dtype) * forward.rows * forward.score_pitch;
  }
  return lowered;
}

}  // namespace tilecast
