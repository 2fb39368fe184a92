#pragma once

#include <algorithm>
#include <numeric>
#include <vector>

#include "triton/ir/program.hpp"

namespace tilecast::triton {

/// Amounts that are each held from one moment to another.
class Lifetimes {
 public:
  explicit Lifetimes(int moments) : changes_(moments + 1) {}

  void add(int first, int last, double amount) {
    changes_[first] += amount;
    changes_[std::max(first, last) + 1] -= amount;
  }

  /// At each moment.
  std::vector<double> totals() const {
    std::vector<double> sums(changes_.size());
    std::partial_sum(changes_.begin(), changes_.end(), sums.begin());
    return sums;
  }

  double most() const { return std::ranges::max(totals()); }

 private:
  std::vector<double> changes_;
};

/// What was made before a loop and is read in it stays until the loop ends.
inline OpId last_need(const Program& program, OpId made, OpId reader) {
  OpId last = reader;
  for (OpId loop = program.loop_around(reader); loop > made; loop = program.loop_around(loop))
    last = program.ops[loop].end - 1;
  return last;
}

}  // namespace tilecast::triton
