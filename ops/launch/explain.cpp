#include "ops/launch/operator.hpp"
#include "triton/lowering.hpp"

namespace tilecast {

std::vector<Cause> launch_causes(const Inquiry& subject, const PricedPlan&) {
  std::vector<Cause> causes;
  const triton::KernelLaunch launch = scheduled(subject.request.problem.as<LaunchProblem>(), subject.request.schedule);
  for (const auto& [name, sentence, without, repair] : triton::find_faults(launch, subject.hardware)) {
    Case mended = subject.request;
    mended.problem.as<LaunchProblem>().repair = repair;
    causes.push_back(compared(name, sentence + ".", without, mended, subject));
  }
  return causes;
}

}  // namespace tilecast
