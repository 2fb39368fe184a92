#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/answers.hpp"
#include "cli/command.hpp"

namespace tilecast {

/// `--explain` and `--measured`.
std::vector<Flag> explain_flags();

/// Adds to answers what those flags ask for.
class Explainer {
 public:
  /// Throws an InputError for a bad time, and for one that has no single case to go with.
  Explainer(const Arguments& arguments, const CaseSource& cases);

  bool wanted() const { return explains_ || judges_; }

  /// The columns that it adds to the records.
  std::vector<std::string> columns() const;

  /// Adds its fields to the answer's record, and returns them as text. An answer with no prediction stays as it is.
  std::string annotate(Answer& answer) const;

 private:
  bool explains_;
  bool judges_;
  std::optional<double> measured_us_;  ///< none if each row of the table has its own
};

}  // namespace tilecast
