#include "api/predict.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/errors.hpp"
#include "base/records/result.hpp"
#include "model/plan/json.hpp"
#include "model/plan/verify.hpp"
#include "ops/implementations.hpp"

namespace tilecast {
namespace {

std::unique_ptr<Questions> read_questions(const Arguments& arguments, Messages& messages) {
  std::unique_ptr<Questions> questions = questions_of(arguments);
  messages.warn_all(questions->take_warnings());
  return questions;
}

}  // namespace

PredictRun::PredictRun(const Arguments& arguments, Messages& messages)
    : messages_(messages),
      questions_(read_questions(arguments, messages)),
      explainer_(arguments, *questions_),
      tally_(messages, has_one_case()) {}

std::vector<std::string> PredictRun::columns() const {
  std::vector<std::string> names = questions_->columns();
  std::erase(names, field_name(&Figures::breakdown));
  std::ranges::move(explainer_.columns(), std::back_inserter(names));
  return names;
}

void PredictRun::run(const Deliver& deliver) {
  const bool alone = has_one_case();
  questions_->answer_each([&](const Answer& answer) {
    if (alone && !answer.outcome) throw InputError(answer.source.error);
    deliver(answer, explainer_.annotate(answer));
    messages_.warn_all(questions_->take_warnings());
    if (!answer.outcome) {
      tally_.add_malformed(answer.source);
    } else if (const auto* prediction = std::get_if<Prediction>(&*answer.outcome)) {
      tally_.add(answer.source, *prediction);
    } else {
      tally_.add(std::get<Refusal>(*answer.outcome));
    }
  });
}

ExitStatus PredictRun::finish() {
  messages_.warn_all(questions_->take_warnings());
  const ExitStatus status = tally_.finish();
  if (tally_.refused() == 0) return status;
  if (has_one_case()) return tally_.refuse();
  messages_.warn(
      fmt::format("{} of {} cases cannot run as asked; see the error column", tally_.refused(), tally_.cases()));
  return status;
}

std::string emitted_plan(const Answer& answer) {
  const Case& request = answer.source.request;
  const std::string_view kernel = name(request.problem.kernel);
  if (is_collective(request.problem.kernel))
    throw InputError(fmt::format("{} is timed from the links, and has no plan; leave out --emit-plan", kernel));
  const auto facts = std::get<PricedPlan>(lower(request, answer.source.spec->hardware)).facts;
  try {
    verify(*facts);
  } catch (const InputError& error) {
    throw InputError(fmt::format("--emit-plan: this case is too large for a plan: {}", error.what()));
  }
  return plan_json(*facts);
}

std::optional<Fusion> fusion_of(const Answer& answer) {
  if (!has_chain(answer.source.request.problem)) return std::nullopt;
  SourcedCase flipped = answer.source;
  const bool fused = std::exchange(flipped.request.conditions.fuse, !flipped.request.conditions.fuse);
  const Record other = tilecast::answer(std::move(flipped)).record;
  const Count launches = read_fields<Figures>(other).launches;
  if (launches == 0 || launches == read_fields<Figures>(answer.record).launches) return std::nullopt;
  return fused ? Fusion{answer.record, other} : Fusion{other, answer.record};
}

}  // namespace tilecast
