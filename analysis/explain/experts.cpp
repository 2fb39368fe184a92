#include "analysis/explain/experts.hpp"

#include "analysis/explain/words.hpp"
#include "model/gemm/routing.hpp"

namespace tilecast {

std::vector<Cause> routing_causes(const Predicted& subject, const Plan& /*plan*/, const Hardware& hardware) {
  if (subject.prediction.bound != "dram") return {};
  const Problem& problem = subject.request.problem;
  const double touched = experts_touched(problem);
  const Bytes weights = touched * problem.n * problem.k * stored_bytes(problem.weight_dtype.value_or(problem.dtype));
  const double read_us = weights / (1e3 * hardware.dram.bandwidth_gb_s * hardware.dram.read_achieved);
  return {
      {"experts",
       fmt::format(
           "The tokens touch {:.3g} of the {} on average, with {:.3g} rows each. Reading those {} of weights takes {}.",
           touched, number_of_things(problem.experts, "expert"), problem.tokens / touched * problem.top_k,
           prefixed(weights, "B"), microseconds(read_us)),
       read_us}};
}

std::vector<Suggestion> narrower_experts(const Predicted& subject, const Hardware& /*hardware*/) {
  if (subject.prediction.bound != "dram") return {};
  Case changed = subject.request;
  changed.problem.weight_dtype = DType::int8;
  return {{Fix::Kind::precision, "keep the weights in int8, if its precision will do", changed}};
}

}  // namespace tilecast
