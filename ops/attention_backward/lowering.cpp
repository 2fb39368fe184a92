#include "ops/attention_backward/lowering.hpp"

#include "ops/attention/widths.hpp"

namespace tilecast {
namespace {

Bytes query_bytes(const AttentionProblem& problem) {
  return element_bytes(problem.dtype) * problem.batch * problem.heads * problem.seq_q * problem.head_dim;
}

Bytes kv_bytes(const AttentionProblem& problem) {
  return element_bytes(problem.dtype) * problem.batch * problem.kv_heads * problem.seq_kv * cached_width(problem);
}

}  // namespace

Bytes output_bytes(const AttentionProblem& problem) {
  return query_bytes(problem) * value_width(problem) / problem.head_dim;
}

Count backward_flops(const AttentionProblem& problem) {
  return checked_product("operations", {2, attention_flops(problem)});
}

Count score_flops(const AttentionProblem& problem) {
  return 2 * Mask::of(problem).pairs() * problem.head_dim * problem.heads * problem.batch;
}

void set_backward_amounts(const AttentionProblem& problem, PricedPlan& plan) {
  plan.flops = backward_flops(problem);
  plan.compulsory_read_bytes = query_bytes(problem) + kv_bytes(problem) + output_bytes(problem);
  plan.compulsory_write_bytes = query_bytes(problem) + kv_bytes(problem);
}

}  // namespace tilecast
