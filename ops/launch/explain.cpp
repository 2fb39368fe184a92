#include <fmt/core.h>

#include <cctype>

#include "base/errors.hpp"
#include "ops/launch/operator.hpp"
#include "triton/lowering.hpp"

namespace tilecast {
namespace {

std::vector<triton::Finding> findings_of(const Inquiry& subject) {
  return triton::find_faults(scheduled(subject.request.problem.as<LaunchProblem>(), subject.request.schedule),
                             subject.hardware);
}

Case mended(Case request, const triton::Finding& finding) {
  request.problem.as<LaunchProblem>().repair = finding.repair;
  return request;
}

}  // namespace

std::vector<Cause> launch_causes(const Inquiry& subject, const PricedPlan&) {
  std::vector<Cause> causes;
  for (triton::Finding& finding : findings_of(subject)) {
    finding.remedy.front() = static_cast<char>(std::toupper(finding.remedy.front()));
    const std::string sentence = fmt::format("{}: {}. {}.", finding.place, finding.fault, finding.remedy);
    try {
      causes.push_back(compared(finding.name, sentence, finding.without, mended(subject.request, finding), subject));
    } catch (const InputError&) {
      continue;  // a loop may not end with a padded size
    }
  }
  return causes;
}

// More warps are among the schedule's own fixes, and what a smaller tile takes only its IR can tell.
std::vector<Suggestion> launch_suggestions(const Inquiry& subject) {
  std::vector<Suggestion> found;
  for (const triton::Finding& finding : findings_of(subject)) {
    if (finding.repair.kind == triton::Repair::Kind::spill) continue;
    found.push_back({Fix::Kind::implementation, finding.remedy, mended(subject.request, finding),
                     fmt::format("{} at {}", finding.name, finding.place)});
  }
  return found;
}

}  // namespace tilecast
