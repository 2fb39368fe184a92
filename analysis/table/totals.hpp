#pragma once

#include <string>
#include <vector>

#include "ops/options/records.hpp"

namespace tilecast {

/// `Total`, `Subtotal` or the like, and nothing more.
bool says_total(const std::string& cell);

/// Anything that a spreadsheet calls a row that sums up the others, such as `Sum` or `Average (all)`.
bool names_a_summary(const std::string& cell);

/// A spreadsheet adds up every column of numbers, sizes too. That tells its total from a case labelled `total`.
class ColumnSums {
 public:
  void add(const std::vector<Cell>& cells);
  bool has_sum(const std::vector<Cell>& cells) const;

  /// Of a column whose values differ.
  bool has_mean(const std::vector<Cell>& cells) const;

 private:
  struct Tally {
    std::string column;
    double sum = 0;
    double values = 0;
    double most = 0;
  };

  std::vector<Tally> sums_;
};

}  // namespace tilecast
