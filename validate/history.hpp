#pragma once

#include <optional>
#include <string>
#include <vector>

#include "store/query.hpp"
#include "validate/accuracy.hpp"

// What the stored runs say about the model, and about each other.
namespace tilecast {

struct StoredAccuracy {
  std::string hw;
  std::string family;
  std::string tool_version;
  Accuracy accuracy;
};

/// By GPU and family, and then by tool version in the order in which the versions were stored.
std::vector<StoredAccuracy> stored_accuracy(const Database& database, const Filter& filter);

/// One case in two runs. A time is missing where the case failed.
struct CaseChange {
  StoredCase later;
  std::optional<double> before_us;
  std::optional<double> after_us;

  /// Whether it now takes more than `limit_pct` longer, or has begun to fail.
  bool is_worse(double limit_pct) const;
};

struct RunComparison {
  bool measured = false;  ///< the times are measurements, else predictions
  std::vector<CaseChange> changes;
  Count only_before = 0;
  Count only_after = 0;
};

/// Pairs the cases that have the same problem, implementation and schedule. Measurements are compared with measurements
/// and predictions with predictions; a run of each kind is an InputError, and so are runs with no case in common.
RunComparison compare_runs(const Database& database, const Run& before, const Run& after, Filter filter);

}  // namespace tilecast
