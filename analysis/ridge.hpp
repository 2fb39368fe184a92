#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/answers.hpp"

namespace tilecast {

/// Finds where a sweep of one size carries matrix work across the GPU's ridge point: the operations for each byte at
/// which the peak rate and the DRAM take equally long.
class RidgeCrossings {
 public:
  /// Takes the answers in the order of the sweep.
  void add(const Answer& answer);

  /// A sentence for each of the first few crossings.
  const std::vector<std::string>& sentences() const { return sentences_; }

 private:
  struct Point {
    const Spec* spec = nullptr;
    std::vector<Cell> cells;
    double flops_per_byte = 0;
  };

  std::optional<Point> last_;
  std::vector<std::string> sentences_;
};

}  // namespace tilecast
