#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/answers.hpp"
#include "analysis/explain/explanation.hpp"
#include "analysis/request/arguments.hpp"

namespace tilecast {

/// Adds to answers what `--explain` and `--measured` ask for.
class Explainer {
 public:
  /// Throws an InputError for a bad time, and for one that has no single case to go with.
  Explainer(const Arguments& arguments, const CaseSource& cases);

  bool wanted() const { return explains_ || judges_; }

  /// The columns that it adds to the records.
  std::vector<std::string> columns() const;

  /// Adds its fields to the answer's record, and returns the explanation if one was asked for. An answer with no
  /// prediction stays as it is.
  std::optional<Explanation> annotate(Answer& answer) const;

  /// Whether `annotate` has given the answer a verdict.
  bool judged(const Answer& answer) const { return judges_ && answer.record["verdict"] != Value(); }

 private:
  bool explains_;
  bool judges_;
  std::optional<double> measured_us_;  ///< none if each row of the table has its own
};

}  // namespace tilecast
