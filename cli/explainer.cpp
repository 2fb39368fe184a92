#include "cli/explainer.hpp"

#include <algorithm>

#include "analysis/explain/judgement.hpp"
#include "analysis/explain/records.hpp"
#include "model/errors.hpp"
#include "report/explain_text.hpp"
#include "report/readable.hpp"

namespace tilecast {

std::vector<Flag> explain_flags() {
  return {{"explain", "", "say what holds the kernel back, show the formulas, and rank fixes", Flag::Takes::nothing},
          {"measured", "TIME", "judge your own timing, such as 210us; with no value, a table's measured_us column",
           Flag::Takes::optional}};
}

Explainer::Explainer(const Arguments& arguments, const CaseSource& cases)
    : explains_(arguments.has("explain")), judges_(arguments.has("measured")) {
  if (!judges_) return;
  const std::string time = *arguments.value("measured");
  if (time.empty()) {
    if (std::ranges::count(cases.extra_columns(), "measured_us") > 0) return;
    throw InputError("--measured needs a time, such as 210us, or a table with a measured_us column");
  }
  try {
    measured_us_ = parse_time_us(time);
  } catch (const InputError& error) {
    throw InputError(std::string("--measured: ") + error.what());
  }
  if (cases.size() != 1) {
    throw InputError(
        "--measured with a time judges one case; for several, give --cases a measured_us column and leave the time "
        "out");
  }
}

std::vector<std::string> Explainer::columns() const {
  std::vector<std::string> names;
  if (explains_) names = {"explanation", "best_fix", "best_fix_gain_pct"};
  if (measured_us_) names.emplace_back("measured_us");
  if (judges_) names.insert(names.end(), {"verdict", "verdict_reason"});
  return names;
}

std::string Explainer::annotate(Answer& answer) const {
  const auto* prediction = wanted() && answer.outcome ? std::get_if<Prediction>(&*answer.outcome) : nullptr;
  if (prediction == nullptr) return {};
  const Predicted subject{answer.source.request, *prediction};
  const Hardware& hardware = answer.source.spec->hardware;
  const Explanation explanation = explain(subject, hardware, usable_cores());
  Record& record = answer.record;
  std::string text;
  if (explains_) {
    add_explanation(explanation, record);
    text = explanation_text(explanation_lines(explanation), is_collective(subject.request.problem.kernel));
  }
  const double measured_us = measured_us_.value_or(number_of(record["measured_us"]));
  if (!judges_) return text;
  if (measured_us <= 0) {
    if (!readable(record["measured_us"]).empty()) record.set("verdict_reason", "measured_us must be a positive number");
    return text;
  }
  const Judgement judgement = judge(measured_us, subject, explanation.fixes, hardware);
  record.set("measured_us", measured_us);
  record.set("verdict", std::string(name(judgement.verdict)));
  record.set("verdict_reason", judgement.reason);
  return text + verdict_text(record);
}

}  // namespace tilecast
