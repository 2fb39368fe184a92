
#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "ops/gemm/epilogue_rules.hpp"
#include "ops/gemm/operator.hpp"
#include "ops/words.hpp"

namespace tilecast {

std::vector<Cause> epilogue_causes(const Chain& chain, const Inquiry& subject, const PricedPlan& plan) {
  const Case& request = subject.request;
  const Chain apart = epilogue_parts(subject.prediction.impl, chain, request.conditions.fuse).apart;
  if (apart.empty()) return {};
  const std::vector<double> times = subject.launch_times_us(plan);
  const double time_us = std::reduce(times.end() - std::ssize(apart), times.end());
  Bytes moved = 0;
  for (auto launch = plan.launches.end() - std::ssize(apart); launch != plan.launches.end(); ++launch) {
    for (const PricedOperand& operand : launch->operands) moved += operand.size;
  }
  return {{"unfused",
           fmt::format("The epilogue's {} runs as {}, in which the results are read and written again: {} in {}.",
                       chain_text(apart), apart.size() == 1 ? "a launch of its own" : "a launch for each operation",
                       prefixed(moved, "B"), microseconds(time_us)),
           time_us}};
}

std::vector<Suggestion> epilogue_suggestions(const Inquiry& subject) {
  if (!has_chain(subject.request.problem) || subject.request.conditions.fuse) return {};
  Case fused = subject.request;
  fused.conditions.fuse = true;
  return {{Fix::Kind::schedule, "fuse the epilogue into the GEMM's launch", fused}};
}

std::vector<Cause> gemm_causes(const Inquiry& subject, const PricedPlan& plan) {
  std::vector<Cause> causes = epilogue_causes(subject.request.problem.as<GemmProblem>().chain, subject, plan);
  for (Cause& cause : break_even_causes(subject)) causes.push_back(std::move(cause));
  return causes;
}

}  // namespace tilecast
