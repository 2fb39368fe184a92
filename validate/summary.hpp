#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "store/rows.hpp"
#include "validate/accuracy.hpp"

namespace tilecast {

/// A case with both a predicted and a measured value of some quantity.
struct Comparison {
  const StoredCase* row = nullptr;
  double predicted = 0;
  double measured = 0;
};

struct FamilyAccuracy {
  std::string family;
  Accuracy accuracy;
  std::vector<Comparison> comparisons;  ///< the worst first; they point into the cases that were given
};

/// Compares `time_us` with `measured_us`, for each family that has both, in the order of their names.
std::vector<FamilyAccuracy> time_accuracy(std::span<const StoredCase> cases);

/// The same for a predicted field such as `dram_read_bytes` and its `measured_` twin, where that is not zero.
std::vector<FamilyAccuracy> traffic_accuracy(std::span<const StoredCase> cases, const std::string& field);

/// How far new times are from those that their table already had, if it had any.
std::optional<Accuracy> repeatability(std::span<const StoredCase> cases);

/// Whether the kernel ran and its output failed the check.
bool is_wrong(const StoredCase& row);

}  // namespace tilecast
